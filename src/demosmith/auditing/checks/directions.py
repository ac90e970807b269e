"""Values that run the other way: a gripper between sessions, or a command against its reading."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from demosmith.arrays import Floats, correlations
from demosmith.auditing.check import Check, CorpusData, EpisodeData, Fault, Occurrence
from demosmith.auditing.groups import odd_group
from demosmith.auditing.remedies import LEAVE_OUT
from demosmith.auditing.takes.body import BLOCKED
from demosmith.auditing.takes.peers import deviation

GRIPPER_INVERTED = Fault(
    "gripper-inverted",
    "warning",
    "The gripper's values run the other way, so open and closed are swapped",
    LEAVE_OUT,
    convention=True,
    explains=("out-of-step",),
)
JOINT_REVERSED = Fault(
    "joint-reversed",
    "warning",
    "A joint has the other sign, against its command or against the other episodes",
    LEAVE_OUT,
    convention=True,
    explains=("out-of-step", "command-offset", "past-stop", "recalibrated"),
)
AGAINST = -0.8  # a correlation
# A joint is judged if it covers this share of the widest span in its unit, and a hand this share of its usual one.
MOVED = 0.1
USED = 0.3
FEWEST_FRAMES = 20  # to show a habit


class Habits(NamedTuple):
    """For each hand: figures that an inversion negates, and its lowest and highest level."""

    signs: Floats
    ends: Floats


class DirectionCheck(Check):
    faults = GRIPPER_INVERTED, JOINT_REVERSED

    def check_episode(self, data: EpisodeData) -> Iterator[Occurrence]:
        if not ((signals := data.signals) and (body := signals.baseline.body) and data.sketch):
            return
        joints = signals.baseline.joints
        moved = np.minimum(signals.commanded.span, signals.measured.span) > MOVED * joints.scales
        against = correlations(signals.commanded.values, signals.measured.values) < AGAINST
        for at in (moved & against).nonzero()[0].tolist():
            column = int(joints.commands[at])
            name = signals.baseline.action.channels[column].name
            yield Occurrence(JOINT_REVERSED, "it falls as its command rises", subject=name, channel=("action", column))
        for hand, span in zip(body.hands, data.sketch.hand_spans, strict=True):
            is_read = hand.readings and span > USED
            if is_read and hand.agreement * correlations(hand.level(data.episode), hand.reading(data.episode)) < -0.3:
                text = "its reading runs against its command, and not so in the others"
                yield Occurrence(GRIPPER_INVERTED, text, subject=hand.name, channel=("action", hand.columns[0]))

    def summarize(self, data: EpisodeData) -> dict[int, Habits]:
        """What an inversion negates in each hand: its level along the path, where it dwells, where it is blocked."""
        body = data.baseline and data.baseline.body
        if not (body and data.sketch) or len(data.episode) < FEWEST_FRAMES:
            return {}
        levels = body.levels(data.episode)
        ordered = np.sort(levels, axis=1)
        middle, span = (ordered[:, -1:] + ordered[:, :1]) / 2, ordered[:, -1:] - ordered[:, :1]
        dwelling = ordered[:, np.arange(1, 6) * (len(data.episode) - 1) // 6]
        habits = np.hstack([levels[:, data.sketch.frames[::4]], dwelling + dwelling[:, ::-1] - middle])
        blocked = [body.blocked(at, data.episode) if hand.readings else 0 for at, hand in enumerate(body.hands)]
        # That is physics and no habit, so it counts several times.
        held = (np.tanh(np.array(blocked) / (2 * BLOCKED)) / 2)[:, None].repeat(4, axis=1)
        signs = np.hstack([(habits - middle) / np.maximum(span, 1e-9), held])
        return {data.number: Habits((signs * (span > USED)).astype(np.float32), ordered[:, [0, -1]])}

    def check_corpus(self, data: CorpusData, summary: dict[int, Habits]) -> Iterator[Occurrence]:
        hands = data.baseline.body.hands if data.baseline and data.baseline.body else ()
        for peers in (peers for peers in data.peers if peers.task is not None):
            for at, hand in enumerate(hands):
                numbers = [number for number in peers.numbers if number in summary and summary[number].signs[at].any()]
                signs, ends = (np.array([summary[number][side][at] for number in numbers]) for side in (0, 1))
                for row in _inverted(signs, ends):
                    measured = "it is high where the others are low, and low where they are high"
                    channel = "action", hand.columns[int(np.abs(hand.weights).argmax())]
                    yield Occurrence(GRIPPER_INVERTED, measured, numbers[row], hand.name, channel=channel)


def _inverted(habits: Floats, ends: Floats) -> list[int]:
    """The rows that are the usual one negated. The main axis finds that row whatever the groups' sizes."""
    if len(habits) < 4:
        return []
    axis = np.linalg.eigh(habits.T @ habits)[1][:, -1]
    upright = habits * np.sign(habits @ axis)[:, None]
    usual = np.median(upright, axis=0)
    weights = usual / np.maximum(deviation(upright), 0.15) ** 2
    likeness = habits @ weights / (usual @ weights or 1)
    odd = odd_group(likeness, 0.5)
    if odd is None:
        return []
    # Where takes vary, one may look inverted by chance, and a whole session does not.
    is_chance = odd.sum() < 3 and deviation(likeness[~odd]) > 0.15
    if is_chance or not -1.6 < np.median(likeness[odd]) / np.median(likeness[~odd]) < -0.6:
        return []
    # Takes with a habit of their own lie between the groups. A hand that always shuts at one level tells theirs.
    spreads = np.maximum(deviation(ends[~odd]), 0.03)
    unlike = np.abs(ends - np.median(ends[~odd], axis=0)) @ (1 / spreads)
    unlike -= np.abs(ends - np.median(ends[odd], axis=0)) @ (1 / spreads[::-1])
    settled = odd_group(np.tanh(unlike / 5) + likeness / np.median(likeness[odd]), 0.5)
    return np.flatnonzero(odd if settled is None else settled).tolist()
