"""One Meta-World experiment: record, debias, train, and roll out from unseen starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import demosmith
from demosmith.arrays import Floats
from demosmith.corpus import open_corpus
from demosmith.lab.datasets import EXECUTED, METHODS, Chunks, debiased_chunks, recorded_chunks, write_dataset
from demosmith.lab.operators import Demonstration, Pacing, demonstrate
from demosmith.lab.policies import Examples, Head, Policy, Size
from demosmith.lab.world import (
    FILLED,
    FPS,
    GOAL,
    GRIPPER,
    HAND,
    LARGEST_STEP,
    SCENE_NAMES,
    STATE_NAMES,
    THING,
    VELOCITY,
    Start,
    World,
    world_of,
)

# Time limits, as multiples of the mean demonstration as it was recorded.
TIGHT_LIMIT = 1.5
LOOSE_LIMIT = 3.0
JUDGED_EVERY = 4


class Actions(StrEnum):
    DELTA = "delta"
    ABSOLUTE = "absolute"


@dataclass(frozen=True)
class Trial:
    """`method` is `raw`, `ceiling` or one of `METHODS`."""

    task: str
    seed: int
    method: str
    pacing: Pacing = Pacing.OPERATOR
    sees_velocity: bool = False
    demos: int = 12
    head: Head = Head.FLOW
    actions: Actions = Actions.DELTA
    rollouts: int = 25
    updates: int = Size.updates

    def run(self) -> dict[str, Any]:
        """Per rollout, the step at which it succeeded, if it did; and the path of the first one."""
        world = world_of(self.task)
        chunks = _chunks(self.task, self.pacing, self.seed, self.demos, self.actions, self.method)
        mean_demo = np.mean([len(demo.commands) for demo in _demos(self.task, self.pacing, self.seed, self.demos)])
        targets = chunks.actions - self._anchors(chunks.observations)[:, None]
        policy = Policy(
            Examples(self._inputs(chunks.observations), targets, chunks.is_pad),
            self.head,
            Size(self.updates),
            self.seed,
        )
        rollouts = [
            self._roll_out(world, world.draw_start(self.seed, 1, n), policy, round(LOOSE_LIMIT * mean_demo))
            for n in range(self.rollouts)
        ]
        return {
            "mean_demo": float(mean_demo),
            "steps": [steps for steps, _ in rollouts],
            "path": np.round(rollouts[0][1], 3).tolist(),
        }

    def _inputs(self, seen: Floats) -> Floats:
        hand = seen[..., HAND]
        thing = seen[..., THING]
        parts = [hand, thing - hand, seen[..., GOAL] - thing, seen[..., [GRIPPER, FILLED]]]
        return np.concatenate([*parts, seen[..., VELOCITY]] if self.sees_velocity else parts, axis=-1)

    def _anchors(self, seen: Floats) -> Floats:
        """Absolute targets are learnt relative to the hand."""
        return np.concatenate([seen[..., HAND], 0 * seen[..., :1]], axis=-1) * (self.actions is Actions.ABSOLUTE)

    def _roll_out(self, world: World, start: Start, policy: Policy, limit: int) -> tuple[int | None, list[Floats]]:
        seen = world.restart(start)
        path = []
        for step in range(0, limit, JUDGED_EVERY):
            if step % EXECUTED == 0:
                chunk = policy.chunk(self._inputs(seen)) + self._anchors(seen)
            _execute(world, chunk[step % EXECUTED :][:JUDGED_EVERY], self.actions)
            seen = world.observe()
            path.append(np.concatenate([seen[HAND], seen[THING], seen[GOAL]]))
            if world.succeeded():
                return step + JUDGED_EVERY, path
        return None, path


@dataclass(frozen=True)
class Replay:
    """Play each episode open loop from its own start, as recorded and as exported with the default plan."""

    task: str
    seed: int
    actions: Actions
    demos: int = 12

    def run(self) -> dict[str, Any]:
        world = world_of(self.task)
        demos = _demos(self.task, Pacing.OPERATOR, self.seed, self.demos)

        def successes(dataset: Path) -> list[bool]:
            corpus = open_corpus(dataset)
            outcomes = []
            for index, demo in enumerate(demos):
                world.restart(demo.start)
                _execute(world, corpus.episode(index).actions, self.actions)
                outcomes.append(world.succeeded())
            return outcomes

        with TemporaryDirectory() as scratch:
            recorded = record(Path(scratch, "recorded"), self.task, demos, self.actions)
            plan = demosmith.debias(recorded, Path(scratch, "plan")).plan
            return {
                "recorded": successes(recorded),
                "retimed": successes(demosmith.export(recorded, Path(scratch, "export"), plan=plan).out),
            }


def record(root: Path, task: str, demos: Sequence[Demonstration], actions: Actions) -> Path:
    """The dataset says nothing of who the operator was, or how fast."""
    episodes = []
    for demo in demos:
        values = demo.commands.copy()
        if actions is Actions.DELTA:
            values[:, :3] = np.diff(values[:, :3], axis=0, prepend=demo.origin[None]) / LARGEST_STEP
        episodes.append([values, *np.split(demo.observations, [len(STATE_NAMES)], axis=1)])
    names: Mapping[str, Sequence[str]] = {
        "action": ("x", "y", "z", "gripper"),
        "observation.state": STATE_NAMES,
        "observation.environment_state": SCENE_NAMES,
    }
    return write_dataset(root, FPS, task, names, episodes)


def _execute(world: World, actions: Floats, kind: Actions) -> None:
    for action in actions:
        world.step(
            action[:3] if kind is Actions.ABSOLUTE else world.command + LARGEST_STEP * action[:3],
            min(max(action[3], -1), 1),
        )


@lru_cache(8)
def _demos(task: str, pacing: Pacing, seed: int, count: int) -> list[Demonstration]:
    return [demonstrate(world_of(task), pacing, seed, number) for number in range(count)]


@lru_cache(16)
def _chunks(task: str, pacing: Pacing, seed: int, count: int, actions: Actions, method: str) -> Chunks:
    demos = _demos(task, Pacing.STEADY if method == "ceiling" else pacing, seed, count)
    with TemporaryDirectory() as scratch:
        dataset = record(Path(scratch, "recorded"), task, demos, actions)
        return (
            recorded_chunks(dataset)
            if method in ("raw", "ceiling")
            else debiased_chunks(dataset, Path(scratch), {**METHODS[method], "seed": seed})
        )
