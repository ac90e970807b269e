"""The published study's figures by its own definitions, and the corrections to them."""

import csv
import itertools
import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import demosmith
from demosmith.benchmark import checkout as layout
from demosmith.benchmark.composition.inputs import read_inputs
from demosmith.errors import BenchmarkError, UsageError
from demosmith.evaluation.intervals import correlation_estimate
from tests.builders import edit_json

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def figures(checkout):
    return {key: section.figures for key, section in demosmith.benchmark_report(checkout).sections.items()}


@pytest.mark.parametrize(
    ("figure", "published", "corrected"),
    [
        ("All-or-nothing tasks", 24, 11),
        ("Median goal size", 3, 4.5),
        ("Largest goal", 12, 26),
        ("Tasks that use open", 23, 22),
        ("Rollouts that need rounding", 742, 0),
        ("Completed, of goals with one written condition", 0.320, 0.280),
        ("Field mean Q, task by task", 0.236, None),
        ("Field mean Q, file by file", 0.268, None),
        ("Field mean Q, pooled", 0.297, None),
        ("Spearman of coverage with Q", 0.824, None),
        ("Spearman of hand travel with Q", -0.467, -0.395),
        ("Spearman of base travel with Q", -0.384, -0.316),
        ("Spearman of length with Q", -0.372, -0.291),
        ("Spearman of goal size with Q", -0.215, None),
        ("Spearman of goal size with their Q", -0.215, -0.128),
    ],
)
def test_both_definitions(figures, figure, published, corrected):
    theirs, ours = figures["definitions"]["values"][figure]
    assert theirs == pytest.approx(published, abs=5.1e-4)
    assert corrected is None or ours == pytest.approx(corrected, abs=5.1e-4)


def test_the_written_count_against_the_rollouts_run(checkout):
    inputs = read_inputs(checkout, [], None, None, [])
    written = [inputs.goals[task].written for task in inputs.mean_q]
    assert correlation_estimate(written, list(inputs.mean_q.values())).value == pytest.approx(-0.120, abs=5e-4)
    assert [
        (inputs.goals[t].written, inputs.goals[t].denominator) for t in ("moving_boxes_to_storage", "loading_the_car")
    ] == [(4, 2), (4, 3)]


def test_contents(figures):
    corpus, documents, goals = figures["corpus"], figures["documents"], figures["goals"]
    assert [corpus[key] for key in ("tasks", "new", "median_steps", "new_scenes", "tasks_in_new_scenes")] == [
        100,
        50,
        10_233.5,
        4,
        24,
    ]
    assert corpus["mean_seconds"] == pytest.approx({"carried": 397, "new": 306}, abs=0.5)
    assert figures["robot"]["timeouts"] == [3224, 39_090]
    assert "moving_boxes_to_storage" in figures["robot"]["hands_less_than_base"]
    assert [documents[key] for key in ("agreeing", "understated", "overstated", "without_instruction")] == [
        [50, 2],
        27,
        21,
        50,
    ]
    assert (documents["median_error"], documents["median_error_share"]) == (
        pytest.approx(26.6, abs=0.05),
        pytest.approx(0.133, abs=6e-4),
    )
    assert documents["worst"] == ["cook_brussels_sprouts", pytest.approx(0.316, abs=5e-4)]
    assert list(goals["predicates"].values())[:11] == [54, 40, 22, 16, 13, 9, 7, 6, 4, 4, 4]
    assert (goals["predicates"]["under"], goals["quantified"], figures["definitions"]["differing"]) == (4, 66, 56)


def test_outcomes(figures):
    assert (figures["depth"]["decoded"], figures["depth"]["left_out"], figures["definitions"]["rounded"]) == (
        3256,
        [],
        [742, 31],
    )
    assert sum(map(sum, figures["definitions"]["depths"].values())) == 3256
    never = figures["never_scored"]
    assert (len(never["tasks"]), never["rollouts"], never["shared"]) == (5, 183, ["covered", 3, 1, 20])
    published = {
        "inside": (7, 472, 0.667, 0.142, 0.338),
        "ontop": (2, 223, 0.664, 0.377, 0.508),
        "cooked": (1, 50, 0.66, 0.64, 0.65),
        "toggled_on": (1, 180, 0.572, 0.572, 0.572),
        "real": (1, 56, 0.554, 0.232, 0.371),
        "attached": (2, 132, 0.182, 0.182, 0.182),
        "covered": (7, 374, 0.179, 0.099, 0.139),
    }
    assert {
        name: tuple(round(value, 3) for value in rest) for name, *rest in figures["definitions"]["payouts"]
    } == published
    assert 0.1 < figures["difficulty"]["leave_one_out_error"] < figures["difficulty"]["constant_error"]


