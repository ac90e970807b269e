"""Compare two results on the tasks and instances that both ran."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from demosmith.benchmark.results import Result
from demosmith.benchmark.scoring import Score
from demosmith.errors import BenchmarkError
from demosmith.evaluation.intervals import Estimate, difference_estimate, mean_estimate
from demosmith.files.display import Shown


@dataclass(frozen=True)
class ResultComparison(Shown):
    """`interval` is for b − a on the shared tasks; `interval_over_tasks` also treats the tasks as a sample.

    `shared_official_a` and `shared_official_b` are over the shared tasks, with missing rollouts counted as 0.
    `only_coverage` says that the official scores differ mainly because one result ran more than the other.
    """

    shared_tasks: int
    paired_tasks: int
    q_a: float
    q_b: float
    interval: tuple[float, float]
    interval_over_tasks: tuple[float, float] | None
    official_a: float
    official_b: float
    shared_official_a: float
    shared_official_b: float
    only_in_a: Sequence[str]
    only_in_b: Sequence[str]
    rose: Sequence[str]
    fell: Sequence[str]
    matched: Sequence[str]
    per_task: Mapping[str, tuple[float, float]]
    only_coverage: bool
    notes: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "verdict": self.verdict}

    @property
    def verdict(self) -> str:
        low, high = self.interval
        outcome = "B is better" if low > 0 else "B is worse" if high < 0 else "No difference is shown"
        coverage = f" The official {self.official_a:.4f} against {self.official_b:.4f} is only coverage."
        return f"{outcome} on the {self.shared_tasks} shared tasks.{coverage if self.only_coverage else ''}"


def compare_results(a: Result, b: Result, score_a: Score, score_b: Score) -> ResultComparison:
    paired = []
    unpaired = []
    per_task = {}
    for task in _shared_tasks(a, b):
        common = [instance for instance in a.by_task[task] if instance in b.by_task[task] and _same_test_set(a, b)]
        first = np.array(a.scores(task, common))
        second = np.array(b.scores(task, common))
        per_task[task] = float(first.mean()), float(second.mean())
        if common:
            paired.append(second - first)
        else:
            unpaired.append((first, second))
    estimate = difference_estimate(paired, unpaired)
    changes = {task: round(second - first, 9) for task, (first, second) in per_task.items()}
    q_a, q_b = np.mean(list(per_task.values()), axis=0).tolist()
    return ResultComparison(
        shared_tasks=len(per_task),
        paired_tasks=len(paired),
        q_a=q_a,
        q_b=q_b,
        interval=estimate.interval or (0, 0),
        interval_over_tasks=mean_estimate(list(changes.values())).interval,
        official_a=score_a.q_official,
        official_b=score_b.q_official,
        shared_official_a=sum(sum(a.scores(task)) for task in per_task) / score_a.instances / len(per_task),
        shared_official_b=sum(sum(b.scores(task)) for task in per_task) / score_b.instances / len(per_task),
        only_in_a=[task for task in a.by_task if task not in per_task],
        only_in_b=[task for task in b.by_task if task not in per_task],
        rose=[task for task, change in changes.items() if change > 0],
        fell=[task for task, change in changes.items() if change < 0],
        matched=[task for task, change in changes.items() if change == 0],
        per_task=per_task,
        only_coverage=_is_only_coverage(a, b, score_b.q_official - score_a.q_official, estimate),
        notes=[f"{side}: {note}" for side, result in (("A", a), ("B", b)) for note in result.notes],
    )


def _shared_tasks(a: Result, b: Result) -> list[str]:
    if bare := [result for result in (a, b) if not result.has_rollouts]:
        raise BenchmarkError(
            f"{bare[0].path} lists no rollouts, so its zeros may be tasks that were not run.\n"
            "Compare files with per_rollout_scores."
        )
    if shared := [task for task in a.by_task if task in b.by_task]:
        return shared
    raise BenchmarkError(f"{a.path} and {b.path} ran no task in common.\nThere is nothing to compare.")


def _same_test_set(a: Result, b: Result) -> bool:
    """Ids alone cannot tell: in 2025 the public and hidden sets shared some. An unnamed set is not the hidden one."""
    named = {a.testset, b.testset}
    return a.protocol == b.protocol and (len(named) == 1 or (None in named and "hidden" not in named))


def _is_only_coverage(a: Result, b: Result, official_change: float, shared_change: Estimate) -> bool:
    """Whether the shared tasks explain under half of the official change, and do not show a like change themselves."""
    runs_a, runs_b = ({task: len(result.scores(task)) for task in result.by_task} for result in (a, b))
    if (runs_a == runs_b and a.protocol == b.protocol) or abs(official_change) <= 1e-9:
        return False
    explained = shared_change.value * len(runs_a.keys() & runs_b.keys()) / b.protocol.tasks
    low, high = shared_change.interval or (0, 0)
    is_shown = low > 0 if official_change > 0 else high < 0
    return explained / official_change < 0.5 and not is_shown
