"""Experiments on the human Push-T demonstrations, scored by how much of the target the block covers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from gym_pusht.envs import PushTEnv

from demosmith.arrays import Floats
from demosmith.corpus import Episode, open_corpus
from demosmith.lab.datasets import EXECUTED, METHODS, debiased_samples, recorded_samples, replay_outcomes
from demosmith.lab.policies import MlpPolicy

TIME_LIMIT = 300  # steps, as in gym-pusht
WIDTH = 256
START_LOW = (50, 50, 100, 100, -np.pi)
START_HIGH = (450, 450, 400, 400, np.pi)


class PushTSim:
    """An observation is the pusher's position, and the block's position and angle."""

    def __init__(self) -> None:
        self._env = PushTEnv(obs_type="state")

    def reset(self, start: Floats) -> None:
        """Turning the block moves it, so its angle is set first. gym-pusht's own reset does the opposite."""
        env = self._env
        env._setup()
        env.agent.position = tuple(start[:2])
        env.block.angle = start[4]
        env.block.position = tuple(start[2:4])

    def push(self, targets: Floats) -> None:
        """Step to each target as gym-pusht does, but without computing the coverage every time."""
        env = self._env
        pusher = self._env.agent
        for x, y in np.clip(targets, 0, 512).tolist():
            for _ in range(round(1 / (env.dt * env.control_hz))):
                pusher.velocity += (env.k_p * ((x, y) - pusher.position) - env.k_v * pusher.velocity) * env.dt
                env.space.step(env.dt)

    def observe(self) -> Floats:
        return np.array(self._env.get_obs())

    def coverage(self) -> float:
        return float(self._env._get_coverage())


_shared_sim = cache(PushTSim)


def best_coverages(policy: Callable[[Floats], Floats], seed: int, rollouts: int) -> list[float]:
    """Each rollout's best coverage. Success is no measure here: no human demonstration meets gym-pusht's test."""
    sim = _shared_sim()
    scores = []
    for start in np.random.default_rng([seed, 1]).uniform(START_LOW, START_HIGH, (rollouts, 5)):
        sim.reset(start)
        coverages = []
        for _ in range(TIME_LIMIT // EXECUTED):
            sim.push(policy(sim.observe()[None])[0, :EXECUTED])
            coverages.append(sim.coverage())
        scores.append(max(coverages))
    return scores


def chosen_episodes(dataset: Path, seed: int, count: int) -> list[int]:
    return sorted(np.random.default_rng([seed, 0]).permutation(list(open_corpus(dataset).lengths))[:count].tolist())


@dataclass(frozen=True)
class PushTrial:
    """Train one policy and roll it out. `inputs` are the rate model's."""

    dataset: Path
    seed: int
    method: str
    demos: int
    inputs: str = "pose"
    rollouts: int = 40
    updates: int = 5000

    def run(self) -> dict[str, Any]:
        episodes = chosen_episodes(self.dataset, self.seed, self.demos)
        if self.method == "raw":
            samples = recorded_samples(self.dataset, episodes)
        else:
            options = {"episodes": episodes, "seed": self.seed, "inputs": self.inputs, **METHODS[self.method]}
            samples = debiased_samples(self.dataset, "siglip", **options)
        relative_actions = samples.actions - samples.observations[:, None, :2]
        samples = replace(samples, observations=policy_inputs(samples.observations), actions=relative_actions)
        policy = MlpPolicy(samples, self.seed, width=WIDTH).fit(samples, self.updates)
        coverages = best_coverages(
            lambda state: policy.predict(policy_inputs(state)) + state[:, :2], self.seed, self.rollouts
        )
        return {"coverages": coverages, "r2": samples.r2}


@dataclass(frozen=True)
class PushReplay:
    """The final coverage of each episode, played open loop as recorded and as exported with the default plan."""

    dataset: Path

    def run(self) -> dict[str, Any]:
        sim = _shared_sim()

        def final_coverage(_: int, episode: Episode) -> float:
            sim.reset(episode.states[0])
            sim.push(episode.actions)
            return sim.coverage()

        return replay_outcomes(self.dataset, final_coverage)


def policy_inputs(observations: Floats) -> Floats:
    """Add the pusher's offset from the block, in the world's frame and in the block's."""
    cos = np.cos(observations[:, 4])
    sin = np.sin(observations[:, 4])
    x, y = (observations[:, :2] - observations[:, 2:4]).T
    return np.column_stack([observations[:, :4], cos, sin, x, y, cos * x + sin * y, cos * y - sin * x])
