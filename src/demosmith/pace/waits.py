"""Stops in which nothing changes, and which the task needs all the same."""

import re
from collections.abc import Sequence

import numpy as np

from demosmith.arrays import Floats, Mask
from demosmith.corpus import Segment
from demosmith.motion.activity import Motion, runs
from demosmith.pace.alignment import Alignment, Peers, Route

WAITING_SKILLS = re.compile(r"\b(wait|pour|heat|cook|boil|fill|brew|toast|soak|rinse)")
WAITING_SHARE = 0.7
# A stop is in the same place as another within this much travel, in seconds and as a share of the route.
NEAR_SECONDS = 1.0
NEAR_SHARE = 0.05
# What a task needs is what its least patient episodes took, and a margin. Under a second, that is a habit.
IMPATIENT = 0.25
MARGIN = 1.25
SHORTEST_WAIT = 1.0  # seconds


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


def shared_waits(stops: Mask, motion: Motion, route: Route, peers: Peers, alignment: Alignment) -> Floats:
    """The share of each step that is needed, if nothing shows the scene: as long as nearly all peers rest there."""
    needed = np.zeros(len(stops))
    pieces_per_second = len(route) * motion.fps / motion.moving.sum()
    radius = max(min(NEAR_SECONDS * pieces_per_second, NEAR_SHARE * len(route)), 1.5)

    def rest(some_route: Route, centre: float) -> float:
        return float(some_route.still[max(int(centre - radius), 0) : int(centre + radius) + 1].sum())

    for stop in runs(stops):
        piece = min(int(route.places[stop].mean()), len(route) - 1)
        matches = zip(peers.routes, alignment.pieces[:, piece] + 0.5, strict=True)
        least = np.quantile([rest(*match) for match in matches], IMPATIENT)
        if least >= SHORTEST_WAIT * motion.fps:
            needed[stop] = min(MARGIN * least / max(rest(route, piece + 0.5), 1), 1)
    return needed
