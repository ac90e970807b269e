"""Experiments on the human Push-T demonstrations, scored by how much of the target the block covers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from gym_pusht.envs import PushTEnv

import demosmith
from demosmith.arrays import Floats
from demosmith.corpus import open_corpus
from demosmith.lab.datasets import EXECUTED, METHODS, debiased_chunks, recorded_chunks
from demosmith.lab.policies import Examples, Head, Policy, Size

TIME_LIMIT = 300  # steps, as in gym-pusht
WIDTH = 256
_STARTS_FROM = (50, 50, 100, 100, -np.pi)
_STARTS_TO = (450, 450, 400, 400, np.pi)


class Table:
    """An observation is the pusher's place, and the block's place and angle."""

    def __init__(self) -> None:
        self._env = PushTEnv(obs_type="state")

    def restart(self, start: Floats) -> Floats:
        """Turning the block moves it, so its angle is set first. gym-pusht's own reset does the opposite."""
        env = self._env
        env._setup()
        env.agent.position = tuple(start[:2])
        env.block.angle = start[4]
        env.block.position = tuple(start[2:4])
        return self.observe()

    def push(self, targets: Floats) -> None:
        """As gym-pusht's `step` for each target, without working out the coverage every time."""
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


@cache
def _table() -> Table:
    return Table()


def best_coverages(chunk_for: Callable[[Floats], Floats], seed: int, rollouts: int) -> list[float]:
    """The best coverage of each rollout. No human demonstration meets the simulator's own test of success."""
    table = _table()
    scores = []
    for start in np.random.default_rng([seed, 1]).uniform(_STARTS_FROM, _STARTS_TO, (rollouts, 5)):
        seen = table.restart(start)
        coverages = []
        for _ in range(TIME_LIMIT // EXECUTED):
            table.push(chunk_for(seen)[:EXECUTED])
            seen = table.observe()
            coverages.append(table.coverage())
        scores.append(max(coverages))
    return scores


def chosen_episodes(dataset: Path, seed: int, count: int) -> list[int]:
    return sorted(np.random.default_rng([seed, 0]).permutation(list(open_corpus(dataset).lengths))[:count].tolist())


@dataclass(frozen=True)
class PushTrial:
    """`inputs` are those of the rate model."""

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
            chunks = recorded_chunks(self.dataset, episodes)
        else:
            options = {"episodes": episodes, "seed": self.seed, "inputs": self.inputs, "encoder": "siglip"}
            with TemporaryDirectory() as scratch:
                chunks = debiased_chunks(self.dataset, Path(scratch), {**METHODS[self.method], **options})
        examples = Examples(
            _inputs(chunks.observations), chunks.actions - chunks.observations[:, None, :2], chunks.is_pad
        )
        policy = Policy(examples, Head.FLOW, Size(self.updates, WIDTH), self.seed)
        return {
            "coverages": best_coverages(lambda seen: policy.chunk(_inputs(seen)) + seen[:2], self.seed, self.rollouts),
            "r2": chunks.r2,
        }


@dataclass(frozen=True)
class PushReplay:
    """The final coverage of each episode, played open loop as recorded and as exported with the default plan."""

    dataset: Path

    def run(self) -> dict[str, Any]:
        def coverages(dataset: Path) -> list[float]:
            corpus = open_corpus(dataset)
            table = _table()
            found = []
            for episode in map(corpus.episode, corpus.lengths):
                table.restart(episode.states[0])
                table.push(episode.actions)
                found.append(table.coverage())
            return found

        with TemporaryDirectory() as scratch:
            plan = demosmith.debias(self.dataset, Path(scratch, "plan"), encoder="none").plan
            retimed = demosmith.export(self.dataset, Path(scratch, "export"), plan=plan, cameras=[]).out
            return {"recorded": coverages(self.dataset), "retimed": coverages(retimed)}


def _inputs(seen: Floats) -> Floats:
    """With the pusher's place as the block sees it."""
    cos = np.cos(seen[..., 4])
    sin = np.sin(seen[..., 4])
    x, y = np.moveaxis(seen[..., :2] - seen[..., 2:4], -1, 0)
    return np.concatenate(
        [seen[..., :4], np.stack([cos, sin, x, y, cos * x + sin * y, cos * y - sin * x], axis=-1)], axis=-1
    )
