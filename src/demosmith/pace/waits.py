"""Stops in which nothing changes, and which the task needs all the same."""

import re
from collections.abc import Sequence

import numpy as np

from demosmith.arrays import Floats, Ints, Mask
from demosmith.corpus import Segment
from demosmith.motion.activity import Motion
from demosmith.numerics.order import quantile
from demosmith.numerics.series import running_sum, runs
from demosmith.pace.alignment import Alignment, Peers, Route, long_stops

WAITING_SKILLS = re.compile(r"\b(wait|pour|heat|cook|boil|fill|brew|toast|soak|rinse)")
WAITING_SHARE = 0.7
# A stop is in the same place as another within this much travel, in seconds and as a share of the route.
NEAR_SECONDS = 1.0
NEAR_SHARE = 0.05
# What a task needs is what its least patient episodes took, and a margin.
IMPATIENT = 0.25
MARGIN = 1.25
# Seconds below which a shared stop is a habit. If the scene is seen not to change, it takes more to prove a need.
SHORTEST_WAIT = 1.0
SHORTEST_UNEXPLAINED_WAIT = 3.0


def annotated_waits(motion: Motion, segments: Sequence[Segment]) -> Mask:
    """The steps of annotated skills that take time in themselves: by their name, or because they are mostly still."""
    waiting = np.zeros(len(motion), bool)
    for segment in segments:
        frames = slice(max(segment.start, 0), max(segment.stop, 0))
        # An episode's first and last segments also hold its idle ends.
        inner = 0 < frames.start < frames.stop < len(motion) - 1
        waiting[frames] |= bool(
            WAITING_SKILLS.search(segment.skill) or (inner and motion.still[frames].mean() > WAITING_SHARE)
        )
    return waiting


def waits_for(events: Mask, stops: Mask) -> Mask:
    """The steps of each stop up to its last event. The robot went on only after that."""
    waiting = np.zeros(len(stops), bool)
    for stop in runs(stops) if events.any() else ():
        waiting[stop] = np.logical_or.accumulate(events[stop][::-1])[::-1]
    return waiting


def shared_waits(
    stops: Mask, motion: Motion, route: Route, peers: Peers, alignment: Alignment, sees_scene: bool
) -> Floats:
    """The share of each step that is needed for something unseen: as long as nearly all peers rest there."""
    needed = np.zeros(len(stops))
    stops = long_stops(stops, motion.fps)
    if not (own_stops := runs(stops)):
        return needed
    pieces_per_second = len(route) * motion.fps / motion.moving.sum()
    radius = max(min(NEAR_SECONDS * pieces_per_second, NEAR_SHARE * len(route)), 1.5)

    def rests(still: Floats, pieces: Ints) -> Floats:
        """(R, P) and (R, stops) → (R, stops)."""
        sums = running_sum(still.T).T
        first, last = ((pieces + 0.5 + offset).astype(np.intp).clip(0, len(route)) for offset in (-radius, radius + 1))
        rows = np.arange(len(still))[:, None]
        return sums[rows, last] - sums[rows, first]

    pieces = np.array([min(int(route.places[stop].mean()), len(route) - 1) for stop in own_stops])
    least = quantile(rests(peers.still, alignment.pieces[:, pieces]), IMPATIENT)
    is_wait = least >= (SHORTEST_UNEXPLAINED_WAIT if sees_scene else SHORTEST_WAIT) * motion.fps
    needed[stops] = np.repeat(
        is_wait * np.minimum(MARGIN * least / np.maximum(rests(route.still[None], pieces[None])[0], 1), 1),
        [stop.stop - stop.start for stop in own_stops],
    )
    return needed
