"""The little that is kept of a take, to compare it with the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Ints, middle_of
from demosmith.auditing.takes.body import SETTLING_SECONDS, Body, Stroke
from demosmith.corpus import Episode

POINTS = 64
SAMPLES_PER_SECOND = 6
# Slower motion, in extents of a usual path a second, is a standstill.
STILL = 0.05
JERK_SECONDS = 0.5
# Jerk is measured at this rate, above which it is mostly the jitter of the recorder's clock.
JERK_RATE = 15
MAX_STROKES = 200
LETS_GO = 0.15  # of a hand's usual span


@dataclass(frozen=True)
class Hold:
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
    sampled = np.append(np.arange(0, len(path) - 1, stride), len(path) - 1)
    inner = np.clip(sampled, 1, len(path) - 2)
    points = middle_of(path[inner - 1], path[inner], path[inner + 1])
    steps = np.linalg.norm(points[1:] - points[:-1], axis=1)
    least = STILL * stride / body.fps
    moving = (steps > least) | (np.abs(np.diff(levels[:, sampled])) > 4 * least).any(axis=0)
    travelled = np.concatenate([[0], np.cumsum(np.maximum(steps - least / 2, 1e-9))])
    places = np.interp(np.linspace(0, travelled[-1], POINTS), travelled, np.arange(len(points)))
    before = np.minimum(places.astype(int), len(points) - 2)
    share = (places - before)[:, None]
    holds = [
        hold
        for hand, level in enumerate(levels)
        for hold in _holds(body.strokes(hand, level)[:MAX_STROKES], level, episode, body, positions, path)
    ]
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
    sums = np.cumsum(np.append(0, np.einsum("nk,nk->n", jerks, jerks)))
    if not len(windows := sums[window:] - sums[:-window]):
        return 0.0, range(0)
    start = int(windows.argmax())
    return float(np.sqrt(windows[start] / window)), range(start, start + window + 3 * gap)


def _holds(
    strokes: Sequence[Stroke], commands: Floats, episode: Episode, body: Body, positions: Floats, path: Floats
) -> list[Hold]:
    holds = []
    for stroke, following in zip(strokes, [*strokes[1:], None], strict=False):
        if not stroke.opens:
            hand = body.hands[stroke.hand]
            # A slight opening is enough to let go.
            opened = commands[stroke.stop :] - np.minimum.accumulate(commands[stroke.stop :]) > LETS_GO
            released = bool(following or opened.any())
            end = following.start if following else stroke.stop + int(opened.argmax()) if released else len(path) - 1
            ends = [stroke.stop, max(end, stroke.stop)]
            carried = np.linalg.norm(np.ptp(path[ends[0] : ends[1] + 1], axis=0))
            settled = min(ends[0] + round(SETTLING_SECONDS * body.fps), ends[1])
            level = blocked = 0.0
            if hand.readings:
                level = float(episode.states[settled, hand.readings] @ hand.weights)
                blocked = level - float(episode.actions[settled, hand.columns] @ hand.weights)
            places = positions[ends].astype(np.float32)
            holds.append(Hold(stroke.hand, ends[0], ends[1], released, float(carried), places, level, blocked))
    return holds
