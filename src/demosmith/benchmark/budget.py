"""The most that an evaluation can cost, and its rollouts shared between workers."""

import math
import shlex
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from demosmith.arrays import Floats, Ints
from demosmith.benchmark.prospects import Prospect
from demosmith.benchmark.protocols import PROTOCOLS
from demosmith.benchmark.results import Result
from demosmith.errors import UsageError
from demosmith.files.display import Shown

PROTOCOL = PROTOCOLS[2026]
MAX_WORKERS = PROTOCOL.tasks * PROTOCOL.instances


@dataclass(frozen=True)
class BudgetRequest:
    """`hours` is the limit for each worker. `load_seconds` pass before each rollout."""

    steps_per_second: float
    instances: int
    workers: int
    load_seconds: float
    hours: float | None

    def __post_init__(self) -> None:
        for option, value, least, most in (
            ("--steps-per-second", self.steps_per_second, 0.001, math.inf),
            ("--instances", self.instances, 1, PROTOCOL.instances),
            ("--workers", self.workers, 1, MAX_WORKERS),
            ("--load-seconds", self.load_seconds, 0, math.inf),
            ("--hours", self.hours, 0.001, math.inf),
        ):
            if value is not None and not (least <= value <= most and value < math.inf):
                bounds = f"from {least} to {most}" if most < math.inf else f"{least} or more"
                raise UsageError(f"{option} is {value}.\nGive {bounds}.")

    def hours_of(self, steps: int) -> float:
        return (steps / self.steps_per_second + self.load_seconds) / 3600


@dataclass(frozen=True)
class PlannedRollout:
    """`steps` is its timeout. The evaluator's `arguments` count instances from 0."""

    task: str
    instance: int
    steps: int
    arguments: str


@dataclass(frozen=True)
class Shard:
    steps: int
    hours: float
    rollouts: Sequence[PlannedRollout]


@dataclass(frozen=True)
class RankedTask:
    """`q_per_hour` is the expected Q of a rollout ÷ its hours. Of those that are `wanted`, some are `planned`."""

    task: str
    q: float
    interval: tuple[float, float]
    q_per_hour: float
    own_rollouts: int
    field_rollouts: int
    wanted: int
    planned: int


@dataclass(frozen=True)
class Budget(Shown):
    """`hours` is the sum over the shards, and `wall_hours` the longest. `done` rollouts are in neither.

    With a limit, `ranking` has the tasks, best first, and `expected_q` what the shards add to the official Q.
    """

    steps: int
    hours: float
    wall_hours: float
    tasks: int
    instances: int
    rollouts: int
    done: int
    shards: Sequence[Shard]
    ranking: Sequence[RankedTask]
    expected_q: float | None
    interval: tuple[float, float] | None
    notes: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def plan_budget(
    timeouts: Mapping[str, int],
    request: BudgetRequest,
    done: Result | None,
    prospects: Mapping[str, Prospect],
    notes: Sequence[str],
) -> Budget:
    """`prospects` are needed only with a limit in hours."""
    wanted = list(_missing(timeouts, request.instances, done))
    rates = {task: prospects[task].q / request.hours_of(timeouts[task]) for task in timeouts} if request.hours else {}
    wanted.sort(key=lambda rollout: -rates.get(rollout.task, 0))
    hours = np.array([request.hours_of(rollout.steps) for rollout in wanted])
    if request.hours and len(hours) and hours.min() > request.hours:
        raise UsageError(
            f"no rollout fits --hours {request.hours:g}: the shortest takes {hours.min():.2g}.\nGive more."
        )
    workers = _within(hours, request.workers, request.hours) if request.hours else _balanced(hours, request.workers)
    shards = []
    for worker in range(request.workers):
        own = [wanted[at] for at in np.flatnonzero(workers == worker)]
        shards.append(Shard(sum(rollout.steps for rollout in own), float(hours[workers == worker].sum()), own))
    tasks = np.array([rollout.task for rollout in wanted])
    ranking = [
        RankedTask(task, own.q, own.interval, rates[task], own.own, own.field, len(taken), int(np.sum(taken >= 0)))
        for task in (dict.fromkeys(tasks.tolist()) if request.hours else ())
        for own, taken in [(prospects[task], workers[tasks == task])]
    ]
    # The bounds are summed, since a team that does well on one task tends to on all.
    gains = [row.planned * np.array([row.q, *row.interval]) / (PROTOCOL.tasks * request.instances) for row in ranking]
    expected, low, high = np.sum([np.zeros(3), *gains], axis=0).tolist()
    return Budget(
        steps=sum(shard.steps for shard in shards),
        hours=sum(shard.hours for shard in shards),
        wall_hours=max(shard.hours for shard in shards),
        tasks=len(set(tasks[workers >= 0])),
        instances=request.instances,
        rollouts=int(np.sum(workers >= 0)),
        done=len(timeouts) * request.instances - len(wanted),
        shards=shards,
        ranking=ranking,
        expected_q=expected if request.hours else None,
        interval=(low, high) if request.hours else None,
        notes=notes,
    )


def _missing(timeouts: Mapping[str, int], instances: int, done: Result | None) -> Iterator[PlannedRollout]:
    testset = "hidden" if done and done.testset == "hidden" else "public"
    for task, steps in timeouts.items():
        for index in range(instances):
            if (instance := PROTOCOL.first_ids[testset] + index) not in (done.by_task.get(task, ()) if done else ()):
                words = ["--task-name", task, "--mode", f"{testset}_test", "--instance-indices", str(index)]
                yield PlannedRollout(task, instance, steps, shlex.join(words))


def _within(hours: Floats, workers: int, limit: float) -> Ints:
    """As many of the first as fit when they are balanced, and then any later ones that fill the gaps."""

    def overflows(count: int) -> bool:
        return bool(np.bincount(_balanced(hours[:count], workers), hours[:count], workers).max() > limit)

    count = bisect_left(range(1, len(hours) + 1), True, key=overflows) if overflows(len(hours)) else len(hours)
    first = _balanced(hours[:count], workers)
    return np.append(first, _to_idlest(hours[count:], np.bincount(first, hours[:count], workers), limit))


def _to_idlest(hours: Floats, loads: ArrayLike, limit: float = math.inf) -> Ints:
    """In their order, each goes to the worker with the least to do, or to none (−1) if it would pass the limit."""
    loads = np.array(loads, float)
    chosen = np.full(len(hours), -1)
    for at, own in enumerate(hours):
        if loads[idlest := loads.argmin()] + own <= limit:
            chosen[at] = idlest
            loads[idlest] += own
    return chosen


def _balanced(hours: Floats, workers: int) -> Ints:
    """Longest first. Then the busiest and the idlest worker swap rollouts, for as long as that evens them out."""
    order = np.argsort(-hours, kind="stable")
    chosen = _to_idlest(hours[order], np.zeros(workers))[np.argsort(order)]
    while len(hours) > workers:
        loads = np.bincount(chosen, hours, workers)
        busy, idle = (np.flatnonzero(chosen == worker) for worker in (loads.argmax(), loads.argmin()))
        gaps = np.abs(np.ptp(loads) - 2 * (hours[busy, None] - hours[idle]))
        if gaps.min() >= np.ptp(loads) - 1e-9:
            break
        first, second = np.unravel_index(gaps.argmin(), gaps.shape)
        chosen[[busy[first], idle[second]]] = chosen[[idle[second], busy[first]]]
    return chosen
