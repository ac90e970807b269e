"""Two results, like for like."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from demosmith.benchmark.results import Result
from demosmith.benchmark.scoring import Score
from demosmith.errors import BenchmarkError
from demosmith.evaluation.intervals import difference_estimate, mean_estimate


@dataclass(frozen=True)
class Comparison:
    """Over the tasks that both ran, and within a task over the instances that both ran, where ids match.

    `interval` is for b − a on these tasks, and `interval_over_tasks` on tasks like them. `per_task` has a and b.
    `shared_official_a` and `_b` are also over the shared tasks, but count missing rollouts as 0.
    """

    shared_tasks: int
    paired_tasks: int
    q_a: float
    q_b: float
    interval: tuple[float, float] | None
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

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "verdict": self.verdict}

    @property
    def verdict(self) -> str:
        low, high = self.interval or (0, 0)
        found = "B is better" if low > 0 else "B is worse" if high < 0 else "No difference is shown"
        coverage = (
            f" The official {self.official_a:.4f} against {self.official_b:.4f} is only coverage."
            if self.only_coverage
            else ""
        )
        return f"{found} on the {self.shared_tasks} shared tasks.{coverage}"


def compare(a: Result, b: Result, score_a: Score, score_b: Score) -> Comparison:
    if bare := [result for result in (a, b) if not result.has_rollouts]:
        raise BenchmarkError(
            f"{bare[0].path} lists no rollouts, so its zeros may be tasks that were not run.\n"
            "Compare files with per_rollout_scores."
        )
    shared = [task for task in a.by_task if task in b.by_task]
    if not shared:
        raise BenchmarkError(f"{a.path} and {b.path} ran no task in common.\nThere is nothing to compare.")
    # In 2025, the public and the hidden instances had some ids in common.
    same_instances = a.protocol == b.protocol and (
        a.testset == b.testset or (None in (a.testset, b.testset) and "hidden" not in (a.testset, b.testset))
    )
    paired = []
    unpaired = []
    per_task = {}
    for task in shared:
        common = [instance for instance in a.by_task[task] if same_instances and instance in b.by_task[task]]
        first, second = (np.array([own[task][i].q for i in common or own[task]]) for own in (a.by_task, b.by_task))
        paired += [second - first] if common else []
        unpaired += [] if common else [(first, second)]
        per_task[task] = float(first.mean()), float(second.mean())
    estimate = difference_estimate(paired, unpaired)
    changes = {task: round(second - first, 9) for task, (first, second) in per_task.items()}
    headline = score_b.q_official - score_a.q_official
    (low, high) = estimate.interval or (0, 0)
    covers_alike = {t: len(own) for t, own in a.by_task.items()} == {
        t: len(own) for t, own in b.by_task.items()
    } and a.protocol == b.protocol
    # What the shared tasks add to the headline, against what running more or fewer adds.
    earned = estimate.value * len(shared) / b.protocol.tasks
    q_a, q_b = np.mean(list(per_task.values()), axis=0).tolist()
    return Comparison(
        shared_tasks=len(shared),
        paired_tasks=len(paired),
        q_a=q_a,
        q_b=q_b,
        interval=estimate.interval,
        interval_over_tasks=mean_estimate(list(changes.values())).interval,
        official_a=score_a.q_official,
        official_b=score_b.q_official,
        shared_official_a=sum(sum(a.scores(task)) for task in shared) / score_a.instances / len(shared),
        shared_official_b=sum(sum(b.scores(task)) for task in shared) / score_b.instances / len(shared),
        only_in_a=[task for task in a.by_task if task not in per_task],
        only_in_b=[task for task in b.by_task if task not in per_task],
        rose=[task for task, change in changes.items() if change > 0],
        fell=[task for task, change in changes.items() if change < 0],
        matched=[task for task, change in changes.items() if change == 0],
        per_task=per_task,
        only_coverage=not covers_alike
        and abs(headline) > 1e-9
        and earned / headline < 0.5
        and not (low > 0 if headline > 0 else high < 0),
    )
