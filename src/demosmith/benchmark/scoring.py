"""A result's Q under each of its definitions, and what it covers."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from demosmith.benchmark.goals import Goal
from demosmith.benchmark.results import TIEBREAKERS, Result, Rollout
from demosmith.errors import BenchmarkError, nearest, some_of
from demosmith.evaluation.intervals import score_estimate


@dataclass(frozen=True)
class Score:
    """`q_official` counts whatever is missing as 0. `q_reported` is over the rollouts that were run, task by task.

    A figure that the file cannot give is None. `missing_instances` has ids where the protocol fixes them.
    """

    protocol: int
    instances: int
    q_official: float
    q_reported: float | None
    interval: tuple[float, float] | None
    success_rate: float | None
    success_rate_reported: float | None
    tiebreakers: Mapping[str, float | None]
    tasks: int
    tasks_reported: int | None
    rollouts: int | None
    per_task: Mapping[str, float]
    missing_tasks: Sequence[str] | None
    incomplete_tasks: Mapping[str, int]
    missing_instances: Mapping[str, Sequence[int]]
    duplicated: Mapping[str, Sequence[int]]
    notes: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def score(result: Result, instances: int | None = None, tasks: Sequence[str] = ()) -> Score:
    """`tasks` are the protocol's, in case the result does not list them."""
    protocol = result.protocol
    count = instances or result.protocol.instances
    tasks = tasks or result.listed
    ids = _official_ids(result, count)
    _check_tasks(result, tasks)
    counted = {
        task: [r for r in own.values() if ids is None or r.instance in ids] for task, own in result.by_task.items()
    }
    if crowded := [task for task, own in counted.items() if len(own) > count]:
        raise BenchmarkError(
            f"{result.path}: {crowded[0]} has {len(counted[crowded[0]])} instances, and Q is over {count}.\n"
            "Give their number with --instances."
        )
    official = [rollout for own in counted.values() for rollout in own]

    def overall(values: Iterable[float], stated: str) -> float | None:
        value = sum(values) / count / protocol.tasks if result.has_rollouts else result.stated.get(stated)
        return value if value is not None and math.isfinite(value) else None

    scores = {task: result.scores(task) for task in result.by_task}
    estimate = score_estimate(list(scores.values())) if scores else None
    q_official = overall((rollout.q for rollout in official), "q_score") or 0.0
    repeats = Counter((rollout.task, rollout.instance) for rollout in result.rollouts)
    return Score(
        protocol=protocol.year,
        instances=count,
        q_official=q_official,
        q_reported=estimate.value if estimate else None,
        interval=estimate.interval if estimate else None,
        success_rate=overall((rollout.q == 1 for rollout in official), "task_sr"),
        success_rate_reported=float(np.mean([np.mean(np.equal(own, 1)) for own in scores.values()]))
        if scores
        else None,
        tiebreakers={
            name: overall((r.tiebreakers[name] for r in official), name)
            if all(name in r.tiebreakers for r in official)
            else _finite(result.stated.get(name))
            for name in TIEBREAKERS
        },
        tasks=protocol.tasks,
        tasks_reported=len(scores) if result.has_rollouts else None,
        rollouts=sum(map(len, scores.values())) if result.has_rollouts else None,
        per_task={task: float(np.mean(own)) for task, own in scores.items()},
        missing_tasks=[task for task in tasks if task not in scores] if tasks and result.has_rollouts else None,
        incomplete_tasks={task: len(own) for task, own in counted.items() if len(own) < count},
        missing_instances={
            task: gap for task, own in result.by_task.items() if (gap := [i for i in ids or () if i not in own])
        },
        duplicated={
            task: twice for task, own in result.by_task.items() if (twice := [i for i in own if repeats[task, i] > 1])
        },
        notes=_notes(result, official, q_official, instances),
    )


def check_denominators(result: Result, goals: Mapping[str, Goal]) -> None:
    """`goals` must be those of the result's own year."""
    for task, own in result.by_task.items():
        goal = goals.get(task)
        if goal and (len(goal.sizes) == 1) and goal.denominator_for(result.scores(task)) is None:
            odd = next((r for r in own.values() if goal.denominator_for([r.q]) is None), next(iter(own.values())))
            raise BenchmarkError(
                f"{odd.place}: Q is {odd.q}, but {goal.path} scores out of {goal.denominator or goal.formula}.\n"
                f"Was it run with another release's goals? These should be those of {result.protocol.year}."
            )


def _official_ids(result: Result, count: int) -> range | None:
    firsts = result.protocol.first_ids
    if result.testset and " and " in result.testset:
        raise BenchmarkError(f"{result.path} mixes {result.testset} instances.\nScore each test set apart.")
    first = firsts.get(result.testset or "public")
    return None if first is None else range(first, first + count)


def _check_tasks(result: Result, tasks: Sequence[str]) -> None:
    if unknown := [rollout for rollout in result.rollouts if tasks and rollout.task not in tasks]:
        raise BenchmarkError(
            f"{unknown[0].place}: {unknown[0].task} is not a task of {result.protocol.year}.\n"
            f"Did you mean: {nearest(unknown[0].task, tasks)}?"
        )
    if len(result.by_task) > result.protocol.tasks:
        raise BenchmarkError(
            f"{result.path} has {len(result.by_task)} tasks, and {result.protocol.year} has {result.protocol.tasks}.\n"
            "Give the year with --protocol."
        )


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _notes(result: Result, official: Sequence[Rollout], q_official: float, instances: int | None) -> list[str]:
    if not result.has_rollouts:
        return [
            "The file lists no rollouts, so a task that was not run cannot be told from a zero. The figures are its "
            "own."
        ]
    notes = []
    counted = {(rollout.task, rollout.instance) for rollout in official}
    if others := [f"{task} {i}" for task, own in result.by_task.items() for i in own if (task, i) not in counted]:
        notes.append(f"Not on a test instance, so left out of the official figures: {some_of(others)}.")
    if abs(result.stated.get("q_score", q_official) - q_official) > 1e-6:
        notes.append(
            f"The file itself states Q {result.stated['q_score']:.4f}, which its rollouts do not give with these "
            "settings."
        )
    if result.protocol.year == 2026 and instances is None:
        notes.append(
            "The 2026 scoring script divides by 20 instances, while the rules ask for 10. --instances 10 follows the "
            "rules."
        )
    return notes
