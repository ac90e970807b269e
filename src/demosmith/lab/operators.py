"""Simulated operators. They differ in speed, drift, hesitate, tremble and vary their paths.

The numbers were fixed before any method was tried on them. `SPEEDS` is set so that the longest of 50
demonstrations is about 2.7 times the shortest, as in real recordings.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from demosmith.arrays import Floats
from demosmith.compat import StrEnum
from demosmith.lab.tasks import Waypoint

# A Meta-World step is 12.5 ms of physics, but its arm takes as many steps to respond as a real one does at 20 fps.
FPS = 20
MAX_DELTA = 0.01  # metres a frame, along each axis
NOMINAL_DELTA = 0.006  # metres a frame
SPEEDS = np.linspace(0.58, 1.42, 6)
# The log speed and the tremor (in metres) are AR(1) processes.
DRIFT_STD = 0.15
DRIFT_CORRELATION = 1 - 1 / 20
TREMOR_STD = 0.0003
TREMOR_CORRELATION = 0.6
HESITATIONS_PER_MOVE = 0.3
HESITATION_FRAMES = (6, 24)
INITIAL_WAIT_FRAMES = (0, 12)
VIA_ERROR = 0.01
AIM_ERROR = 0.002
BEND = 0.06  # a path's deviation from the straight line, as a share of its length
SPEED_GAIN = 0.5  # the share of a change in speed that the hand makes within a frame
# At a keyboard, one key is pressed at a time, a few times in a row. As with people, over half of the frames have none.
KEY_STEP = 0.005  # metres
MOST_TAPS = 6
REPEAT_CHANCE = 0.75  # of a tap in the next frame, for an operator of average speed
CHANGE_OF_KEY_FRAMES = (1, 7)


class Pacing(StrEnum):
    """How speed varies. `steady` is the ceiling: the same paths at the nominal speed, with no hesitation.

    With `keys`, the operator taps keys, each of which moves the target one step along one axis.
    """

    OPERATOR = "operator"
    PHASE = "phase"
    STEADY = "steady"
    KEYS = "keys"


class Operator:
    """The operator who records demonstration `number`. The six operators take turns."""

    def __init__(self, pacing: Pacing, number: int, seed: tuple[int, ...]) -> None:
        # The generators are separate, so that every pacing follows the same path.
        self._path_rng, self._timing_rng, self._tremor_rng = np.random.default_rng(seed).spawn(3)
        self._pacing = pacing
        self._varies = pacing is not Pacing.STEADY
        self._speed = SPEEDS[number % len(SPEEDS)] if self._varies else 1
        self._drift = self._timing_rng.normal(0, DRIFT_STD)
        self._delta = 0.0

    def perform(
        self, origin: Floats, waypoints: Sequence[Waypoint], grasp_offset: Callable[[], Floats] = lambda: np.zeros(3)
    ) -> Iterator[tuple[Floats, float]]:
        """Yields each frame's position and grip. `grasp_offset` measures hand − object, once the object is held."""
        tremor = np.zeros(3)
        for position, grip in self._intended_path(origin, waypoints, grasp_offset):
            noise = self._tremor_rng.normal(0, TREMOR_STD * np.sqrt(1 - TREMOR_CORRELATION**2), 3)
            tremor = TREMOR_CORRELATION * tremor + noise
            yield position + tremor * (self._pacing is not Pacing.KEYS), grip

    def _intended_path(
        self, start: Floats, waypoints: Sequence[Waypoint], grasp_offset: Callable[[], Floats]
    ) -> Iterator[tuple[Floats, float]]:
        yield from [(start, waypoints[0].grip)] * (self._timing_rng.integers(*INITIAL_WAIT_FRAMES) * self._varies)
        aim_error = self._path_rng.normal(0, AIM_ERROR, 3)
        offset = None
        for waypoint in waypoints:
            if waypoint.carrying and offset is None:
                offset = grasp_offset()
            error = self._path_rng.normal(0, VIA_ERROR, 3) if waypoint.via else aim_error
            end = waypoint.position + (0 if offset is None else offset) + error
            if self._pacing is Pacing.KEYS:
                end = start + KEY_STEP * np.rint((end - start) / KEY_STEP)
            moves = self._tap(start, end) if self._pacing is Pacing.KEYS else self._move(start, end, waypoint.pace)
            yield from ((position, waypoint.grip) for position in moves)
            yield from [(end, waypoint.grip)] * waypoint.wait
            start = end
            self._delta = 0.0 if waypoint.wait else self._delta

    def _tap(self, start: Floats, end: Floats) -> Iterator[Floats]:
        """Always along the axis that has the farthest to go."""
        rng = self._timing_rng
        left = np.rint((end - start) / KEY_STEP)
        while left.any():
            axis = np.abs(left).argmax()
            for _ in range(min(int(abs(left[axis])), int(rng.integers(1, MOST_TAPS + 1)))):
                left[axis] -= np.sign(left[axis])
                yield from [end - KEY_STEP * left] * rng.geometric(min(REPEAT_CHANCE * self._speed, 1))
            yield from [end - KEY_STEP * left] * rng.integers(*CHANGE_OF_KEY_FRAMES)

    def _move(self, start: Floats, end: Floats, pace: float) -> Iterator[Floats]:
        length = float(np.linalg.norm(end - start))
        if length < 1e-6:
            return
        rng = self._timing_rng
        bend = self._path_rng.normal(0, BEND * length * pace**2, 3) * [1, 1, 0.3]
        phase_speed = rng.uniform(SPEEDS[0], SPEEDS[-1])
        speed = phase_speed if self._pacing is Pacing.PHASE else self._speed
        hesitates_at = rng.uniform() if self._varies and rng.random() < HESITATIONS_PER_MOVE else np.inf
        progress = 0.0
        waiting = 0
        while progress < 1:
            if progress >= hesitates_at:
                waiting = int(rng.integers(*HESITATION_FRAMES))
                hesitates_at = np.inf
            self._drift = DRIFT_CORRELATION * self._drift + rng.normal(0, DRIFT_STD * np.sqrt(1 - DRIFT_CORRELATION**2))
            wanted = 0 if waiting else NOMINAL_DELTA * pace * speed * np.exp(self._drift * self._varies)
            self._delta += SPEED_GAIN * (min(wanted, 0.9 * MAX_DELTA) - self._delta)
            progress = min(progress + self._delta / length, 1)
            waiting = max(waiting - 1, 0)
            yield start + progress * (end - start) + bend * np.sin(np.pi * progress)
