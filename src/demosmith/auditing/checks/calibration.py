"""Joints whose zero or unit changes between sessions, in the command alone or in the reading too."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Ints, Mask
from demosmith.auditing.baseline import Baseline, VectorRanges
from demosmith.auditing.check import Check, CorpusData, EpisodeData, Fault, Occurrence
from demosmith.auditing.checks.directions import JOINT_REVERSED
from demosmith.auditing.checks.values import OTHER_UNITS
from demosmith.auditing.groups import odd_group, relabelled
from demosmith.auditing.remedies import LEAVE_OUT, Remedy
from demosmith.auditing.takes.body import WORKING
from demosmith.auditing.takes.peers import Peers, deviation
from demosmith.errors import some_of
from demosmith.motion.channels import Kind, Part
from demosmith.numerics.series import rows_at

COMMAND_OFFSET = Fault(
    "command-offset",
    "warning",
    "The command is offset from its joint, as after another calibration of the leader or the follower",
    LEAVE_OUT,
    convention=True,
    explains=("past-stop", "recalibrated", "rests-elsewhere"),
)
RECALIBRATED = Fault(
    "recalibrated", "warning", "All of a joint's values shift, as after a new calibration", LEAVE_OUT, convention=True
)
RESTS_ELSEWHERE = Fault(
    "rests-elsewhere",
    "note",
    "An unused joint rests elsewhere, or has another calibration",
    Remedy("Start the policy in one of these poses."),
    convention=True,
)
# The least change that is reported, as a share of the widest span in the joint's unit.
OFFSET = 0.035
LOOSE_OFFSET = 0.15
SHIFT = 0.06
RESTING_SHIFT = 0.3
FACTOR = 2.0


@dataclass(frozen=True)
class Levels:
    """`offsets` are the quartiles of command less reading: (3, joints).

    `marks` has for each vector its start, end, low, high and mean: (5, D).
    """

    offsets: Floats
    marks: Mapping[str, Floats]


class CalibrationCheck(Check):
    faults = COMMAND_OFFSET, RECALIBRATED, RESTS_ELSEWHERE

    def summarize(self, data: EpisodeData) -> dict[int, Levels]:
        if not ((signals := data.signals) and data.sketch):
            return {}
        every = len(signals.commanded.values) // 50 + 1
        gaps = np.sort(signals.commanded.values[::every] - signals.measured.values[::every], axis=0)
        frames = data.sketch.frames.clip(1, len(data.episode) - 2)
        marks = {}
        for vector, series in signals.vectors:
            along = rows_at(series.values, frames)
            # The lowest and the highest but one, so that a spike does not count.
            ordered = np.sort(along, axis=0)
            mean = along.sum(axis=0) / len(along)
            marks[vector.role] = np.array([along[0], along[-1], ordered[1], ordered[-2], mean], np.float32)
        return {data.number: Levels(gaps[len(gaps) * np.arange(1, 4) // 4].astype(np.float32), marks)}

    def check_corpus(self, data: CorpusData, summary: dict[int, Levels]) -> Iterator[Occurrence]:
        if not (baseline := data.baseline) or not summary:
            return
        yield from _offsets(baseline, np.array(list(summary)), np.array([own.offsets for own in summary.values()]))
        joints = baseline.joints
        followed = dict(zip(joints.commands.tolist(), joints.readings.tolist(), strict=True))
        for peers in (peers for peers in data.peers if peers.task is not None):
            for vector in (baseline.action, baseline.state):
                marks = np.array([summary[number].marks[vector.role] for number in peers.numbers], float)
                yield from _rescaled(vector, marks, peers)
                for column, channel in enumerate(vector.channels):
                    is_placed = channel.kind is Kind.POSITION and channel.part in (Part.ARM, Part.END_EFFECTOR)
                    # The reading tells where a joint is, if there is one.
                    is_judged = column not in followed if vector is baseline.action else column in followed.values()
                    if is_placed and is_judged and vector.unit_moves[column] and not channel.wraps:
                        yield from _shifted(vector, column, marks[:, :, column], peers)
                        yield from _negated(vector, column, marks[:, :, column], peers)


def _offsets(baseline: Baseline, numbers: Ints, quartiles: Floats) -> Iterator[Occurrence]:
    """A load or a contact holds a joint back only for a while, and an offset throughout."""
    joints = baseline.joints
    for (low, offsets, high), column, scale in zip(quartiles.T, joints.commands.tolist(), joints.scales, strict=True):
        # A joint at rest may sag, and a hand that is steered by its pose falls short of it.
        is_tight = baseline.action.typical_span[column] > WORKING * scale
        is_tight &= baseline.action.channels[column].part is not Part.END_EFFECTOR
        odd = odd_group(offsets, (OFFSET if is_tight else LOOSE_OFFSET) * scale)
        if odd is None:
            continue
        # Here the truth is known: a joint goes where it is told.
        odd = odd if abs(np.median(offsets[odd])) > abs(np.median(offsets[~odd])) else ~odd
        usual = np.median(offsets[~odd])
        spreads = high - low
        if np.median(spreads[odd]) - np.median(spreads[~odd]) < abs(np.median(offsets[odd]) - usual) / 3:
            name = baseline.action.channels[column].name
            for number, offset in zip(numbers[odd].tolist(), offsets[odd], strict=True):
                measured = f"command less reading is {offset:.3g}, and {usual:.2g} in the others"
                yield Occurrence(COMMAND_OFFSET, measured, number, name, channel=("action", column))


def _shifted(vector: VectorRanges, column: int, marks: Floats, peers: Peers) -> Iterator[Occurrence]:
    """A new zero moves the whole path alike. Moving the object leaves its start, and another start leaves the rest."""
    scale = vector.unit_span[column]
    works = np.median(marks[:, 3] - marks[:, 2]) > WORKING * scale
    weights = np.maximum(deviation(np.diff(marks, axis=0)), 0.01 * scale) ** -2.0
    levels = marks @ weights / weights.sum()
    odd = odd_group(levels, (SHIFT if works else RESTING_SHIFT) * scale)
    if odd is None:
        return
    shift = np.median(levels[odd]) - np.median(levels[~odd])
    if _agree(marks, odd, marks[odd] - shift, 0.5 * abs(shift)):
        name = vector.channels[column].name
        measured = (
            f"its start, its end and its extremes are all about {abs(shift):.3g} {'lower' if shift < 0 else 'higher'}"
        )
        for row in np.flatnonzero(odd).tolist():
            fault = RECALIBRATED if works else RESTS_ELSEWHERE
            yield Occurrence(fault, measured, peers.numbers[row], name, channel=(vector.role, column))


def _negated(vector: VectorRanges, column: int, marks: Floats, peers: Peers) -> Iterator[Occurrence]:
    """Only a joint that starts far from zero can tell this from an object on the other side."""
    scale = vector.unit_span[column]
    starts = np.abs(marks[:, 0])
    if vector.channels[column].part is Part.ARM and np.median(starts) > max(WORKING * scale, 6 * deviation(starts)):
        for row in np.flatnonzero(relabelled(marks, lambda own: -own[:, [0, 1, 3, 2, 4]], WORKING * scale)).tolist():
            name, measured = vector.channels[column].name, "its values are those of the others, negated"
            yield Occurrence(JOINT_REVERSED, measured, peers.numbers[row], name, channel=(vector.role, column))


def _rescaled(vector: VectorRanges, marks: Floats, peers: Peers) -> Iterator[Occurrence]:
    """Units that are too close for one episode to tell apart, and those of a hand, which may also stay shut."""
    for moving in vector.moving_groups:
        group = moving[vector.typical_span[moving] > 2 * WORKING * vector.unit_span[moving]]
        if not len(group):
            continue
        own = marks[:, :, group]
        spans = np.linalg.norm(own[:, 3] - own[:, 2], axis=1)
        if vector.channels[group[0]].kind.relative or not (usual := np.median(spans)):
            continue
        odd = odd_group(np.log(np.maximum(spans, 1e-4 * usual)), np.log(FACTOR))
        if odd is None or odd.sum() < 2 or not (factor := np.median(spans[odd]) / np.median(spans[~odd])):
            continue
        if _agree(own, odd, own[odd] / factor, 0.05 * np.median(spans[~odd])):
            names = some_of((vector.channels[column].name for column in group), 2)
            measured = f"its {vector.role}'s {names} are {factor:.3g} times those of the others"
            for row in np.flatnonzero(odd).tolist():
                yield Occurrence(OTHER_UNITS, measured, peers.numbers[row], channel=(vector.role, int(group[0])))


def _agree(marks: Floats, odd: Mask, converted: Floats, tolerance: float) -> bool:
    """Whether the `converted` marks of the odd episodes are like those of the others: all of five, or most of many."""
    differences = np.abs(np.median(converted, axis=0) - np.median(marks[~odd], axis=0))
    return bool(np.mean(differences <= np.maximum(tolerance, 2.5 * deviation(marks[~odd]))) > 0.8)
