"""What the pages draw, and how they behave in a browser."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import demosmith
from demosmith.report.charts import Band, Rule
from demosmith.report.debias import debias_page
from demosmith.report.debias_episodes import examples, timelines
from demosmith.report.scaling import law_chart
from tests.faults import PLANTS, VICTIM, write_planted
from tests.planted import operators, write_takes

MARKUP = "'><img src=x onerror=alert(1)>{x}"
SIZES = [10, 25, 50, 100, 200]
SCORES = [0.3, 0.46, 0.55, 0.68, 0.76]
PHONE = {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pages")


@pytest.fixture(scope="module")
def debiased(folder):
    takes = write_takes(folder / "takes", operators(count=60, frames=50, idle=True))
    return demosmith.debias(takes, folder / "plan", encoder="none", workers=1)


@pytest.fixture(scope="module")
def law(folder):
    rows = "".join(f"{MARKUP},{size},{score}\n" for size, score in zip(SIZES, SCORES, strict=True))
    (folder / "scores.csv").write_text(f"group,demos,score\n{rows}other,10,0.35\n")
    return demosmith.scaling(folder / "scores.csv", targets=[0.8, 0.85, 1], html=folder / "scaling.html")


@pytest.fixture(scope="module")
def pages(folder, debiased, law):
    demosmith.audit(write_planted(folder / "paused", PLANTS["opening pause"]), html=folder / "audit.html")
    return {"debias": debiased.report, "scaling": folder / "scaling.html", "audit": folder / "audit.html"}


def drawn(result):
    return [(outcome, outcome.plot) for outcome in result.outcomes]


def test_pages_are_small(pages):
    assert max(path.stat().st_size for path in pages.values()) < 300_000


def test_the_timeline_has_every_episode_and_each_moment_once(debiased):
    chart = timelines(debiased, drawn(debiased))
    assert chart.y.rows == [str(index) for index in range(60)]
    for row, outcome in enumerate(debiased.outcomes):
        bars = (zip(mark.at, mark.start, mark.stop, strict=True) for mark in chart.marks)
        starts, stops = zip(*sorted((start, stop) for own in bars for at, start, stop in own if at == row), strict=True)
        assert (*starts, outcome.frames / debiased.fps) == pytest.approx((0, *stops), abs=0.01)


def test_a_timeline_of_some_episodes_says_so(debiased):
    outcomes = [replace(outcome, plot=None) if outcome.index % 2 else outcome for outcome in debiased.outcomes]
    assert "These are 30 of the 60 retimed episodes" in debias_page(replace(debiased, outcomes=outcomes))


def test_before_and_after_share_their_axes_and_the_pause_is_gone(debiased):
    (_, before, after), *others = examples(debiased, drawn(debiased))
    assert len(others) == 2
    assert (before.x, before.y.high) == (after.x, after.y.high)
    assert np.mean(np.less(after.marks[-1].y, 0.1)) < 0.2 < np.mean(np.less(before.marks[-1].y, 0.1))


def test_the_law_has_its_interval_and_its_targets(law):
    marks = law_chart(law).marks
    assert [mark.y for mark in marks if isinstance(mark, Rule)] == pytest.approx([0.2, 0.15])
    (band,) = (mark for mark in marks if isinstance(mark, Band))
    x = np.log(SIZES)
    line = stats.linregress(x, np.log(1 - np.array(SCORES)))
    margin = stats.t.ppf(0.975, 3) * line.stderr * np.sqrt(x.var() + (np.log(band.x) - x.mean()) ** 2)
    assert np.log(band.high) == pytest.approx(line.intercept + line.slope * np.log(band.x) + margin, abs=2e-3)


@pytest.mark.heavy
def test_ticks_read_as_their_values_and_names_stay_text(pages, browse):
    page = browse(pages["scaling"])
    assert {"0.2", "0.3", "0.5", "0.7"} <= set(page.locator(".tick-y").all_text_contents())
    page.locator(".Dots:last-of-type circle").hover()
    assert page.inner_text(".tip") == "other: 10 demonstrations, score 0.35"
    page.locator(".Dots:has(circle:nth-child(5)) circle").nth(1).hover()
    assert page.inner_text(".tip") == f"{MARKUP}: 25 demonstrations, score 0.46"
    assert page.locator("img").count() == 0


@pytest.mark.heavy
def test_tooltips_name_what_became_of_a_stretch(pages, browse):
    timeline = browse(pages["debias"]).locator("[data-chart]").first
    for colour, fate in (("orange", "dropped"), ("faint", "kept")):
        timeline.locator(f"rect[fill='var(--{colour})']").first.hover()
        assert f": {fate} from" in timeline.locator(".tip").inner_text()


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["debias", "audit"])
def test_the_filter_picks_episodes(pages, browse, name):
    listing = browse(pages[name]).locator(".listing").last
    for query, expected in (("7", ["7"]), ("1, 3-4", ["1", "3", "4"]), ("700", [])):
        listing.locator("input").fill(query)
        assert sorted(listing.locator("tbody tr:visible td:first-child").all_inner_texts()) == expected


@pytest.mark.heavy
def test_the_episode_table_has_notes(pages, browse):
    listing = browse(pages["audit"]).locator(".listing").last
    listing.locator("input").fill("opening-pause")
    assert listing.locator("tbody tr:visible td:first-child").all_inner_texts() == [str(VICTIM)]


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["debias", "audit", "scaling"])
def test_nothing_scrolls_on_a_phone_but_the_page(pages, browse, name):
    page = browse(pages[name])
    page.set_viewport_size(PHONE)
    page.wait_for_function(
        """() => [...document.querySelectorAll("main, .scroll")].every((box) =>
            box.scrollWidth <= box.clientWidth && box.scrollHeight <= box.clientHeight + 1)"""
    )
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    chart = page.locator("[data-chart] > svg").first
    chart.evaluate("(svg) => svg.scrollIntoView()")
    start = page.evaluate("scrollY")
    box = chart.bounding_box()
    touch = page.context.new_cdp_session(page)
    touch.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    for kind, step in (("touchStart", 0), *(("touchMove", step) for step in range(20, 120, 20))):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": box["y"] + 30 + step}]})
    page.wait_for_function("(start) => scrollY < start", arg=start)


@pytest.mark.heavy
def test_a_phone_shows_the_rest_of_a_long_table_on_request(pages, browse):
    page = browse(pages["debias"])
    page.set_viewport_size(PHONE)
    rows = page.locator(".listing tbody tr:visible")
    assert rows.count() == 12
    page.get_by_text("Show all rows").click()
    assert rows.count() == 60


@pytest.mark.heavy
def test_the_theme_follows_the_system(pages, browse):
    page = browse(pages["scaling"])

    def brightness(selector, style):
        colour = page.locator(selector).first.evaluate("(element, style) => getComputedStyle(element)[style]", style)
        return np.mean([int(part) for part in colour.removeprefix("rgb(").removesuffix(")").split(",")])

    for scheme, sign in (("light", 1), ("dark", -1)):
        page.emulate_media(color_scheme=scheme)
        for selector, style in (("h1", "color"), (".tick-y", "fill"), (".Line path", "stroke")):
            assert sign * (brightness("body", "backgroundColor") - brightness(selector, style)) > 100
