import csv
import json
import math
import random
from importlib.metadata import distribution
from pathlib import Path

import pytest

import demosmith
from demosmith.benchmark.checkout import DEFINITIONS, SUBMISSIONS
from demosmith.errors import BenchmarkError
from tests.benchmark import enumeration

OBJECTS = {"cup": ["cup_1", "cup_2", "cup_3"], "tray": ["tray_1", "tray_2"]}


def written(part):
    return part if isinstance(part, str) else f"({' '.join(map(written, part))})"


def problem(folder, goal, init="", objects="cup_1 cup_2 cup_3 - cup tray_1 tray_2 - tray"):
    (folder / "task.bddl").write_text(
        f"(define (problem task-0) (:domain d)\n(:objects {objects})\n(:init {init})\n(:goal {written(goal)}))"
    )
    return folder / "task.bddl"


def random_goal(rng, depth, variables=()):
    form = (
        rng.choice(["and", "or", "not", "imply", "forall", "exists", "forn", "forpairs", "fornpairs", "atom"])
        if depth
        else "atom"
    )
    if form == "atom":
        terms = [*variables, *variables, "cup_1", "tray_2"]
        atom = rng.choice([["open", rng.choice(terms)], ["on", rng.choice(terms), rng.choice(terms)]])
        return ["not", atom] if rng.random() < 0.3 else atom
    if form in ("and", "or", "not", "imply"):
        return [
            form,
            *(
                random_goal(rng, min(depth - 1, 1 if form in ("not", "imply") else 9) * (rng.random() < 0.8), variables)
                for _ in range(1 if form == "not" else 2)
            ),
        ]
    bound = [[f"?v{depth}{n}", "-", rng.choice(list(OBJECTS))] for n in range(2 if "pairs" in form else 1)]
    count = [[str(rng.randint(1, 3))]] if form in ("forn", "fornpairs") else []
    return [form, *count, *bound, random_goal(rng, depth - 1, (*variables, *(name for name, *_ in bound)))]


@pytest.mark.parametrize("batch", range(4))
def test_grounding_and_q_agree_with_brute_force_on_random_goals(tmp_path, batch):
    rng, names, partial = random.Random(batch), [*OBJECTS["cup"], *OBJECTS["tray"]], 0
    atoms = [("open", a) for a in names] + [("on", a, b) for a in names for b in names]
    for _ in range(80):
        goal = ["and", random_goal(rng, 2), random_goal(rng, 1)]
        path, listed = problem(tmp_path, goal), enumeration.consistent_options(goal, OBJECTS)
        found = demosmith.benchmark_goals(path).tasks["task"]
        assert (found.sizes, found.options) == (tuple(sorted({len(option) for option in listed})), len(listed)), (
            written(goal)
        )
        for _ in range(4):
            at_reset, at_end = ({atom for atom in atoms if rng.random() < share} for share in (0.2, 0.5))
            expected = enumeration.q_score(goal, OBJECTS, at_reset, at_end)
            assert demosmith.benchmark_q(path, at_reset, at_end) == pytest.approx(expected), written(goal)
            partial += 0 < expected < 1
    assert partial > 40


def test_all_tasks_of_the_bddl_package_agree_with_its_own_grounding():
    folder = Path(distribution("bddl").locate_file("bddl/activity_definitions"))
    goals, compared = demosmith.benchmark_goals(folder).tasks, 0
    assert len(goals) == 1016
    for name, goal in goals.items():
        # The package lists each pairing once for every order of its pairs.
        pairs = "pairs" in goal.path.read_text()
        if goal.options * (math.factorial(min(goal.sizes[-1], 6)) if pairs else 1) <= 3000:
            with enumeration.untruncated():
                assert enumeration.bddl_sizes(goal.path) == set(goal.sizes), name
            compared += 1
    assert compared > 900


