"""A challenge team's week, as docs/behavior.md walks through it."""

import argparse
import csv
import json
import shlex
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import demosmith
from demosmith.benchmark.budget import BudgetRequest, plan_budget
from demosmith.benchmark.checkout import Checkout
from demosmith.benchmark.prospects import prospects
from demosmith.errors import UsageError
from tests.benchmark.test_results import rollouts, submission
from tests.builders import CAMERA, write_dataset

EVALUATOR = argparse.ArgumentParser(allow_abbrev=False)
EVALUATOR.add_argument("--task-name", required=True)
EVALUATOR.add_argument("--mode", choices=["public_test"])
EVALUATOR.add_argument("--instance-indices", type=int, nargs="+")


def evaluate(shard, results):
    """Stands in for the evaluator, with a policy that succeeds on even instances. Gives the files."""
    (results / "json").mkdir(parents=True, exist_ok=True)
    for asked in map(EVALUATOR.parse_args, map(shlex.split, shard.read_text().splitlines())):
        for index in asked.instance_indices:
            path = results / f"json/{asked.task_name}_{301 + index}_0.json"
            path.write_text(json.dumps({"q_score": {"final": float(index % 2 == 0)}}))
            yield path


def lines_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_one_rollout_of_each_task_in_eight_shards(run, checkout):
    options = ["--steps-per-second", "20", "--instances", "1", "--workers", "8", "--json"]
    budget = json.loads(run("benchmark", "budget", checkout, *options)[1])
    steps = [shard["steps"] for shard in budget["shards"]]
    assert (budget["steps"], sum(steps), budget["hours"]) == (1_581_828, 1_581_828, pytest.approx(1_581_828 / 72_000))
    assert max(steps) / min(steps) < 1.01
    assert sorted(own["task"] for s in budget["shards"] for own in s["rollouts"]) == sorted(Checkout(checkout).tasks)
    loaded = demosmith.benchmark_budget(checkout, steps_per_second=20, instances=1, load_seconds=36)
    assert loaded.hours == pytest.approx(budget["hours"] + 1)


def test_a_limit_that_all_fit_drops_none(checkout):
    budget = demosmith.benchmark_budget(checkout, steps_per_second=15, instances=1, workers=8, hours=3.7)
    assert budget.steps == 1_581_828


def test_a_crashed_hidden_run_stays_hidden_and_no_rollout_counts_twice(checkout, tmp_path):
    (tmp_path / "turning_on_radio_322_0.json").touch()
    options = {"steps_per_second": 15, "instances": 2, "tasks": [0], "done": tmp_path}
    assert "hidden_test" in demosmith.benchmark_budget(checkout, **options).shards[0].rollouts[0].arguments
    rollouts(tmp_path, {"turning_on_radio": [1]}, 321)
    assert demosmith.benchmark_budget(checkout, hours=1, earlier=tmp_path, **options).ranking[0].own_rollouts == 1


def test_a_sign_tells_tasks_apart(tmp_path):
    root = write_dataset(tmp_path / "d", [np.zeros((4, 2))] * 3, tasks=["move +x", "move -x", "Move -x."])
    assert demosmith.sample(root, tasks=["move -x"]).episodes == [1, 2]


def test_timeouts_are_those_that_real_rollouts_met(checkout):
    for path in (checkout / "rollout-results-2026/json").iterdir():
        met = json.loads(path.read_text())
        budget = demosmith.benchmark_budget(checkout, steps_per_second=1, instances=1, tasks=[met["task"]])
        assert budget.steps == met["steps"] - 1


