"""Score a BEHAVIOR-1K result, and say what it covers. A rollout's Q is the fraction of its goal that it achieved."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, fields
from typing import Any

import numpy as np

from demosmith.benchmark.files import check_task
from demosmith.benchmark.goals import Goal
from demosmith.benchmark.results import TIEBREAKERS, Result, Rollout
from demosmith.errors import BenchmarkError, some_of
from demosmith.evaluation.intervals import score_estimate
from demosmith.files.display import Shown
from demosmith.files.tables import csv_text

INSTANCES_NOTE = (
    "The 2026 scoring script divides by 20 instances, while the rules ask for 10. --instances 10 follows the rules."
)


@dataclass(frozen=True)
class TaskScore:
    """`q` is of the `rollouts` that were run, and None if there are none. Only those on test instances are official."""

    task: str
    rollouts: int
    successes: int
    q: float | None
    official_rollouts: int
    q_official: float


@dataclass(frozen=True)
class Score(Shown):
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
    tasks: int  # how many the protocol has
    tasks_reported: int | None
    rollouts: int | None
    per_task: Mapping[str, float]
    by_task: Sequence[TaskScore]
    missing_tasks: Sequence[str] | None
    incomplete_tasks: Mapping[str, int]
    missing_instances: Mapping[str, Sequence[int]]
    duplicated: Mapping[str, Sequence[int]]
    unreadable: Sequence[str]
    notes: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def csv(self) -> str:
        return csv_text([field.name for field in fields(TaskScore)], map(astuple, self.by_task))


def score_result(result: Result, instances: int | None = None, tasks: Sequence[str] = ()) -> Score:
    """Score one result. `tasks` names those of its year, and overrides the file's own list."""
    count = instances or result.protocol.instances
    tasks = tasks or result.listed
    ids = _official_ids(result, count)
    _check_tasks(result, tasks)
    official = [rollout for run in result.by_task.values() for rollout in run.values()]
    official = [rollout for rollout in official if ids is None or rollout.instance in ids]
    counted = Counter(rollout.task for rollout in official)
    if crowded := [task for task in counted if counted[task] > count]:
        raise BenchmarkError(
            f"{result.path}: {crowded[0]} has {counted[crowded[0]]} instances, and Q is over {count}.\n"
            "Give their number with --instances."
        )

    def official_mean(name: str, values: Sequence[float | None]) -> float | None:
        """Falls back on the figure that the file states, if its rollouts lack the values."""
        mean = result.stated.get(name)
        if result.has_rollouts and None not in values:
            mean = sum(filter(None, values)) / count / result.protocol.tasks
        return mean if mean is not None and math.isfinite(mean) else None

    scores = {task: result.scores(task) for task in result.by_task}
    estimate = score_estimate(list(scores.values())) if scores else None
    success_rates = [np.mean(np.equal(q, 1)) for q in scores.values()]
    q_official = official_mean("q_score", [rollout.q for rollout in official]) or 0.0
    attempts = Counter((rollout.task, rollout.instance) for rollout in result.rollouts)
    missing = {task: [i for i in ids or () if i not in run] for task, run in result.by_task.items()}
    repeated = {task: [i for i in run if attempts[task, i] > 1] for task, run in result.by_task.items()}
    per_task = {task: float(np.mean(q)) for task, q in scores.items()}
    by_task = [
        TaskScore(
            task,
            len(run),
            run.count(1),
            per_task.get(task),
            counted[task],
            sum(r.q for r in official if r.task == task) / count,
        )
        for task in ((tasks or sorted(scores)) if result.has_rollouts else ())
        for run in [scores.get(task, [])]
    ]
    return Score(
        protocol=result.protocol.year,
        instances=count,
        q_official=q_official,
        q_reported=estimate.value if estimate else None,
        interval=estimate.interval if estimate else None,
        success_rate=official_mean("task_sr", [rollout.q == 1 for rollout in official]),
        success_rate_reported=float(np.mean(success_rates)) if scores else None,
        tiebreakers={name: official_mean(name, [r.tiebreakers.get(name) for r in official]) for name in TIEBREAKERS},
        tasks=result.protocol.tasks,
        tasks_reported=len(scores) if result.has_rollouts else None,
        rollouts=sum(map(len, scores.values())) if result.has_rollouts else None,
        per_task=per_task,
        by_task=by_task,
        missing_tasks=[task for task in tasks if task not in scores] if tasks and result.has_rollouts else None,
        incomplete_tasks={task: counted[task] for task in scores if counted[task] < count},
        missing_instances={task: gaps for task, gaps in missing.items() if gaps},
        duplicated={task: repeats for task, repeats in repeated.items() if repeats},
        unreadable=result.unreadable,
        notes=[*result.notes, *_notes(result, official, q_official, instances)],
    )


def check_denominators(result: Result, goals: Mapping[str, Goal]) -> None:
    """Refuse scores that the goals cannot give. `goals` must be those of the result's year."""
    for task, run in result.by_task.items():
        goal = goals.get(task)
        if goal and len(goal.sizes) == 1 and goal.denominator_for(result.scores(task)) is None:
            misfits = [rollout for rollout in run.values() if goal.denominator_for([rollout.q]) is None]
            first, *_ = misfits or run.values()
            raise BenchmarkError(
                f"{first.place}: Q is {first.q}, but {goal.path} scores out of {goal.denominator or goal.formula}.\n"
                f"Was it run with another release's goals? These should be those of {result.protocol.year}."
            )


def _official_ids(result: Result, count: int) -> range | None:
    if result.testset and " and " in result.testset:  # as `read_result` joins several
        raise BenchmarkError(f"{result.path} mixes {result.testset} instances.\nScore each test set apart.")
    first = result.protocol.first_ids.get(result.testset or "public")
    return None if first is None else range(first, first + count)


def _check_tasks(result: Result, tasks: Sequence[str]) -> None:
    for rollout in result.rollouts if tasks else ():
        check_task(rollout.task, tasks, rollout.place, f"a task of {result.protocol.year}")
    if len(result.by_task) > result.protocol.tasks:
        raise BenchmarkError(
            f"{result.path} has {len(result.by_task)} tasks, and {result.protocol.year} has {result.protocol.tasks}.\n"
            "Give the year with --protocol."
        )


def _notes(result: Result, official: Sequence[Rollout], q_official: float, instances: int | None) -> Iterator[str]:
    if not result.has_rollouts:
        yield "The file lists no rollouts, so a task that was not run looks like a zero. The figures are as it states."
        return
    counted = {(rollout.task, rollout.instance) for rollout in official}
    if others := [f"{task} {i}" for task, run in result.by_task.items() for i in run if (task, i) not in counted]:
        yield f"Not on a test instance, so left out of the official figures: {some_of(others)}."
    stated = result.stated.get("q_score", q_official)
    if abs(stated - q_official) > 1e-6:
        yield f"The file itself states Q {stated:.4f}, which its rollouts do not give with these settings."
    if result.protocol.year == 2026 and instances is None:
        yield INSTANCES_NOTE
