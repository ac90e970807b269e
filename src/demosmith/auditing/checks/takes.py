"""Takes that are not one whole go at their task: the hand never closes, the take stops early, or it starts again."""

from collections.abc import Iterator

import numpy as np

from demosmith.auditing.check import Check, CorpusData, Fault, Occurrence
from demosmith.auditing.remedies import LEAVE_OUT
from demosmith.auditing.takes.body import BLOCKED, Body
from demosmith.auditing.takes.laps import laps_of
from demosmith.auditing.takes.peers import Peers, oddness

NEVER_GRASPS = Fault(
    "never-grasps",
    "warning",
    "The hand never grasps, though it does in the other takes",
    LEAVE_OUT,
    spoils=True,
    watched=True,
)
ABANDONED = Fault(
    "abandoned",
    "warning",
    "The take was abandoned part of the way",
    LEAVE_OUT,
    spoils=True,
    watched=True,
    explains=("never-grasps", "short-episode", "out-of-step", "command-offset"),
)
SEVERAL_TAKES = Fault(
    "several-takes",
    "warning",
    "Several takes were saved as one episode",
    LEAVE_OUT,
    spoils=True,
    watched=True,
    explains=("jump", "out-of-step"),
)
# A hand is unused below this share of its task's usual span, and a task needs it if this share of its takes use it.
UNUSED = 0.2
NEEDED = 0.7
NEARLY_ALL = 0.85
SHORTEST_TAKE = 20  # frames
# In laps of the usual path. A take that ends between the first two may be whole,
# if it has let go as often as usual and is not very far from where the others end.
HALF_DONE = 0.55
UNFINISHED = 0.8
REPEATED = 1.7
ODD = 3.0  # deviations


class TakeCheck(Check):
    faults = NEVER_GRASPS, ABANDONED, SEVERAL_TAKES

    def check_corpus(self, data: CorpusData, summary: object) -> Iterator[Occurrence]:
        for peers in data.peers:
            if data.baseline and data.baseline.body and peers.task is not None and _are_whole(peers):
                yield from _unused_hands(peers, data.baseline.body)
                if peers.share_a_path:
                    yield from _laps(peers, data.baseline.body)


def _are_whole(peers: Peers) -> bool:
    return bool(np.median([sketch.length for sketch in peers.sketches]) >= SHORTEST_TAKE)


def _unused_hands(peers: Peers, body: Body) -> Iterator[Occurrence]:
    spans = np.array([sketch.hand_spans for sketch in peers.sketches])
    usual = np.median(spans, axis=0)
    needed = (usual > 0.5) & (np.mean(spans > usual / 2, axis=0) >= NEEDED)
    # Where either hand will do, the other one may have taken over.
    replaced = (spans[:, ~needed] > 0.5).any(axis=1) & (usual[~needed] < UNUSED).any()
    # Nor has one that opens and stays so, if held things have shown which way it opens.
    closings = np.array([sketch.hand_closings for sketch in peers.sketches])
    holds_things = np.median([carry.blocked if carry else 0 for carry in peers.carries]) > BLOCKED
    only_opens = (closings < 0.1 * np.quantile(closings, 1 - NEARLY_ALL, axis=0)) & holds_things
    for row, at in np.argwhere(needed & ((spans < UNUSED * usual) | only_opens) & ~replaced[:, None]).tolist():
        hand = body.hands[at]
        measured = f"{hand.name} covers {spans[row, at] / usual[at]:.0%} of its usual span, and never closes"
        column = hand.columns[int(np.abs(hand.weights).argmax())]
        yield Occurrence(NEVER_GRASPS, measured, peers.numbers[row], channel=("action", column))


def _laps(peers: Peers, body: Body) -> Iterator[Occurrence]:
    ratios = np.maximum(peers.travels / np.median(peers.travels), 1e-3)
    length = oddness(np.log(ratios), 0.03)
    elsewhere = oddness(np.linalg.norm(peers.outlines[:, -1] - peers.usual_path[-1], axis=1), 0.03)
    short = (ratios < 0.9) & ((length < -ODD) | (elsewhere > ODD))
    releases = [sum(hold.released for hold in sketch.holds) for sketch in peers.sketches]
    channel = "action", body.joints[int(np.argmax(body.working * body.spans / body.scales))]
    # What many takes do is a way of doing the task: two objects for one, or no way home.
    many = max(2, (1 - NEARLY_ALL) * len(peers))
    long = (ratios > 1.5) & (length > ODD)
    far = (elsewhere > 2.5 * ODD) & (np.sum(elsewhere > 2 * ODD) <= many)
    for row in np.flatnonzero(short | (long & (long.sum() <= many))).tolist():
        sketch = peers.sketches[row]
        if length[row] < -ODD and not releases[row] and np.count_nonzero(releases) > NEARLY_ALL * len(peers):
            measured = f"it goes {ratios[row]:.0%} of the usual way, and never lets go of anything"
            frames = (range(min(sketch.active.stop, sketch.length - 1), sketch.length),)
            yield Occurrence(ABANDONED, measured, peers.numbers[row], frames=frames, channel=channel)
            continue
        laps = laps_of(sketch.outline, peers.usual_path, ratios[row])
        if laps.distance > 2 * peers.scatter + 0.05:
            continue
        is_doubtful = releases[row] >= np.median(releases) and not far[row]
        if short[row] and 0.6 * ratios[row] < laps.done[-1] <= (HALF_DONE if is_doubtful else UNFINISHED):
            last = sketch.active.stop
            measured = f"it stops at frame {last} of {sketch.length}, after {laps.done[-1]:.0%} of the usual path"
            frames = (range(min(last, sketch.length - 1), sketch.length),)
            yield Occurrence(ABANDONED, measured, peers.numbers[row], frames=frames, channel=channel)
        elif not short[row] and laps.done[-1] >= REPEATED:
            count = round(laps.done[-1])
            starts = [0, *sketch.frames[np.searchsorted(laps.done, np.arange(1, count), "right")].tolist()]
            measured = f"it goes through the usual path {count} times, the second from about frame {starts[1]}"
            takes = tuple(map(range, starts[1:], [*starts[2:], sketch.length]))  # all but the first
            yield Occurrence(SEVERAL_TAKES, measured, peers.numbers[row], frames=takes, channel=channel)