def test_a_week(run, checkout, tmp_path):
    results = tmp_path / "results"
    results.mkdir()
    budget = "benchmark", "budget", checkout, "--steps-per-second", 15, "--instances", 10, "--tasks", "0-3"
    assert run(*budget, "--workers", 2, "--done", results, "--out", tmp_path / "monday")[0] == 0
    written = list(evaluate(tmp_path / "monday/shard_0.txt", results))
    written[0].write_text("")
    written[1].write_text(written[1].read_text()[:15])

    score = "benchmark", "score", results, "--root", checkout, "--instances", 10
    status, out, notes = run(*score, "--csv", tmp_path / "partial.csv")
    assert (status, written[0].name in notes, written[1].name in notes) == (0, True, True)
    assert f"{len(written) - 2} rollouts" in out
    lines = lines_of(tmp_path / "partial.csv")
    assert (len(lines), lines[99]["q"], sum(int(line["rollouts"]) for line in lines)) == (100, "", len(written) - 2)

    assert run(*budget, "--done", results, "--out", tmp_path / "thursday")[0] == 0
    rerun = list(evaluate(tmp_path / "thursday/shard_0.txt", results))
    assert (set(rerun) & set(written), len({*rerun, *written})) == (set(written[:2]), 40)
    assert json.loads(run(*budget, "--done", results, "--json")[1])["steps"] == 0

    final = json.loads(run(*score, "--json")[1])
    assert (final["q_reported"], final["q_official"], final["unreadable"]) == (0.5, pytest.approx(0.02), [])
    assert "turning_on_radio" in next(line for line in run(*score)[1].splitlines() if "10 of 10" in line)
    published = submission(checkout, "*hidden.Comet*")
    pair = json.loads(run("benchmark", "compare", results, published, "--json")[1])
    stated = json.loads(published.read_text())["per_task_scores"]["q_score"]
    theirs = np.mean([stated[task] for task in Checkout(checkout).tasks[:4]])
    assert (pair["shared_tasks"], pair["q_a"], pair["q_b"]) == (4, 0.5, pytest.approx(theirs))


@pytest.mark.parametrize("content", [b"", b"{}", b'{"q_score": {"fi', b"\0" * 512, b" \n"])
def test_a_crashed_rollout_is_named_and_no_zero(tmp_path, content):
    crashed = rollouts(tmp_path, {"tidy_up": [1, 1, 0]}) / "tidy_up_303_0.json"
    crashed.write_bytes(content)
    score = demosmith.benchmark_score(tmp_path, instances=3)
    assert (score.q_reported, score.missing_instances, score.unreadable) == (1, {"tidy_up": [303]}, [crashed.name])
    for path in tmp_path.iterdir():
        path.write_bytes(content)
    score = demosmith.benchmark_score(tmp_path)
    assert (score.protocol, score.q_reported, len(score.unreadable)) == (2026, None, 3)


@given(st.lists(st.integers(100, 40_000), min_size=1, max_size=30), st.integers(1, 4), st.integers(1, 9))
def test_shards_hold_each_rollout_once_and_differ_by_at_most_one(steps, instances, workers):
    timeouts = {f"task {number}": own for number, own in enumerate(steps)}
    budget = plan_budget(timeouts, BudgetRequest(10, instances, workers, 0, None), None, {}, [])
    planned = sorted((own.task, own.instance) for shard in budget.shards for own in shard.rollouts)
    assert planned == sorted((task, 301 + index) for task in timeouts for index in range(instances))
    assert np.ptp([shard.steps for shard in budget.shards]) <= max(steps)


def test_under_a_limit_the_most_q_an_hour_comes_first(checkout, tmp_path):
    def planned(**options):
        budget = demosmith.benchmark_budget(checkout, steps_per_second=15, instances=10, workers=2, hours=3, **options)
        assert 2.8 < budget.wall_hours <= 3
        assert [row.q_per_hour for row in budget.ranking] == sorted(row.q_per_hour for row in budget.ranking)[::-1]
        assert budget.interval[0] < budget.expected_q < budget.interval[1]
        return {row.task: row for row in budget.ranking}

    field = planned()
    own = planned(earlier=rollouts(tmp_path, {"turning_on_radio": [0] * 10, "hanging_pictures": [1] * 10}))
    assert (next(iter(field)), next(iter(own)), own["turning_on_radio"].planned) == (
        "turning_on_radio",
        "hanging_pictures",
        0,
    )
    assert np.ptp(own["hanging_pictures"].interval) < np.ptp(field["hanging_pictures"].interval) / 2