def test_the_leaderboard(figures):
    board = figures["leaderboard"]
    assert [board[key] for key in ("submissions", "complete", "median_tasks", "reported", "incomplete")] == [
        23,
        3,
        11,
        345,
        47,
    ]
    assert board["field_official"] == pytest.approx(0.089, abs=5e-4)
    embodied = board["public_against_hidden"]["Embodied Intelligence"]
    assert embodied["official_b"] / embodied["official_a"] == pytest.approx(0.85, abs=0.005)
    assert embodied["shared_official_b"] / embodied["shared_official_a"] == pytest.approx(1 - 0.017, abs=5e-4)


def test_without_the_2025_goals_a_changed_task_is_left_out_by_name(checkout, monkeypatch):
    monkeypatch.setattr(layout, "RELEASE_OF_2025", "none")
    depth = demosmith.benchmark_report(checkout).sections["depth"]
    assert (depth.figures["left_out"], depth.figures["decoded"]) == (["collecting_childrens_toys"], 3256 - 113)
    assert "bddl==3.6.0" in depth.needs[0].where
    with pytest.raises(BenchmarkError, match=r"collecting_childrens_toys.*out of 7"):
        demosmith.benchmark_report(checkout, goals_2025=checkout)


def test_the_evaluators_metadata_and_the_datasets_fill_in_the_rest(checkout, tmp_path):
    study = json.loads((checkout / "composition-study/tasks.json").read_text())
    lines = [
        {
            "task_index": n,
            "task_name": t["id"],
            "num_episodes": 200,
            "length": t["steps"] + 0.4,
            "distance_traveled": t["dist"],
            "left_eef_displacement": 1,
            "right_eef_displacement": t["eef"] - 1,
        }
        for n, t in enumerate(study)
    ]
    (tmp_path / "task.jsonl").write_text("\n".join(map(json.dumps, lines)))
    sections = demosmith.benchmark_report(checkout, task_metadata=[tmp_path / "task.jsonl"]).sections
    corpus = sections["corpus"].figures
    assert (corpus["demos"], round(corpus["frames"] / 1e6, 1), round(corpus["hours"])) == (20_000, 210.9, 1953)
    verdicts = {name: "".join(verdict.verdict[0] for verdict in column) for name, column in by_method(sections).items()}
    known = {"π0.5 base": "fwffwffwf", "Comet pt50": "fwffwwwwf", "Diffusion Policy": "foooowoow"}
    assert [item for item in verdicts.items() if item[0] in known] == list(known.items())
    assert list(verdicts)[-1] == "Diffusion Policy"

    meta = tmp_path / "demos/meta"
    for chunk in range(100):
        (meta / f"episodes/chunk-{chunk:03d}").mkdir(parents=True)
        table = pa.table({"episode_index": 2 * chunk + np.arange(2), "length": [900 if chunk == 3 else 3000, 6000]})
        pq.write_table(table, meta / f"episodes/chunk-{chunk:03d}/file-000.parquet")
    (meta / "tasks.jsonl").write_text("\n".join(json.dumps({"task_index": n, "task": "Do it."}) for n in range(100)))
    sections = demosmith.benchmark_report(checkout, demos=meta.parent).sections
    assert (sections["corpus"].figures["very_short"], sections["corpus"].figures["median_spread"]) == (
        {layout.Checkout(checkout).tasks[3]: 1},
        2,
    )
    assert sections["documents"].figures["instructions_elsewhere"] == 50
    assert [need.file for need in sections["corpus"].needs] == ["annotations/"]


def test_a_bare_checkout_says_what_each_section_needs(run, checkout, tmp_path):
    for part in (layout.DEFINITIONS, "docs/challenge"):
        shutil.copytree(checkout / part, tmp_path / "bare" / part)
    status, out, _ = run("benchmark", "report", tmp_path / "bare", "--html", tmp_path / "page.html", "--json")
    sections = json.loads(out)["sections"]
    assert (status, [need["file"] for need in sections["leaderboard"]["needs"]]) == (0, ["docs/challenge_submissions/"])
    assert all(
        finding["sources"] for key, section in sections.items() if key != "fit" for finding in section["findings"]
    )
    assert run("benchmark", "report", tmp_path / "bare", "--html", tmp_path / "page.html")[0] == 0
    assert str(tmp_path) not in (tmp_path / "page.html").read_text(encoding="utf-8")
    for inside in (layout.TASK_LIST, "new.html"):
        errors = run("benchmark", "report", tmp_path / "bare", "--html", tmp_path / "bare" / inside)[2]
        assert "never written to" in errors
    assert "not a BEHAVIOR-1K checkout" in run("benchmark", "report", tmp_path)[2]


