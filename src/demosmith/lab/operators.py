"""Simulated operators. They differ in speed, drift, hesitate, tremble and vary their paths.

The numbers were fixed before any method was tried on them. `SPEEDS` is set so that the longest of 50
demonstrations is about 2.7 times the shortest, as in real recordings.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from demosmith.arrays import Floats
from demosmith.errors import DemosmithError
from demosmith.lab.tasks import Move
from demosmith.lab.world import GOAL, HAND, LARGEST_STEP, THING, Start, World

NOMINAL_STEP = 0.006  # metres a frame
SPEEDS = np.linspace(0.58, 1.42, 6)
# The deviation of the log speed, and the frames over which it forgets.
DRIFT = 0.15
DRIFT_FRAMES = 20
HESITATIONS_PER_MOVE = 0.3
HESITATION_FRAMES = (6, 24)
OPENING_FRAMES = (0, 12)
TREMOR = 0.0003  # metres, and its correlation from frame to frame
TREMOR_MEMORY = 0.6  # metres, and its correlation from frame to frame
VIA_ERROR = 0.01
AIM_ERROR = 0.002
BOW = 0.06
# The share of a change in speed that the hand makes within a frame.
AGILITY = 0.5
MAX_TRIES = 20


class Pacing(StrEnum):
    """How speed varies. `steady` is the ceiling: the same paths at the nominal speed, with no hesitation."""

    OPERATOR = "operator"
    PHASE = "phase"
    STEADY = "steady"


@dataclass(frozen=True)
class Demonstration:
    """`commands` (N, 4) are a place and a grip; `observations` (N, 14) are what was seen before each."""

    start: Start
    origin: Floats
    observations: Floats
    commands: Floats


def demonstrate(world: World, pacing: Pacing, seed: int, number: int) -> Demonstration:
    """The `number`-th demonstration of a seed. As in a real recording, a failed take is thrown away."""
    for attempt in range(MAX_TRIES):
        key = (seed, 0, number, attempt)
        start = world.draw_start(*key)
        observation = world.restart(start)
        origin = world.command
        operator = Operator(pacing, number, key)
        moves = world.task.script(observation[THING], observation[GOAL])
        observations = []
        commands = []
        for place, grip in operator.perform(origin, moves, lambda: (seen := world.observe())[HAND] - seen[THING]):
            observations.append(observation)
            world.step(place, grip)
            commands.append([*world.command, grip])
            observation = world.observe()
        if world.succeeded():
            return Demonstration(start, origin, np.array(observations), np.array(commands))
    raise DemosmithError(
        f"the simulated operator failed {MAX_TRIES} times in a row.\n"
        "Use the versions of Meta-World and MuJoCo in uv.lock."
    )


class Operator:
    """They take turns: demonstration `number` is by the operator of that number, counted round."""

    def __init__(self, pacing: Pacing, number: int, key: tuple[int, ...]) -> None:
        # Apart, so that every pacing follows the same path.
        self._paths, self._timing, self._tremors = np.random.default_rng(key).spawn(3)
        self._pacing = pacing
        self._speed = SPEEDS[number % len(SPEEDS)]
        self._varies = pacing is not Pacing.STEADY
        self._drift = self._timing.normal(0, DRIFT)
        self._step = 0.0

    def perform(
        self, origin: Floats, moves: Sequence[Move], hold: Callable[[], Floats] = lambda: np.zeros(3)
    ) -> Iterator[tuple[Floats, float]]:
        """Each frame's place and grip. `hold` tells where the hand is from the object, once it has it."""
        tremor = np.zeros(3)
        for place, grip in self._intentions(origin, moves, hold):
            tremor = TREMOR_MEMORY * tremor + self._tremors.normal(0, TREMOR * np.sqrt(1 - TREMOR_MEMORY**2), 3)
            yield place + tremor, grip

    def _intentions(
        self, here: Floats, moves: Sequence[Move], hold: Callable[[], Floats]
    ) -> Iterator[tuple[Floats, float]]:
        yield from [(here, moves[0].grip)] * (self._timing.integers(*OPENING_FRAMES) * self._varies)
        aim = self._paths.normal(0, AIM_ERROR, 3)
        grasp = None
        for move in moves:
            if move.carrying and grasp is None:
                grasp = hold()
            there = (
                move.to + (0 if grasp is None else grasp) + (self._paths.normal(0, VIA_ERROR, 3) if move.via else aim)
            )
            yield from ((place, move.grip) for place in self._travel(here, there, move))
            yield from [(there, move.grip)] * move.wait
            here = there
            self._step = self._step * (move.wait == 0)

    def _travel(self, here: Floats, there: Floats, move: Move) -> Iterator[Floats]:
        length = float(np.linalg.norm(there - here))
        if length < 1e-6:
            return
        bow = self._paths.normal(0, BOW * length * move.pace**2, 3) * [1, 1, 0.3]
        speed = {Pacing.OPERATOR: self._speed, Pacing.PHASE: self._timing.uniform(SPEEDS[0], SPEEDS[-1])}.get(
            self._pacing, 1
        )
        hesitates_at = self._timing.uniform() if self._varies and self._timing.random() < HESITATIONS_PER_MOVE else 2
        share = 0.0
        waiting = 0
        while share < 1:
            if share >= hesitates_at:
                waiting = int(self._timing.integers(*HESITATION_FRAMES))
                hesitates_at = 2
            memory = 1 - 1 / DRIFT_FRAMES
            self._drift = memory * self._drift + self._timing.normal(0, DRIFT * np.sqrt(1 - memory**2))
            wanted = 0 if waiting else NOMINAL_STEP * move.pace * speed * np.exp(self._drift * self._varies)
            self._step += AGILITY * (min(wanted, 0.9 * LARGEST_STEP) - self._step)
            share = min(share + self._step / length, 1)
            waiting = max(waiting - 1, 0)
            yield here + share * (there - here) + bow * np.sin(np.pi * share)