@pytest.mark.parametrize("seen", [0, 2])
def test_the_intervals_hold_what_each_published_team_scored(checkout, seen):
    tasks, field = Checkout(checkout).tasks, Checkout(checkout).submissions()
    held = []
    for result in field:
        own = replace(result, rollouts=[r for run in result.by_task.values() for r in list(run.values())[:seen]])
        expected = prospects(tasks, [own], [other for other in field if other.team != result.team])
        for task in (task for task in result.by_task if len(result.scores(task)) >= 8):
            low, high = np.round(expected[task].interval, 2)
            held.append(low <= np.mean(result.scores(task)[seen:]) <= high)
    assert 0.93 < np.mean(held) < 0.98


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--steps-per-second 0", "--steps-per-second is 0"),
        ("--steps-per-second nan", "--steps-per-second is nan"),
        ("--instances 21", "from 1 to 20"),
        ("--workers 0", "--workers is 0"),
        ("--tasks turning_on_raido", "turning_on_radio"),
        ("--tasks 0-100", "no task number 100"),
        ("--tasks ,", "is empty"),
        ("--hours 0.01", "the shortest takes"),
        ("--earlier x", "without --hours"),
        ("--done nowhere", "nowhere"),
    ],
)
def test_a_bad_budget_is_refused(run, checkout, options, cause):
    status, _, errors = run("benchmark", "budget", checkout, "--steps-per-second", 15, *options.split())
    assert (status, cause in errors) == (2, True), errors


@pytest.fixture(params=["v2.1", "v3.0"])
def meta_only(request, checkout, tmp_path):
    """Four episodes of each of the first six tasks. 2025's go by their sentences, and 2026's by their names."""
    listed = checkout / "2025-challenge-demos/meta/tasks.jsonl"
    lines = [json.loads(line) for line in listed.read_text().splitlines()[:6]]
    tasks = [line["task" if request.param == "v2.1" else "task_name"] for line in lines for _ in range(4)]
    actions = [np.zeros((3 + number, 2)) for number in range(24)]
    root = write_dataset(tmp_path / "demos", actions, version=request.param, tasks=tasks, video="mpeg4", per_file=4)
    shutil.copyfile(listed, root / "meta/tasks.jsonl")
    for folder in ("data", "videos"):
        (root / folder).rename(tmp_path / folder)
    return root, lines


def test_demonstrations_are_chosen_from_the_metadata_alone(run, checkout, meta_only, tmp_path):
    root, lines = meta_only

    def tasks_of(**options):
        return [episode // 4 for episode in demosmith.sample(root, per_task=1, **options).episodes]

    for spelling in (1, "1", "task-0001", "picking_up_trash", "Picking up trash", lines[1]["task"]):
        assert tasks_of(tasks=[spelling]) == tasks_of(tasks=[spelling], root=checkout) == [1]
    assert tasks_of(tasks=["0-1, 5", lines[2]["task"]]) == [0, 1, 2, 5]
    rows = json.loads((checkout / "composition-study/tasks.json").read_text())
    rows = [next(row for row in rows if row["id"] == line["task_name"]) for line in lines]
    assert tasks_of(root=checkout, predicates=["inside"]) == [n for n in range(6) if "inside" in rows[n]["ptypes"]]
    assert tasks_of(root=checkout, scenes=["Living room"]) == [n for n in range(6) if "living_room" in rows[n]["rooms"]]
    assert tasks_of(root=checkout, scenes=[rows[4]["scene"]]) == [
        n for n in range(6) if rows[n]["scene"] == rows[4]["scene"]
    ]
    with pytest.raises(UsageError, match="no episode here is of cook_bacon"):
        tasks_of(root=checkout, tasks=["cook_bacon"])
    assert "fewer than 5" in demosmith.sample(root, per_task=5).notes[0]

    for name, size in {"count": 3, "hours": 0.0002, "per-task": 2}.items():
        options = "--tasks", "1,4", f"--{name}", size, "--files", tmp_path / name, "--out", tmp_path / f"{name}.json"
        assert run("sample", root, *options)[0] == 0
    for name in (tmp_path / "per-task").read_text().splitlines():
        if not name.startswith("meta/"):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(tmp_path / name, root / name)
    exported = demosmith.export(root, tmp_path / "part", subset=tmp_path / "per-task.json")
    assert (exported.episodes, any((exported.out / "videos" / CAMERA).rglob("*.mp4"))) == (4, True)