def by_method(sections):
    [table] = sections["fit"].tables
    return dict(list(zip(table.columns, zip(*table.rows, strict=True), strict=True))[2:])


def test_a_users_own_profile(checkout, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "Name: Mine\nrules:\n  Tasks:\n    - {Up to: 10, verdict: Fits}\n    - {verdict: outside, reason: too many}"
    )
    mine = by_method(demosmith.benchmark_report(checkout, profiles=[tmp_path]).sections)["Mine"]
    assert [(row, verdict.reason) for row, verdict in enumerate(mine) if verdict.verdict != "unknown"] == [
        (6, "too many")
    ]
    (tmp_path / "mine.yaml").write_text("name: Mine\nrules:\n  weather: [{verdict: fits}]")
    with pytest.raises(UsageError, match=r"mine.yaml.*weather is not one of the facts"):
        demosmith.benchmark_report(checkout, profiles=[tmp_path])


@pytest.mark.heavy
def test_the_page_compares_every_pair_as_the_command_does(run, checkout, tmp_path, browse):
    demosmith.benchmark_report(checkout, tmp_path / "page.html")
    page = browse(tmp_path / "page.html")
    paths = sorted((checkout / layout.SUBMISSIONS).iterdir())
    labels = ["{team} ({track}, {testset})".format(**json.loads(path.read_bytes())) for path in paths]
    shown = """(holder, labels) => {
        holder.querySelectorAll("select").forEach((select, side) => {
            select.value = [...select.options].find((option) => option.textContent.startsWith(labels[side])).value;
        });
        holder.dispatchEvent(new Event("input"));
        return [...holder.querySelectorAll("td"), ...holder.querySelectorAll("output p")].map((own) => own.textContent);
    }"""
    for a, b in itertools.permutations(range(len(paths)), 2):
        status, out, errors = run("benchmark", "compare", paths[a], paths[b])
        said = " ".join(page.locator("#comparison").evaluate(shown, [labels[a], labels[b]]))
        if status:
            assert "no task in common" in errors
            assert "no task in common" in said
        else:
            assert said.split() == out.partition("\n")[2].split()


def test_the_table_of_tasks_as_csv(run, checkout, tmp_path):
    assert run("benchmark", "report", checkout, "--csv", tmp_path / "tasks.csv")[0] == 0
    lines = list(csv.DictReader((tmp_path / "tasks.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert (len(lines), lines[0]["Task"], sum(line["Out of"] == "1" for line in lines)) == (100, "turning_on_radio", 11)


@pytest.mark.heavy
def test_the_page_in_a_browser(checkout, tmp_path, browse):
    root = shutil.copytree(checkout, tmp_path / "checkout", copy_function=shutil.copyfile)
    edit_json(next((root / layout.SUBMISSIONS).glob("*Magikid*")), lambda content: content.update(team=MARKUP))
    edit_json(
        root / layout.TASK_LIST,
        lambda content: content["tasks"][0].update(instruction=MARKUP, video="javascript:alert(1)"),
    )
    demosmith.benchmark_report(root, tmp_path / "page.html")
    page = browse(tmp_path / "page.html")
    assert page.locator("[data-chart] > svg").count() >= 8
    assert page.locator("main img, a[href^=javascript]").count() == 0
    assert MARKUP in page.locator("#leaderboard").text_content()

    def column(number):
        return page.locator(f"#tasks tbody tr:visible td:nth-child({number})").all_text_contents()

    for expected in (sorted(map(int, column(4))), sorted(map(int, column(4)), reverse=True)):
        page.locator("#tasks").get_by_role("button", name="Out of").click()
        assert list(map(int, column(4))) == expected
    page.locator("#tasks").get_by_role("button", name="Q in 2025").click()
    assert column(8)[50:] == ["–"] * 50
    names = page.locator("#tasks tbody tr:visible summary")
    page.get_by_label("All or nothing").check()
    assert column(4) == ["1"] * 11
    width = page.locator("#tasks table").bounding_box()["width"]
    for name in names.all():
        name.click()
    assert (
        page.locator("#tasks table").bounding_box()["width"] == width <= page.locator("#tasks").bounding_box()["width"]
    )
    page.get_by_label("All or nothing").uncheck()
    page.locator("#tasks input[type=search]").fill("Brussels sprouts")
    assert names.all_text_contents() == ["cook_brussels_sprouts"]
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 390")
