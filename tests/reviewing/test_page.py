"""The app as a person uses it, in Chromium."""

import base64
import io
import shlex
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

from demosmith.corpus import open_corpus
from tests.builders import number_in, snapshot
from tests.planted import operators, write_takes
from tests.stamped import stamped_plan, write_stamped

pytestmark = pytest.mark.heavy
expect = pytest.importorskip("playwright.sync_api", reason="it is in the group `oracle`").expect
expect.set_options(timeout=60_000)
MARKUP = '<img src=x onerror="alert(1)"> & <b>bold</b>'


@contextmanager
def killed_afterwards(*arguments):
    """Gives the address."""
    command = [sys.executable, "-m", "demosmith", "review", *map(str, arguments), "--no-browser", "--workers", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def scrub(page, frame):
    page.locator("#scrubber").fill(str(frame))
    expect(page.locator("#time")).to_contain_text(f"frame {frame}")


def reword(page, text, scope="one"):
    press(page, "r")
    page.locator("#reword [name=text]").fill(text)
    page.locator(f"#reword [value={scope}]").check()
    press(page, "Enter")
    expect(page.locator("#task")).to_have_text(text)


def on_screen(page, side=0):
    """The number in the picture that the video shows."""
    video = page.locator("video").nth(side)
    for name, settled in {"onseeked": None, "seeking": False, "readyState": 4}.items():
        expect(video).to_have_js_property(name, settled)
    drawn = """video => {
        const canvas = Object.assign(document.createElement("canvas"), { width: 64, height: 64 });
        canvas.getContext("2d").drawImage(video, 0, 0, 64, 64);
        return canvas.toDataURL();
    }"""
    png = base64.b64decode(video.evaluate(drawn).partition(",")[2])
    return number_in(np.array(Image.open(io.BytesIO(png)).convert("RGB")))


@pytest.mark.parametrize("name", ["so101_cloth_v21", "pusht_v30"])
def test_a_real_recording_is_edited_killed_resumed_and_exported(visit, run, demos, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    source, before = open_corpus(demos / name), snapshot(demos / name)
    with killed_afterwards(demos / name) as url:
        page = visit(f"{url}#0")
        page.select_option("#sort", "number")
        expect(page.locator("#scrubber")).not_to_have_value("0")  # it plays
        press(page, "x")
        expect(page.locator("#title")).to_have_text("Episode 1")
        for frame, key in ((10, "i"), (69, "o")):
            scrub(page, frame)
            press(page, key)
        reword(page, MARKUP)
        press(page, "x")
        expect(page.locator("#tally")).to_contain_text("2 excluded")
        press(page, "u")
        expect(page.locator("#tally")).to_have_text("0 kept · 1 excluded · 1 trimmed · 1 reworded")
    press(page, "g")
    expect(page.locator("#toast")).to_contain_text("does not answer")
    with killed_afterwards(demos / name) as url:
        page = visit(f"{url}#1")
        expect(page.locator("#task")).to_have_text(MARKUP)
        expect(page.locator("#tally")).to_have_text("0 kept · 1 excluded · 1 trimmed · 1 reworded")
        words = shlex.split(page.locator("#commands code").first.inner_text())[1:]
    assert run(*words, "--workers", 1)[0] == 0
    exported = open_corpus(tmp_path / words[words.index("--out") + 1])
    assert list(exported.lengths.values()) == [60, *list(source.lengths.values())[2:]]
    np.testing.assert_array_equal(exported.episode(0).actions, source.episode(1).actions[10:70])
    assert [exported.episode(n).task for n in (0, 1)] == [MARKUP, source.episode(2).task]
    assert snapshot(demos / name) == before


@pytest.mark.parametrize("options", [{"aligned": False}, {"fps": 30}, {"video": "png"}], ids=str)
def test_video_and_plots_agree_to_a_frame(visit, serve, tmp_path, options):
    root = write_stamped(tmp_path / "d", count=3, **options)
    page = visit(f"{serve(root).url}#1")
    last = open_corpus(root).lengths[1] - 1
    for frame in (37, 0, 1, last, 20):
        scrub(page, frame)
        assert on_screen(page) == 1000 + frame
        cursor = page.locator("#plots .panels").evaluate("panels => panels.style.getPropertyValue('--at')")
        assert float(cursor[:-1]) == pytest.approx(100 * frame / last)
    press(page, "ArrowRight", "ArrowRight", "ArrowLeft")
    expect(page.locator("#scrubber")).to_have_value("21")
    assert on_screen(page) == 1021
    page.select_option("#rate", "0.5")
    press(page, " ")
    expect(page.locator("#scrubber")).not_to_have_value("21")
    # While it plays, the frame that the browser presents is that of the plots.
    lag = """video => new Promise((done) => video.requestVideoFrameCallback((_, { mediaTime }) =>
        requestAnimationFrame(() => done([mediaTime, Number(document.getElementById("scrubber").value)]))))"""
    pairs = np.array([page.locator("video").evaluate(lag) for _ in range(5)])
    assert np.abs(pairs[:, 0] * options.get("fps", 20) - pairs[:, 1]).min() <= 1.01


def test_before_and_after_show_the_same_moment(visit, serve, tmp_path):
    root = write_stamped(tmp_path / "d")
    page = visit(f"{serve(root, plan=stamped_plan(root, tmp_path / 'plan')).url}#1")
    expect(page.locator("#marks")).to_contain_text("idle before the first motion")
    middle = int(np.argmax(open_corpus(root).episode(1).actions[:, 4] > 50)) + 8
    scrub(page, middle)
    assert on_screen(page, 0) == 1000 + middle
    assert on_screen(page, 1) == pytest.approx(1000 + middle, abs=1)


def test_quick_keys_act_on_what_was_meant_and_skip_nothing(visit, serve, recording):
    page = visit(f"{serve(recording).url}#3")
    page.select_option("#sort", "number")
    held = []
    page.route("**/edits", lambda route: held.append(route), times=1)
    page.keyboard.type("grexit")
    held[0].continue_()
    expect(page.locator("#reword [name=text]")).to_have_value("exit")
    page.keyboard.type(" now\n")
    expect(page.locator("#task")).to_have_text("exit now")
    page.keyboard.type("gggg")
    expect(page.locator("#tally")).to_have_text("5 kept · 0 excluded · 0 trimmed · 1 reworded")


def test_the_list_two_tabs_and_sessions(visit, serve, tmp_path):
    takes = operators(count=8, frames=60, idle=True, closes_at=0.5)
    takes[5].actions[40] = np.nan
    server = serve(write_takes(tmp_path / "d", takes, tasks=["stack", MARKUP] * 4, video="libx264"))
    page, other = visit(server.url), visit(f"{server.url}#1")
    rows = page.locator(".row p:first-child b")
    expect(page.locator("#title")).to_have_text("Episode 5")
    expect(rows.first).to_have_text("5")
    page.select_option("#sort", "longest")
    expect(rows).to_have_text([str(n) for n in sorted(range(8), key=lambda n: -len(takes[n].actions))])
    page.select_option("#sort", "number")
    page.fill("#search", "ONERROR")
    expect(rows).to_have_text(["1", "3", "5", "7"])
    page.fill("#search", "1-3")
    press(page, "Enter")
    expect(page.locator("#title")).to_have_text("Episode 1")
    reword(page, "pour", "listed")
    press(other, "x")
    for tab in (page, other):
        expect(tab.locator("#tally")).to_have_text("0 kept · 1 excluded · 0 trimmed · 3 reworded")
    page.select_option("#filter", "exclude")
    expect(rows).to_have_text(["1"])
    page.get_by_role("button", name="Sessions").click()
    expect(page.locator("#pictures img")).to_have_count(8)
    expect(page.locator("#ranges")).to_contain_text("joint_1.pos")
