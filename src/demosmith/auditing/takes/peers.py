"""The takes that can be compared with each other: those of one task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demosmith.arrays import Floats, Ints, evenly, group_by
from demosmith.auditing.facts import EpisodeFacts
from demosmith.auditing.takes.sketch import Hold, Sketch
from demosmith.numerics.neighbours import squared_distances

MIN_PEERS = 5
MAX_REFERENCES = 64
POINTS_AT_ONCE = 512
# A task has a usual path if its takes lie nearer to it than this share of its own size; less if they are few.
CONSISTENT = 1.1
FEW = 20


@dataclass(frozen=True)
class Peers:
    """`task` is None for the takes of all tasks that have too few, which share little more than the robot."""

    task: str | None
    numbers: Sequence[int]
    sketches: Sequence[Sketch]

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def outlines(self) -> Floats:
        return np.array([sketch.outline for sketch in self.sketches])

    @cached_property
    def travels(self) -> Floats:
        return np.array([sketch.travel for sketch in self.sketches])

    @cached_property
    def references(self) -> Ints:
        return evenly(len(self), MAX_REFERENCES)

    @cached_property
    def usual_path(self) -> Floats:
        return np.median(self.outlines[self.references], axis=0)

    @cached_property
    def scatter(self) -> float:
        """How far a take usually lies from the usual path."""
        return float(np.median(np.linalg.norm(self.outlines[self.references] - self.usual_path, axis=2).mean(axis=1)))

    @property
    def share_a_path(self) -> bool:
        size = np.linalg.norm(self.usual_path - self.usual_path.mean(axis=0), axis=1).mean()
        return self.task is not None and self.scatter < CONSISTENT * size * min(len(self) / FEW, 1) ** 0.5

    @cached_property
    def carries(self) -> list[Hold | None]:
        """The hold of each take in which the arm goes furthest, preferably one that ends in a release."""
        return [max(s.holds, key=lambda hold: (hold.released, hold.carried), default=None) for s in self.sketches]

    def isolation(self, own: slice, others: slice) -> Floats:
        """(takes, points): how far the `own` points of each lie from the `others` of the nearest few takes.

        One neighbour would not do, since two takes may go wrong alike.
        """
        known = self.outlines[self.references, others]
        flat = known.transpose(1, 0, 2).reshape(-1, known.shape[2])
        rank = min(max(len(known) // 12, 1), len(known) - 2)
        found = []
        for rows in np.array_split(np.arange(len(self)), len(self) * known.shape[1] // POINTS_AT_ONCE + 1):
            points = self.outlines[rows, own]
            distances = squared_distances(flat, points.reshape(-1, points.shape[2]))
            nearest = distances.reshape(-1, len(known), *points.shape[:2]).min(axis=0)
            nearest[self.references[:, None] == rows] = np.inf
            found.append(np.sort(nearest, axis=0)[rank])
        return np.sqrt(np.maximum(np.concatenate(found), 0))


def peers_of(facts: EpisodeFacts, sketches: Mapping[int, Sketch]) -> Iterator[Peers]:
    tasks = facts.labels.tasks
    rows = dict(zip(sketches, facts.indices.searchsorted(list(sketches)).tolist(), strict=True))
    by_task = [
        own for task in group_by(sketches, lambda n: tasks.codes[rows[n]]).values() for own in _by_arm(task, sketches)
    ]
    for numbers in (numbers for numbers in by_task if len(numbers) >= MIN_PEERS):
        yield Peers(tasks.name(rows[numbers[0]]), numbers, [sketches[number] for number in numbers])
    if len(rest := sorted(number for numbers in by_task if len(numbers) < MIN_PEERS for number in numbers)) >= 3:
        yield Peers(None, rest, [sketches[number] for number in rest])


def _by_arm(numbers: list[int], sketches: Mapping[int, Sketch]) -> list[list[int]]:
    """Where some takes use only the left arm and others only the right, those of the rarer are a group apart."""
    sides = np.array([sketches[number].leading for number in numbers])
    rarer = min((-1, 1), key=lambda side: np.sum(sides == side))
    return list(group_by(numbers, lambda number: sketches[number].leading == rarer).values())


def deviation(values: Floats) -> Floats:
    """The standard deviation along the first axis, judged by the median so that odd values do not count."""
    return 1.4826 * np.median(np.abs(values - np.median(values, axis=0)), axis=0)


def oddness(values: Floats, least: float) -> Floats:
    """How many deviations each value lies above the median. A deviation counts as at `least` this."""
    return (values - np.median(values)) / max(float(deviation(values)), least)
