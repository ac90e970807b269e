"""Which takes a person should look at, each with reasons that can be checked at a given moment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demosmith.arrays import group_by
from demosmith.auditing.takes.body import Body
from demosmith.auditing.takes.peers import Peers, deviation, oddness

# A reason counts from this many deviations on. A finding about the take comes before any other reason.
ODD = 3.5
CERTAIN = 100.0
# Without a finding, at most this share of the episodes is listed, or this many.
LISTED_SHARE = 0.1
LISTED_AT_LEAST = 3
# More grasps than the median are a reason if at most this share of the takes has as many.
RARE = 0.15
# In extents of the usual path: how far a take must lie from the others.
FAR = 0.12


@dataclass(frozen=True)
class Reason:
    """`urgency` is in deviations of the task's takes, and only orders the list."""

    episode: int
    kind: str
    text: str
    frames: range
    urgency: float


@dataclass(frozen=True)
class Watched:
    episode: int
    reasons: Sequence[Reason]
    fps: float

    @property
    def urgency(self) -> float:
        """Further reasons count a little."""
        return sum(reason.urgency / 4**place for place, reason in enumerate(self.reasons))

    @property
    def sentences(self) -> list[str]:
        return [f"{reason.text}, at {reason.frames.start / self.fps:.1f} s" for reason in self.reasons]

    def to_dict(self) -> dict[str, Any]:
        moments = [{"kind": r.kind, "frames": [r.frames.start, r.frames.stop]} for r in self.reasons]
        return {"episode": self.episode, "reasons": self.sentences, "moments": moments}


def watch_list(groups: Sequence[Peers], body: Body, found: Sequence[Reason], episodes: int) -> list[Watched]:
    """Most urgent first. An episode with a `found` fault has no other reasons, which would follow from it."""
    faulty = {reason.episode for reason in found}
    reasons = [reason for peers in groups for reason in _reasons(peers, body) if reason.episode not in faulty]
    ranked = sorted([*found, *reasons], key=lambda reason: -reason.urgency)
    listed = [Watched(episode, own, body.fps) for episode, own in group_by(ranked, lambda r: r.episode).items()]
    most = len(faulty) + max(round(LISTED_SHARE * episodes), LISTED_AT_LEAST)
    return sorted(listed, key=lambda watched: -watched.urgency)[:most]


def _reasons(peers: Peers, body: Body) -> Iterator[Reason]:
    yield from _standstills(peers, body.fps)
    yield from _jerks(peers)
    if peers.task is not None:
        yield from _extra_grasps(peers, body)
        yield from _empty_grasps(peers, body)
        yield from _odd_places(peers)


def _reason(peers: Peers, row: int, kind: str, text: str, frames: range, urgency: float) -> Reason:
    return Reason(peers.numbers[row], kind, text, frames, min(float(urgency), CERTAIN / 3))


def _standstills(peers: Peers, fps: float) -> Iterator[Reason]:
    sketches = peers.sketches
    for kind, verb, least, stretches in (
        ("stall", "stands still for", 0.3, [sketch.stall for sketch in sketches]),
        ("late-start", "starts after", 1.0, [range(sketch.active.start) for sketch in sketches]),
        ("idle-end", "ends by idling for", 1.5, [range(sketch.active.stop, sketch.length) for sketch in sketches]),
    ):
        seconds = np.array(list(map(len, stretches))) / fps
        usual = np.median(seconds)
        scores = oddness(seconds, max(least, usual / 2))
        for row in np.flatnonzero(scores > ODD).tolist():
            text = f"{verb} {seconds[row]:.1f} s, where {usual:.1f} s is usual"
            # Dead time matters less the longer it is, since a plan drops it.
            yield _reason(peers, row, kind, text, stretches[row], np.sqrt(ODD * scores[row]))


def _jerks(peers: Peers) -> Iterator[Reason]:
    jerks = np.array([sketch.jerk for sketch in peers.sketches]) + 1e-4
    ratios = jerks / np.median(jerks)
    scores = oddness(np.log(ratios), 0.2)
    for row in np.flatnonzero(scores > ODD).tolist():
        text = f"jerks {ratios[row]:.1f} times as hard as the others at their worst"
        yield _reason(peers, row, "jerk", text, peers.sketches[row].jerky, scores[row])


def _extra_grasps(peers: Peers, body: Body) -> Iterator[Reason]:
    for at, hand in enumerate(body.hands):
        holds = [[hold for hold in sketch.holds if hold.hand == at] for sketch in peers.sketches]
        counts = np.array(list(map(len, holds)))
        usual = int(np.quantile(counts, 0.5, method="higher"))
        as_many = len(counts) - np.searchsorted(np.sort(counts), counts)
        for row in np.flatnonzero((counts > usual) & (as_many <= max(RARE * len(counts), 1))).tolist():
            # A grasp that fails carries nothing, and is followed by the next.
            first = min(holds[row], key=lambda hold: (not hold.released, hold.carried))
            name = hand.name if len(body.hands) > 1 else "the gripper"
            text = f"closes {name} {counts[row]} times, where {usual} is usual"
            urgency = ODD + 2 * (counts[row] - usual) / np.sqrt(max(usual, 1))
            yield _reason(peers, row, "more-grasps", text, range(first.start, first.stop + 1), urgency)
        releases = np.array([sum(hold.released for hold in own) for own in holds])
        for row in np.flatnonzero(releases == 0).tolist() if np.mean(releases == 0) <= RARE else ():
            sketch = peers.sketches[row]
            text = "never lets go of anything, though the others do"
            yield _reason(
                peers, row, "no-release", text, range(sketch.frames[len(sketch.frames) // 2], sketch.length), 2 * ODD
            )


def _empty_grasps(peers: Peers, body: Body) -> Iterator[Reason]:
    """A held thing stops the fingers at its width in every take, and without it they close further."""
    for at in range(len(body.hands)):
        held = {row: hold for row, hold in enumerate(peers.carries) if hold and hold.hand == at}
        if len(held) < len(peers) / 2 or not body.hands[at].readings:
            continue
        levels, gaps = np.array([[hold.level, hold.blocked] for hold in held.values()], float).T
        if np.median(gaps) < max(2 * deviation(gaps), 0.02):
            continue
        scores = oddness(-levels, np.median(gaps) / 8)
        for place in np.flatnonzero((scores > ODD) & (gaps < np.median(gaps) / 3)).tolist():
            row, hold = list(held.items())[place]
            text = "closes on nothing, where the others hold something"
            yield _reason(peers, row, "empty-grasp", text, range(hold.start, hold.stop + 1), ODD + scores[place])


def _odd_places(peers: Peers) -> Iterator[Reason]:
    for kind, verb, own, others in (
        ("odd-start", "starts away from the others", slice(0, 1), slice(0, 1)),
        ("odd-end", "ends away from the others", slice(-1, None), slice(-1, None)),
        ("detour", "goes where the others do not", slice(6, -6, 2), slice(0, None, 2)),
    ):
        isolation = peers.isolation(own, others)
        distances = isolation.max(axis=1)
        scores = oddness(np.log(distances + 0.03), 0.2)
        for row in np.flatnonzero((scores > ODD) & (distances > FAR)).tolist():
            far = peers.sketches[row].frames[own][isolation[row] > 0.8 * distances[row]]
            text = f"{verb}, by {distances[row]:.0%} of the usual reach"
            yield _reason(peers, row, kind, text, range(far[0], far[-1] + 1), scores[row])
