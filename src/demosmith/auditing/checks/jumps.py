"""Positions that change faster than a robot can move: a spike, a stale first row, or a jump that stays."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from demosmith.arrays import Floats, Ints, Mask, columns_of, group_by, middle_of
from demosmith.auditing.baseline import Baseline, VectorRanges
from demosmith.auditing.check import Check, Fault, Occurrence
from demosmith.auditing.remedies import LEAVE_OUT, Remedy, Step
from demosmith.auditing.signals import EpisodeSignals, Series
from demosmith.corpus import Episode
from demosmith.motion.channels import Kind, Part

_CONSEQUENCES = "out-of-step", "past-stop", "stuck-sensor"
SPIKE = Fault(
    "spike",
    "warning",
    "A value leaps away for a frame or so, and back",
    LEAVE_OUT,
    spoils=True,
    watched=True,
    explains=(*_CONSEQUENCES, "angle-wraps"),
)
STALE_FIRST_ROW = Fault(
    "stale-first-row",
    "warning",
    "The first row is far from the second, as if left over from the last take",
    Remedy("Have the recorder read the robot once before it starts. To leave the episodes out:", Step.LEAVE_OUT),
    explains=_CONSEQUENCES,
)
JUMP = Fault(
    "jump", "warning", "The robot jumps to another pose", LEAVE_OUT, spoils=True, watched=True, explains=_CONSEQUENCES
)
# A step is a leap if it exceeds its neighbours by this share of the unit's widest span,
LEAP = 0.04
FIRST_LEAP = 0.03
HAND_LEAP = 0.5
GRIPPERS = 4  # values at most
# and by this many times what the most abrupt step of a usual episode does.
BEYOND_USUAL = 4.0
# One that does not come back is this many times the steps beside it, unlike a flick of the hand.
ALONE = 3.5
SPIKE_SECONDS = 0.2
FOLLOWING_SECONDS = 1.0
MAX_LISTED = 20


@dataclass(frozen=True)
class Limits:
    """For each of the `columns`: the most that a step may differ from its neighbours, and that the first may.

    `hands` may be quick, so only a spike of one frame counts there.
    """

    columns: Ints
    hands: Mask
    later: Floats
    first: Floats


@dataclass(frozen=True)
class Leap:
    fault: Fault
    step: int
    column: int
    frames: range


class JumpCheck(Check):
    faults = SPIKE, STALE_FIRST_ROW, JUMP

    def check_signals(self, signals: EpisodeSignals) -> Iterator[Occurrence]:
        episode, baseline = signals.episode, signals.baseline
        for vector, series in signals.vectors:
            limits, values = _limits(vector), series.values
            if len(values) <= 5 or not _may_leap(series, limits):
                continue
            found = _leaps(columns_of(values, limits.columns), limits, baseline.fps)
            leaps = [leap for leap in found if vector is baseline.state or not _is_followed(leap, episode, baseline)]
            for fault, alike in group_by(leaps, lambda leap: leap.fault).items():
                at, column = alike[0].step, alike[0].column
                name = vector.channels[column].name
                measured = (
                    f"its {vector.role}'s {name} goes from {values[at, column]:.4g} to {values[at + 1, column]:.4g}"
                )
                measured += f" at frame {at + 1}" + (f", the first of {len(alike)} times" if len(alike) > 1 else "")
                frames = tuple(leap.frames for leap in alike[:MAX_LISTED])
                yield Occurrence(fault, measured, frames=frames, channel=(vector.role, column))


@lru_cache
def _limits(vector: VectorRanges) -> Limits:
    places = [
        c.kind in (Kind.POSITION, Kind.GRIPPER) and c.part not in (Part.SCENE, Part.OTHER) and not (c.wraps or c.on_off)
        for c in vector.channels
    ]
    is_hand = np.array([channel.part is Part.HAND for channel in vector.channels], np.bool_)
    # One finger of many may flicker, as a glove's does, and the take is none the worse.
    columns = np.flatnonzero(np.array(places, bool) & vector.unit_moves & ~(is_hand & (is_hand.sum() > GRIPPERS)))
    abrupt = [np.abs(_excess(np.diff(v[:, columns], axis=0))[1:]).max(axis=0) for v in vector.sample if len(v) > 5]
    usual = np.median(abrupt, axis=0) if abrupt else np.inf
    scales = vector.unit_span[columns]
    hands = is_hand[columns]
    later = np.maximum(np.where(hands, HAND_LEAP, LEAP) * scales, BEYOND_USUAL * usual)
    return Limits(columns, hands, later, np.where(hands, later, np.maximum(FIRST_LEAP * scales, 3 * usual)))


def _excess(steps: Floats) -> Floats:
    """Over the median of the five steps around each. The ends are mirrored."""
    mirrored = np.concatenate([steps[2:0:-1], steps, steps[-2:-4:-1]])
    lower, upper = np.minimum(mirrored[1:], mirrored[:-1]), np.maximum(mirrored[1:], mirrored[:-1])
    return steps - middle_of(steps, np.maximum(lower[:-3], lower[3:]), np.minimum(upper[:-3], upper[3:]))


def _may_leap(series: Series, limits: Limits) -> bool:
    columns = limits.columns
    return bool(((series.largest_step[columns] > limits.later) | (series.step_sizes[0, columns] > limits.first)).any())


def _leaps(values: Floats, limits: Limits, fps: float) -> Iterator[Leap]:
    steps = values[1:] - values[:-1]
    excess = _excess(steps)
    sizes = np.minimum(np.abs(excess), np.abs(steps)) / limits.later
    sizes[0] *= limits.later / limits.first
    done = 0
    for at in np.flatnonzero(sizes.max(axis=1) > 1).tolist():
        column = int(sizes[at].argmax())
        own = steps[:, column] / steps[at, column]
        back = np.flatnonzero(excess[at + 1 : at + 2 + round(SPIKE_SECONDS * fps), column] / excess[at, column] < -0.6)
        stands_alone = np.sum(np.abs(own[max(at - 1, 0) : at + 2]) > 1 / ALONE) == 1
        returns_at_once = len(back) and back[0] == 0 and own[at + 1] < -0.4
        if at < done or not (returns_at_once or (stands_alone and not limits.hands[column])):
            continue
        if at < 3 and not steps[:at].any() and not len(back):
            fault, frames = STALE_FIRST_ROW, range(at + 1)
        elif len(back) or at == len(steps) - 1:
            fault, frames = SPIKE, range(at + 1, at + 2 + (back[0] if len(back) else 0))
        elif sizes[at, column] > 2:
            fault, frames = JUMP, range(at, at + 2)
        else:
            continue
        done = frames.stop
        yield Leap(fault, at, int(limits.columns[column]), frames)


def _is_followed(leap: Leap, episode: Episode, baseline: Baseline) -> bool:
    """A command may jump, as a mouse does, if the robot then goes there."""
    joints = baseline.joints
    if leap.fault is not JUMP or leap.column not in joints.commands:
        return False
    commanded, measured = (values[:, joints.commands == leap.column] for values in joints.aligned(episode))
    gaps = np.abs(commanded - measured)[leap.step + 1 : leap.step + 2 + round(FOLLOWING_SECONDS * baseline.fps)]
    return bool(gaps.min(initial=np.inf) < np.ptp(episode.actions[leap.frames, leap.column]) / 2 or not len(gaps))
