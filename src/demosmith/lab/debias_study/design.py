"""Which experiments each size of the study runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from demosmith.lab.act import ActTrial
from demosmith.lab.cells import Cell, seeds_of
from demosmith.lab.datasets import METHODS
from demosmith.lab.manipulation import Actions, Replay, Trial
from demosmith.lab.operators import Pacing
from demosmith.lab.policies import Head
from demosmith.lab.pusht import PushReplay, PushTrial
from demosmith.retiming.settings import Settings

DEFAULT = Settings.method.value
CONDITIONS: Mapping[str, Mapping[str, Any]] = {
    "speed per operator": {},
    "speed per phase": {"pacing": Pacing.PHASE},
    "policy sees velocity": {"sees_velocity": True},
}
# Places where debiasing might do harm. Each changes one thing in the first condition.
CHECKS: Mapping[str, Mapping[str, Any]] = {
    "L1 regression policy": {"head": Head.REGRESSION},
    "L1 regression policy with velocity": {"head": Head.REGRESSION, "sees_velocity": True},
    "absolute actions": {"actions": Actions.ABSOLUTE},
    "no speed variation": {"pacing": Pacing.STEADY},
}
DEMO_COUNTS = (6, 12, 24, 48, 96)
PUSHT_COUNTS = (25, 50, 100, 206)
RATE_INPUTS = ("images", "pose", "both")


@dataclass(frozen=True)
class Design:
    """The headline has `seeds` seeds, and the rest of the full grid the first `few_seeds` of them."""

    tasks: Sequence[str]
    seed: int
    full: bool = False
    quick: bool = False
    pusht: Path | None = None
    with_act: bool = False

    @property
    def seeds(self) -> range:
        return seeds_of(self.seed, 1 if self.quick else 4)

    @property
    def few_seeds(self) -> range:
        return self.seeds[:2]

    @property
    def methods(self) -> list[str]:
        return ["raw", *METHODS, "ceiling"] if self.full else ["raw", DEFAULT]

    def trials(self, method: str, changes: Mapping[str, Any], seeds: range | None = None) -> list[Trial]:
        """One for each seed and task, always in the same order, so that two such lists are paired."""
        headline = method in ("raw", DEFAULT, "ceiling") and changes in CONDITIONS.values()
        seeds = seeds or (self.seeds if headline else self.few_seeds)
        return [self._sized(Trial(task, seed, method, **changes)) for seed in seeds for task in self.tasks]

    def replays(self, actions: Actions) -> list[Replay]:
        return [Replay(task, seed, actions) for seed in self.seeds for task in self.tasks]

    def push_trials(self, method: str, demos: int, inputs: str = "pose") -> list[PushTrial]:
        return [self._sized(PushTrial(self.pusht, seed, method, demos, inputs)) for seed in self.seeds if self.pusht]

    def act_trials(self, method: str) -> list[ActTrial]:
        return [
            self._sized(ActTrial(self.pusht, seed, method)) for seed in self.seeds[:3] if self.pusht and self.with_act
        ]

    def groups(self) -> list[list[Cell]]:
        by_recording: dict[object, list[Cell]] = defaultdict(list)
        for cell in self._manipulation():
            by_recording[cell.seed, cell.task].append(cell)
        return [*by_recording.values(), *([cell] for cell in self._pushing())]

    def _manipulation(self) -> Iterator[Trial | Replay]:
        for method in self.methods:
            for changes in CONDITIONS.values():
                yield from self.trials(method, changes)
        if self.full:
            for changes in (*CHECKS.values(), *({"demos": count} for count in DEMO_COUNTS)):
                yield from (*self.trials("raw", changes), *self.trials(DEFAULT, changes))
            for actions in Actions:
                yield from self.replays(actions)

    def _pushing(self) -> Iterator[Cell]:
        if self.pusht:
            yield PushReplay(self.pusht)
        for method in ("raw", DEFAULT):
            yield from self.act_trials(method)
            for count in PUSHT_COUNTS:
                yield from self.push_trials(method, count)
        for inputs in RATE_INPUTS:
            yield from self.push_trials("paper", PUSHT_COUNTS[-1], inputs)

    def _sized(self, cell: Any) -> Any:
        return replace(cell, rollouts=10, updates=500) if self.quick else cell