def test_the_challenges_denominators(run, checkout):
    status, out, _ = run(
        "benchmark",
        "goals",
        checkout / DEFINITIONS,
        "--json",
        *(f"--rollouts={path}" for path in (checkout / SUBMISSIONS).glob("*Collective*")),
    )
    tasks = json.loads(out)["tasks"]
    with (checkout / "derived/denominators.csv").open() as file:
        rows = list(csv.DictReader(file))
    # A task whose only object of some kind is the wildcard has no figure without it.
    static = [
        row
        for row in rows
        if row["ground_literals_wildcard_adds_0"] in ("", "0", row["ground_literals_wildcard_adds_1"])
    ]
    assert (status, len(static)) == (0, 97)
    assert all(tasks[row["task"]]["denominator"] == int(row["ground_literals_wildcard_adds_1"]) for row in static)
    assert all(
        (tasks[row["task"]]["written"], tasks[row["task"]]["quantifiers"])
        == (int(row["written_leaves"]), int(row["quantifiers"]))
        for row in rows
    )
    assert {
        name: (goal["formula"], goal["implied"]) for name, goal in tasks.items() if goal["denominator"] is None
    } == {
        "putting_away_Halloween_decorations": ("6 + count(cabinet.n.01)", 7),
        "cleaning_up_plates_and_food": ("6 + count(electric_refrigerator.n.01)", 7),
        "putting_dishes_away_after_cleaning": ("8 + count(cabinet.n.01)", 14),
    }
    assert sum(goal["denominator"] == 1 for goal in tasks.values()) == 11
    assert [name for name, goal in tasks.items() if goal["ignored"]] == ["loading_the_car"]
    assert (tasks["assembling_gift_baskets"]["options"], tasks["sorting_bottles_cans_and_paper"]["options"]) == (
        331_776,
        6,
    )


def test_what_holds_at_the_start_counts_but_earns_nothing(tmp_path):
    goal = "(and (on cup_1 tray_1) (on cup_2 tray_1) (not (open tray_1)) (real cup_3) (not (open tray_2)))"
    path = problem(tmp_path, goal, init="(future cup_3) (open tray_2)")
    found = demosmith.benchmark_goals(path).tasks["task"]
    assert (found.true_at_start, found.earnable, found.most_partial_credit) == (("(not (open tray_1))",), 4, 0.8)
    assert demosmith.benchmark_q(path, ["(open tray_2)"], ["(open tray_2)", "on(cup_1, tray_1)"]) == 0.2


def test_a_scene_dependent_goal_needs_the_scenes_objects(tmp_path):
    path = problem(
        tmp_path,
        "(and (on cup_1 tray_1) (forall (?t - tray) (not (open ?t))))",
        objects="cup_1 - cup tray_1 tray_* - tray",
    )
    with pytest.raises(BenchmarkError, match=r"1 \+ count\(tray\)"):
        demosmith.benchmark_q(path, [], [])
    assert demosmith.benchmark_q(path, [], ["(on cup_1 tray_1)", "(open tray_3)"], objects=["tray_2", "tray_3"]) == 0.25


def test_the_progress_of_a_rollout(run, tmp_path):
    path = problem(tmp_path, "(and (exists (?t - tray) (forall (?c - cup) (on ?c ?t))) (not (open tray_2)))")
    two, one, three, opened = "(on cup_2 tray_2)", "(on cup_1 tray_2)", "(on cup_3 tray_2)", "(open tray_2)"
    states = [
        [],
        [opened],
        [opened, two],
        [opened, two],
        [opened, two, one],
        [opened, one],
        [opened, one, two, three],
        [one, two, three],
    ]
    (tmp_path / "log.jsonl").write_text(
        "\n".join(json.dumps({"frame": 10 * n, "atoms": atoms}) for n, atoms in enumerate(states))
    )
    progress = json.loads(run("benchmark", "progress", path, tmp_path / "log.jsonl", "--json")[1])
    assert progress["q_over_time"] == [[0, 0], [20, 0.25], [40, 0.5], [50, 0.25], [60, 0.75], [70, 1]]
    assert [tuple(event.values()) for event in progress["satisfied"]] == [
        (20, two),
        (40, one),
        (60, two),
        (60, three),
        (70, f"(not {opened})"),
    ]
    assert [tuple(event.values()) for event in progress["undone"]] == [(10, f"(not {opened})"), (50, two)]
    (tmp_path / "log.jsonl").write_text('{"atoms": []}\n{"atoms": ["(on')
    assert "log.jsonl, line 2, column" in run("benchmark", "progress", path, tmp_path / "log.jsonl")[2]


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ("(and (open cup_1)", "line 1: this ( is never closed"),
        ("(open cup_1)))", "line 4: this ) closes nothing"),
        ("(not " * 5000 + "(open cup_1)" + ")" * 5000, "line 4: it is nested more than 64 deep"),
        ("(open cup_9)", "line 4: cup_9 is neither"),
        ("(forall (?c - mug) (open ?c))", "declares no mug"),
        ("(forn (two) (?c - cup) (open ?c))", "should be a count"),
        ("(not (open cup_1) (open cup_2))", "`not` takes 1"),
        ("(forall (?c - cup) " * 30 + "(open ?c)" + ")" * 30, "more than 200,000"),
        ("()", "not a condition"),
    ],
    ids=range(9),
)
def test_bad_bddl_gives_the_file_and_the_line(run, tmp_path, goal, message):
    status, _, err = run("benchmark", "goals", problem(tmp_path, goal))
    assert (status, "task.bddl, line" in err, message in err) == (2, True, True)
