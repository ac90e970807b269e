"""The Meta-World experiments: record, debias, train, and roll out from unseen initial states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.compat import StrEnum
from demosmith.corpus import Episode
from demosmith.lab import datasets
from demosmith.lab.datasets import EXECUTED, RAW, Samples
from demosmith.lab.metaworld_sim import (
    FILLED,
    GOAL,
    GRIPPER,
    HAND,
    OBJECT,
    SCENE_NAMES,
    STATE_NAMES,
    VELOCITY,
    MetaWorldDemo,
    demonstrate,
    simulator_for,
)
from demosmith.lab.operators import MAX_DELTA, Pacing
from demosmith.lab.policies import MlpPolicy, Objective

# Time limits, as multiples of the mean demonstration as it was recorded.
TIGHT_LIMIT = 1.5
LOOSE_LIMIT = 3.0
SUCCESS_CHECK_STEPS = 4


class ActionSpace(StrEnum):
    DELTA = "delta"
    ABSOLUTE = "absolute"


@dataclass(frozen=True)
class MetaWorldTrial:
    """Train one policy and roll it out. `method` is `ceiling`, or one of those in `datasets`."""

    task: str
    seed: int
    method: str
    pacing: Pacing = Pacing.OPERATOR
    sees_velocity: bool = False
    demos: int = 12
    objective: Objective = Objective.FLOW
    actions: ActionSpace = ActionSpace.DELTA
    rollouts: int = 25
    updates: int = 2000

    def run(self) -> dict[str, Any]:
        """Returns the step at which each rollout succeeded (or None), and the path of the first rollout."""
        samples = _samples(self.task, self.pacing, self.seed, self.demos, self.actions, self.method)
        targets = samples.actions - self._offsets(samples.observations)[:, None]
        samples = replace(samples, observations=self._inputs(samples.observations), actions=targets)
        policy = MlpPolicy(samples, self.seed, self.objective).fit(samples, self.updates)
        mean_demo = np.mean([len(demo.commands) for demo in _demos(self.task, self.pacing, self.seed, self.demos)])
        limit = round(LOOSE_LIMIT * mean_demo)
        steps, paths = zip(*(self._roll_out(policy, number, limit) for number in range(self.rollouts)), strict=True)
        return {"mean_demo": float(mean_demo), "steps": list(steps), "path": np.round(paths[0], 3).tolist()}

    def _inputs(self, observations: Floats) -> Floats:
        hand = observations[:, HAND]
        obj = observations[:, OBJECT]
        parts = [hand, obj - hand, observations[:, GOAL] - obj, observations[:, [GRIPPER, FILLED]]]
        return np.hstack([*parts, observations[:, VELOCITY]] if self.sees_velocity else parts)

    def _offsets(self, observations: Floats) -> Floats:
        """What to subtract from an action: absolute positions are learnt relative to the hand."""
        return np.pad(observations[:, HAND], [(0, 0), (0, 1)]) * (self.actions is ActionSpace.ABSOLUTE)

    def _roll_out(self, policy: MlpPolicy, number: int, limit: int) -> tuple[int | None, list[Floats]]:
        sim = simulator_for(self.task)
        observation = sim.reset(sim.draw_start(self.seed, 1, number))
        path = []
        for step in range(0, limit, SUCCESS_CHECK_STEPS):
            if step % EXECUTED == 0:
                chunk = policy.predict(self._inputs(observation[None]))[0] + self._offsets(observation[None])
            execute(self.task, chunk[step % EXECUTED :][:SUCCESS_CHECK_STEPS], self.actions)
            observation = sim.observe()
            path.append(np.concatenate([observation[HAND], observation[OBJECT], observation[GOAL]]))
            if sim.succeeded():
                return step + SUCCESS_CHECK_STEPS, path
        return None, path


@dataclass(frozen=True)
class MetaWorldReplay:
    """Whether each episode succeeds when it is played open loop, as recorded and as retimed."""

    task: str
    seed: int
    actions: ActionSpace
    demos: int = 12

    def run(self) -> dict[str, Any]:
        sim = simulator_for(self.task)
        demos = _demos(self.task, Pacing.OPERATOR, self.seed, self.demos)

        def succeeds(index: int, episode: Episode) -> bool:
            sim.reset(demos[index].start)
            execute(self.task, episode.actions, self.actions)
            return sim.succeeded()

        with TemporaryDirectory() as scratch:
            return datasets.replay_outcomes(record(Path(scratch, "recorded"), self.task, demos, self.actions), succeeds)


def record(root: Path, task: str, demos: Sequence[MetaWorldDemo], space: ActionSpace) -> Path:
    """The dataset does not say who the operator was, or how fast."""
    episodes = []
    for demo in demos:
        actions = demo.commands.copy()
        if space is ActionSpace.DELTA:
            actions[:, :3] = np.diff(actions[:, :3], axis=0, prepend=demo.origin[None]) / MAX_DELTA
        episodes.append((task, actions, demo.observations))
    return datasets.write_dataset(root, STATE_NAMES, SCENE_NAMES, episodes)


def execute(task: str, actions: Floats, space: ActionSpace) -> None:
    sim = simulator_for(task)
    for action in actions:
        position = action[:3] if space is ActionSpace.ABSOLUTE else sim.command + MAX_DELTA * action[:3]
        sim.step(position, min(max(action[3], -1), 1))


@lru_cache(8)
def _demos(task: str, pacing: Pacing, seed: int, count: int) -> list[MetaWorldDemo]:
    return [demonstrate(simulator_for(task), pacing, seed, number) for number in range(count)]


@lru_cache(16)
def _samples(task: str, pacing: Pacing, seed: int, count: int, space: ActionSpace, method: str) -> Samples:
    demos = _demos(task, Pacing.STEADY if method == "ceiling" else pacing, seed, count)
    with TemporaryDirectory() as scratch:
        dataset = record(Path(scratch, "recorded"), task, demos, space)
        return datasets.samples_by(RAW if method == "ceiling" else method, dataset, seed)
