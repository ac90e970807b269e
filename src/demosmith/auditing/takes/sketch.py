"""The little that is kept of a take, to compare it with the others."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from demosmith.arrays import Floats, Ints, dots, middle_of, norms
from demosmith.auditing.takes.body import SETTLING_SECONDS, Body
from demosmith.corpus import Episode
from demosmith.numerics.series import running_sum

POINTS = 64
SAMPLES_PER_SECOND = 6
# Slower motion, in extents of a usual path a second, is a standstill.
STILL = 0.05
JERK_SECONDS = 0.5
# Jerk is measured at this rate, above which it is mostly the jitter of the recorder's clock.
JERK_RATE = 15
MAX_STROKES = 200
LETS_GO = 0.15  # of a hand's usual span
_SHARES = np.linspace(0, 1, POINTS)
_AROUND = np.array([[-1], [0], [1]])


class Hold(NamedTuple):
    """A hand is closed from `start` to `stop`, while the arm covers `carried` extents.

    `places` are the joints' positions at both ends. `level` is the hand's reading, and `blocked` how much more open
    than the command that is. Both are 0 without a reading.
    """

    hand: int
    start: int
    stop: int
    released: bool
    carried: float
    places: Floats
    level: float
    blocked: float


@dataclass(frozen=True)
class Sketch:
    """`outline` has points evenly spaced along the path, whose length is `travel`, and `frames` says when each is met.

    `active` are the frames from the first motion to the last, and `stall` the longest standstill among them.
    `jerk` is the largest of any half second, which is `jerky`. `leading` tells takes apart that use other arms.
    """

    length: int
    outline: Floats
    frames: Ints
    travel: float
    leading: int
    hand_spans: Floats
    hand_closings: Floats  # the most that each one closes
    holds: Sequence[Hold]
    active: range
    stall: range
    jerk: float
    jerky: range


def sketch_of(episode: Episode, body: Body) -> Sketch:
    positions = body.positions(episode)
    path = body.path(positions)
    levels = body.levels(episode)
    stride = max(round(body.fps / SAMPLES_PER_SECOND), 1)
    sampled = np.minimum(np.arange(0, len(path) - 1 + stride, stride), len(path) - 1)
    points = middle_of(*path.take(sampled.clip(1, len(path) - 2) + _AROUND, axis=0))
    steps = norms(points[1:] - points[:-1])
    least = STILL * stride / body.fps
    hands = levels.take(sampled, axis=1)
    moving = (steps > least) | (np.abs(hands[:, 1:] - hands[:, :-1]) > 4 * least).any(axis=0)
    travelled = running_sum(np.maximum(steps - least / 2, 1e-9))
    places = np.interp(_SHARES * travelled[-1], travelled, np.arange(len(points)))
    before = np.minimum(places.astype(int), len(points) - 2)
    share = (places - before)[:, None]
    holds = [hold for hand, level in enumerate(levels) for hold in _holds(hand, level, episode, body, positions, path)]
    return Sketch(
        len(path),
        (points[before] * (1 - share) + points[before + 1] * share).astype(np.float32),
        np.interp(places, np.arange(len(points)), sampled).round().astype(np.int32),
        float(travelled[-1]),
        body.leading_side(positions),
        np.ptp(levels, axis=1),
        (np.maximum.accumulate(levels, axis=1) - levels).max(axis=1),
        holds,
        *_standstills(sampled[:-1][moving], sampled[1:][moving]),
        *_largest_jerk(path, body.fps),
    )


def _standstills(starts: Ints, stops: Ints) -> tuple[range, range]:
    """The frames from the first to the last of the moving steps, and the longest gap between two."""
    if len(starts) < 2:
        return range(0), range(0)
    longest = int(np.argmax(starts[1:] - stops[:-1]))
    return range(starts[0], stops[-1]), range(stops[longest], starts[longest + 1])


def _largest_jerk(path: Floats, fps: float) -> tuple[float, range]:
    window = max(round(JERK_SECONDS * fps), 3)
    gap = max(round(fps / JERK_RATE), 1)
    jerks = path
    for _ in range(3):
        jerks = jerks[gap:] - jerks[:-gap]
    sums = running_sum(dots(jerks, jerks))
    if not len(windows := sums[window:] - sums[:-window]):
        return 0.0, range(0)
    start = int(windows.argmax())
    return float(np.sqrt(windows[start] / window)), range(start, start + window + 3 * gap)


def _holds(at: int, commands: Floats, episode: Episode, body: Body, positions: Floats, path: Floats) -> Iterator[Hold]:
    hand = body.hands[at]
    strokes = body.strokes(at, commands)[:MAX_STROKES]
    readings = hand.reading(episode) if hand.readings else None
    for stroke, following in zip(strokes, [*strokes[1:], None], strict=False):
        if stroke.opens:
            continue
        start = stroke.stop
        opening = following.start if following else _slight_opening(commands, start)
        stop = len(path) - 1 if opening is None else max(opening, start)
        way = path[start : stop + 1]
        carried = math.hypot(*(way.max(axis=0) - way.min(axis=0)).tolist())
        settled = min(start + round(SETTLING_SECONDS * body.fps), stop)
        level, blocked = (0, 0) if readings is None else (readings[settled], readings[settled] - commands[settled])
        places = np.array([positions[start], positions[stop]], np.float32)
        yield Hold(at, start, stop, opening is not None, carried, places, float(level), float(blocked))


def _slight_opening(commands: Floats, start: int) -> int | None:
    """The first frame at which a hand has opened enough to let go."""
    opened = commands[start:] - np.minimum.accumulate(commands[start:]) > LETS_GO
    return start + int(opened.argmax()) if opened.any() else None
