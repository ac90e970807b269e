"""Episodes whose actions and states repeat an earlier episode's, exactly or nearly."""

import hashlib
from collections.abc import Iterator

import numpy as np

from demosmith.arrays import Floats, dots, norms
from demosmith.auditing.check import Check, CorpusData, EpisodeData, Fault, Occurrence
from demosmith.auditing.remedies import Remedy, Step
from demosmith.auditing.takes.peers import Peers
from demosmith.numerics.neighbours import nearest_neighbours, squared_distances

DUPLICATE = Fault(
    "duplicate",
    "warning",
    "Episodes repeat earlier ones exactly",
    Remedy("Leave the copies out:", Step.LEAVE_OUT),
    spoils=True,
    explains=("near-duplicate",),
)
NEAR_DUPLICATE = Fault(
    "near-duplicate",
    "warning",
    "Episodes follow the path of an earlier one more closely than a person can, as a replay or a trimmed copy does",
    Remedy("Unless they vary the scene, leave them out:", Step.LEAVE_OUT),
)
# In extents of a usual path: copies lie nearer than the first, and a task's other takes further than the second.
NEAR = 0.01
APART = 0.025
# A copy is this much nearer than the episode's neighbour of this rank.
NEARER = 0.2
NEIGHBOUR = 4
SEARCHED_AXES = 8
SUSPECT = 0.6  # of that neighbour's distance along those axes


class DuplicateCheck(Check):
    faults = DUPLICATE, NEAR_DUPLICATE

    def summarize(self, data: EpisodeData) -> dict[int, bytes]:
        values = np.hstack([data.episode.actions, data.episode.states], dtype=np.float32)
        return {data.number: hashlib.sha256(values.ravel("F").data).digest()[:16]} if data.finite else {}

    def check_corpus(self, data: CorpusData, summary: dict[int, bytes]) -> Iterator[Occurrence]:
        originals: dict[bytes, int] = {}
        for number, digest in summary.items():
            if (original := originals.setdefault(digest, number)) != number:
                yield Occurrence(DUPLICATE, f"its actions and states are those of episode {original}", number)
        for peers in data.peers:
            yield from _near_duplicates(peers)


def _near_duplicates(peers: Peers) -> Iterator[Occurrence]:
    """By the outlines, which neither pace nor pauses change. Neighbours are searched along their main axes."""
    outlines = peers.outlines.reshape(len(peers), -1)
    centred = outlines - outlines.mean(axis=0)
    points = centred @ np.linalg.svd(centred[peers.references], full_matrices=False)[2][:SEARCHED_AXES].T
    neighbours = nearest_neighbours(points.astype(float), min(NEIGHBOUR + 1, len(peers)))
    distances = norms(points[neighbours] - points[:, None])
    some = peers.references[:: len(peers.references) // 16 + 1]
    usual = np.median([_between(peers.outlines[row], peers.outlines[neighbours[row, -1]]) for row in some])
    suspects = (distances < SUSPECT * np.median(distances[:, -1])) & (neighbours < np.arange(len(peers))[:, None])
    for row in np.flatnonzero(suspects.any(axis=1) & (peers.travels > 0.5)).tolist() if usual > APART else ():
        for other in np.sort(neighbours[row, suspects[row]]).tolist():
            if (distance := _between(peers.outlines[row], peers.outlines[other])) < min(NEAR, NEARER * usual):
                measured = f"it stays within {distance:.1%} of the reach of episode {peers.numbers[other]}"
                yield Occurrence(NEAR_DUPLICATE, f"{measured}, where {usual:.0%} is usual", peers.numbers[row])
                break


def _between(first: Floats, second: Floats) -> float:
    """The mean distance from the points of each outline to the line through those of the other."""
    means = []
    for points, line in ((first.astype(float), second.astype(float)), (second.astype(float), first.astype(float))):
        starts, steps = line[:-1], line[1:] - line[:-1]
        onward, lengths = points @ steps.T - dots(starts, steps), dots(steps, steps)
        along = (onward / (lengths + 1e-12)).clip(0, 1)
        squares = squared_distances(points, starts) - along * (2 * onward - along * lengths)
        means.append(np.sqrt(np.maximum(squares.min(axis=1), 0)).mean())
    return float(max(means))
