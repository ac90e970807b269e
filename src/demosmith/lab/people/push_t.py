"""Push-T as a world. Its operators dragged the pusher with a mouse."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.people.world import World
from demosmith.lab.pusht import START_HIGH, START_LOW, PushTSim, policy_inputs


class PushTWorld(World):
    """The score is the share of the target that the block covers. No demonstration reaches gym-pusht's 95%."""

    axes = 2
    pass_mark = 0.8
    scored_every = 4

    def __init__(self) -> None:
        self._sim = PushTSim()

    def restore(self, fields: Mapping[str, Any], observation: Floats) -> None:
        self._sim.reset(observation)

    def start_afresh(self, fields: Mapping[str, Any], rng: np.random.Generator) -> None:
        self._sim.reset(rng.uniform(START_LOW, START_HIGH))

    def step(self, action: Floats) -> None:
        self._sim.push(action[None])

    def observe(self) -> Floats:
        return self._sim.observe()

    def score(self) -> float:
        return self._sim.coverage()

    def inputs(self, observations: Floats) -> Floats:
        return policy_inputs(observations)
