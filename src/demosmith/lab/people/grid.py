"""Which experiments the study on people runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from demosmith.lab.cells import Cell
from demosmith.lab.datasets import DEFAULT, FASTER, FILTER, RAW, RELEASED
from demosmith.lab.manipulation import ActionSpace, MetaWorldTrial
from demosmith.lab.operators import FPS, Pacing
from demosmith.lab.people.experiments import NUDGED, THINNED, UNWATCHED, PeopleReplay, PeopleTrial, SquareReplay
from demosmith.lab.people.recordings import KEYBOARD, PUSH_T, SQUARE, VR, Recording, recordings_of
from demosmith.lab.policies import Objective
from demosmith.lab.released import released_source
from demosmith.lab.tasks import HELD_OUT

SIMULATED = "simulated keys"
# Seeds take turns at these.
OBJECTIVES = (Objective.FLOW, Objective.REGRESSION)
QUICK_SEEDS = 2
QUICK_ROLLOUTS = 2
QUICK_UPDATES = 200
QUICK_EPISODES = 4


@dataclass(frozen=True)
class Setting:
    """Each method's trials on one kind of demonstration, in the same order of seeds."""

    name: str
    fps: float
    trials: Mapping[str, Sequence[Cell]]


@dataclass(frozen=True)
class PeopleGrid:
    """`robosuite` is the Python that replays Square."""

    datasets: Mapping[str, Path]
    first_seed: int
    quick: bool = False
    robosuite: Path | None = None

    @cached_property
    def methods(self) -> list[str]:
        if self.quick:
            return [RAW, FILTER, DEFAULT]
        return [RAW, FILTER, "paper", *([RELEASED] if released_source() else []), DEFAULT, FASTER]

    @cached_property
    def settings(self) -> list[Setting]:
        found = [
            Setting(one.name, one.corpus.fps, {method: self._trials(one, method) for method in self._methods_of(one)})
            for one in recordings_of(self.datasets)
        ]
        return [*found, Setting(SIMULATED, FPS, {method: self._simulated(method) for method in self.methods})]

    @cached_property
    def replays(self) -> dict[str, dict[str, Cell]]:
        """Recording → method → its replay."""
        episodes = QUICK_EPISODES if self.quick else None
        found: dict[str, dict[str, Cell]] = {}
        for one in recordings_of(self.datasets):
            # Push-T's unit is a pixel, and the tremor is a nudge in itself.
            methods = self.methods if one.tremor or one.dataset.name == PUSH_T else [NUDGED, *self.methods]
            found[one.name] = {method: PeopleReplay(one, method, episodes) for method in methods}
        if SQUARE in self.datasets and self.robosuite:
            replay = SquareReplay(self.datasets[SQUARE], self.robosuite, RAW, episodes)
            found["Square"] = {method: replace(replay, method=method) for method in (NUDGED, *self.methods)}
        return found

    @property
    def notes(self) -> list[str]:
        """What was left out, and why."""
        notes = [f"{name} was not found." for name in (KEYBOARD, VR, PUSH_T, SQUARE) if name not in self.datasets]
        if not self.datasets:
            notes = ["No folder of recordings was given, so all operators are simulated."]
        if SQUARE in self.datasets and not self.robosuite:
            notes.append("Square was not replayed. That takes --robosuite.")
        if not released_source():
            notes.append("Version 0.1.0 was not compared. That takes a clone with its history.")
        return notes

    def groups(self) -> list[list[Cell]]:
        """Every cell. The trials of one seed form a group, since they share demonstrations."""
        trials = [list(seed) for setting in self.settings for seed in zip(*setting.trials.values(), strict=True)]
        return [*trials, *([replay] for replays in self.replays.values() for replay in replays.values())]

    def _methods_of(self, recording: Recording) -> list[str]:
        return [*self.methods, *([] if recording.tremor else [UNWATCHED, THINNED])]

    def _trials(self, recording: Recording, method: str) -> list[Cell]:
        size = {"updates": QUICK_UPDATES} if self.quick else {}
        if self.quick:
            recording = replace(recording, demos=min(recording.demos, 6), rollouts=QUICK_ROLLOUTS, seeds=QUICK_SEEDS)
        return [
            PeopleTrial(recording, self.first_seed + number, method, OBJECTIVES[number % 2], **size)
            for number in range(recording.seeds)
        ]

    def _simulated(self, method: str) -> list[Cell]:
        """Each task with each policy."""
        pairs = [(task, objective) for task in HELD_OUT for objective in OBJECTIVES]
        trials = [
            MetaWorldTrial(task, seed, method, Pacing.KEYS, objective=objective, actions=ActionSpace.ABSOLUTE)
            for seed, (task, objective) in enumerate(pairs, self.first_seed)
        ]
        if self.quick:
            return [replace(trial, rollouts=QUICK_ROLLOUTS, updates=QUICK_UPDATES) for trial in trials[:QUICK_SEEDS]]
        return list(trials)
