"""Which experiments each size of the study runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from demosmith.arrays import group_by
from demosmith.lab.act import ActTrial
from demosmith.lab.cells import Cell
from demosmith.lab.datasets import DEFAULT, FASTER, METHODS, RELEASED
from demosmith.lab.manipulation import ActionSpace, MetaWorldReplay, MetaWorldTrial
from demosmith.lab.operators import Pacing
from demosmith.lab.policies import Objective
from demosmith.lab.pusht import PushReplay, PushTrial
from demosmith.lab.released import released_source

SEEDS = 4
COMMON_SEEDS = 2
CONDITIONS: Mapping[str, Mapping[str, Any]] = {
    "speed per operator": {},
    "speed per phase": {"pacing": Pacing.PHASE},
    "policy sees velocity": {"sees_velocity": True},
}
# Variants of the first condition in which debiasing might do harm.
CHECKS: Mapping[str, Mapping[str, Any]] = {
    "L1 regression policy": {"objective": Objective.REGRESSION},
    "L1 regression policy with velocity": {"objective": Objective.REGRESSION, "sees_velocity": True},
    "absolute actions": {"actions": ActionSpace.ABSOLUTE},
    "no speed variation": {"pacing": Pacing.STEADY},
}
DEMO_COUNTS = (6, 12, 24, 48, 96)
PUSHT_COUNTS = (25, 50, 100, 206)
RATE_INPUTS = ("images", "pose", "both")


@dataclass(frozen=True)
class ExperimentGrid:
    """The headline comparison runs on all `seeds`, and the rest of the full grid on the first two."""

    tasks: Sequence[str]
    seeds: Sequence[int]
    full: bool = False
    quick: bool = False
    pusht: Path | None = None
    with_act: bool = False

    @property
    def methods(self) -> list[str]:
        others = [*(method for method in METHODS if method != FASTER), *([RELEASED] if released_source() else [])]
        return ["raw", *others, "ceiling"] if self.full else ["raw", DEFAULT]

    def trials(self, method: str, changes: Mapping[str, Any]) -> list[MetaWorldTrial]:
        """One trial for each seed and task, always in the same order, so that two such lists are paired."""
        is_headline = method in ("raw", DEFAULT, RELEASED, "ceiling") and changes in CONDITIONS.values()
        seeds = self.seeds if is_headline else self.seeds[:COMMON_SEEDS]
        return [MetaWorldTrial(task, seed, method, **changes, **self._size) for seed in seeds for task in self.tasks]

    def replays(self, actions: ActionSpace) -> list[MetaWorldReplay]:
        return [MetaWorldReplay(task, seed, actions) for seed in self.seeds for task in self.tasks]

    def pusht_pairs(self) -> Iterator[tuple[str, str, Sequence[Cell], Sequence[Cell]]]:
        """Yields each Push-T comparison: its name, its method, that method's trials, and the raw trials."""
        if not (dataset := self.pusht):
            return

        def trials(method: str, demos: int, inputs: str = "pose") -> list[PushTrial]:
            return [PushTrial(dataset, seed, method, demos, inputs, **self._size) for seed in self.seeds]

        def act_trials(method: str) -> list[ActTrial]:
            return [ActTrial(dataset, seed, method, **self._size) for seed in self.seeds[:3]]

        for count in PUSHT_COUNTS:
            yield f"{count} demos", DEFAULT, trials(DEFAULT, count), trials("raw", count)
        most = PUSHT_COUNTS[-1]
        for inputs in RATE_INPUTS:
            yield f"{most} demos, rate model on {inputs}", "paper", trials("paper", most, inputs), trials("raw", most)
        if self.with_act:
            yield "lerobot's ACT, 100 demos", DEFAULT, act_trials(DEFAULT), act_trials("raw")

    def groups(self) -> list[list[Cell]]:
        """Every cell. Those that share a seed and a Meta-World task form one group."""
        by_recording = group_by(self._metaworld_cells(), lambda cell: (cell.seed, cell.task))
        pusht_cells: list[Cell] = [PushReplay(self.pusht)] if self.pusht else []
        for _, _, debiased, raw in self.pusht_pairs():
            pusht_cells += [*debiased, *raw]
        return [*map(list[Cell], by_recording.values()), *([cell] for cell in dict.fromkeys(pusht_cells))]

    def _metaworld_cells(self) -> Iterator[MetaWorldTrial | MetaWorldReplay]:
        for method in self.methods:
            for changes in CONDITIONS.values():
                yield from self.trials(method, changes)
        if self.full:
            for changes in (*CHECKS.values(), *({"demos": count} for count in DEMO_COUNTS)):
                yield from self.trials("raw", changes) + self.trials(DEFAULT, changes)
            for actions in ActionSpace:
                yield from self.replays(actions)

    @property
    def _size(self) -> dict[str, Any]:
        return {"rollouts": 10, "updates": 500} if self.quick else {}
