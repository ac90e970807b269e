"""Values that stand in each other's columns: joints, whole arms, or the parts of a quaternion."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from demosmith.arrays import Floats
from demosmith.auditing.baseline import Baseline
from demosmith.auditing.check import Check, CorpusData, EpisodeData, Fault, Occurrence
from demosmith.auditing.groups import MIN_EPISODES, relabelled
from demosmith.auditing.remedies import LEAVE_OUT, Remedy
from demosmith.auditing.signals import EpisodeSignals
from demosmith.auditing.takes.body import WORKING
from demosmith.errors import some_of
from demosmith.motion.channels import Part, rotation_groups

_CONSEQUENCES = (
    *("out-of-step", "command-offset", "joint-reversed", "recalibrated", "rests-elsewhere", "past-stop"),
    *("stuck-sensor", "gripper-inverted", "other-units", "video-late"),
)
COLUMNS_SWAPPED = Fault(
    "columns-swapped",
    "warning",
    "The state has its joints or arms in another order than the action, under the same names",
    Remedy("Put the state's values in the order of their names."),
    convention=True,
    explains=_CONSEQUENCES,
)
ARMS_SWAPPED = Fault(
    "arms-swapped",
    "warning",
    "The left and the right arm change places",
    LEAVE_OUT,
    convention=True,
    explains=(*_CONSEQUENCES, "never-grasps", "abandoned", "no-motion"),
)
QUATERNION_ORDER = Fault(
    "quaternion-order", "warning", "A quaternion changes between xyzw and wxyz", LEAVE_OUT, convention=True
)
# A reading follows its command within this share of the widest span, and another's column must fit this much better.
FOLLOWS = 0.08
BETTER = 0.3
_SIDES = {"left": "right", "right": "left", "Left": "Right", "Right": "Left"}


class ColumnOrderCheck(Check):
    faults = COLUMNS_SWAPPED, ARMS_SWAPPED, QUATERNION_ORDER

    def check_signals(self, signals: EpisodeSignals) -> Iterator[Occurrence]:
        baseline = signals.baseline
        joints = baseline.joints
        every = len(signals.commanded.values) // 50 + 1
        commanded, measured = signals.commanded.values[::every], signals.measured.values[::every]
        named = np.abs(commanded - measured).sum(axis=0) / len(commanded)
        if len(lost := (named > FOLLOWS * joints.scales).nonzero()[0]) < 2:
            return
        errors = np.abs(commanded[:, lost, None] - measured[:, None, lost]).mean(axis=0)
        if len(moved := np.flatnonzero(errors.min(axis=1) < BETTER * named[lost])) >= max(2, len(lost) / 2):
            commands = joints.commands[lost[moved]].tolist()
            readings = joints.readings[lost[errors[moved].argmin(axis=1)]].tolist()
            swaps = (
                f"{baseline.state.channels[reading].name} follows {baseline.action.channels[command].name}"
                for command, reading in zip(commands, readings, strict=True)
            )
            yield Occurrence(COLUMNS_SWAPPED, f"the state's {some_of(swaps, 2)}", channel=("action", commands[0]))

    def summarize(self, data: EpisodeData) -> dict[int, list[Floats]]:
        """The action and the state at four places along the path."""
        if not data.sketch:
            return {}
        frames = data.sketch.frames[::21]
        return {data.number: [v[frames].astype(np.float32) for v in (data.episode.actions, data.episode.states)]}

    def check_corpus(self, data: CorpusData, summary: dict[int, list[Floats]]) -> Iterator[Occurrence]:
        if not data.baseline or len(summary) < MIN_EPISODES:
            return
        numbers = np.array(list(summary))
        for at, vector in enumerate((data.baseline.action, data.baseline.state)):
            for group in rotation_groups(vector.channels):
                first = vector.channels[group.columns.start]
                if group.form.width == 4 and first.part is not Part.SCENE:
                    turns = np.array([own[at][0, group.columns] for own in summary.values()])
                    # Products of the parts, since q and −q are one rotation. Takes are most alike at their start.
                    products = turns[:, :, None] * turns[:, None]
                    odd = [relabelled(products, partial(np.roll, shift=by, axis=(1, 2)), 0.05) for by in (1, -1)]
                    measured = f"its {vector.role}'s {first.name} and the next three fit the others' once rolled by one"
                    for number in numbers[max(odd, key=np.sum)].tolist():
                        yield Occurrence(QUATERNION_ORDER, measured, number, channel=(vector.role, group.columns.start))
        yield from _arms_swapped(data, data.baseline, summary)


def _arms_swapped(data: CorpusData, baseline: Baseline, summary: dict[int, list[Floats]]) -> Iterator[Occurrence]:
    """Only in tasks that take both arms: where one will do, a person may choose the other."""
    names = [channel.name for channel in baseline.action.channels]
    twins = [re.sub("|".join(_SIDES), lambda side: _SIDES[side[0]], name) for name in names]
    sided = [at for at, twin in enumerate(twins) if twin != names[at] and twin in names]
    places = [sided.index(names.index(twins[at])) for at in sided]
    for peers in (peers for peers in data.peers if sided and peers.task is not None):
        poses = np.array([summary[number][0][:, sided] for number in peers.numbers]) / baseline.action.unit_span[sided]
        spans = np.ptp(poses, axis=1)
        is_left = np.array(["left" in names[at].lower() for at in sided])
        if np.median(np.minimum(spans[:, is_left].max(axis=1), spans[:, ~is_left].max(axis=1))) < WORKING:
            continue
        for row in np.flatnonzero(relabelled(poses, lambda values: values[..., places], 0.15)).tolist():
            measured = "each arm has the values that the other has in the other episodes"
            yield Occurrence(ARMS_SWAPPED, measured, peers.numbers[row], channel=("action", sided[0]))
