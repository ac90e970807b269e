"""Tell hesitations from the pauses that a task needs, and drop the hesitations."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from demosmith.arrays import Floats, Mask
from demosmith.corpus import Segment
from demosmith.motion.activity import Motion, runs
from demosmith.pace.alignment import Alignment, Peers, Route

FINAL_HOLD = 0.5  # seconds
# An episode's ends: within this much travel of its start or finish, in seconds and as a share of the route.
END_SECONDS = 0.3
END_SHARE = 0.03
# A pause is in the same place as another within this much travel.
NEAR_SECONDS = 1.0
NEAR_SHARE = 0.05
# A shared pause may last this many times the median before it is shortened.
TOLERANCE = 1.25
# The fraction of a speed limit that the jump over dropped frames may use.
LARGEST_JUMP = 0.5
WAITING_SKILLS = re.compile(r"\b(wait|pour|heat|cook|boil|fill|brew|toast|soak|rinse)")
WAITING_SHARE = 0.7


class Reason(StrEnum):
    OPENING = "opening"
    HESITATION = "hesitation"
    SHARED = "shared"
    ENDING = "ending"


@dataclass(frozen=True)
class Pause:
    """A stretch of idle steps, and how many frames of it the task needs."""

    steps: slice
    reason: Reason
    needed: float


def waits(motion: Motion, segments: Sequence[Segment]) -> Mask:
    """The frames of annotated skills that take time in themselves: by their name, or because they are mostly still."""
    waiting = np.zeros(len(motion), bool)
    for segment in segments:
        frames = slice(max(segment.start, 0), max(segment.stop, 0))
        # An episode's first and last segments also hold its idle ends.
        inner = 0 < frames.start < frames.stop < len(motion) - 1
        waiting[frames] |= bool(
            WAITING_SKILLS.search(segment.skill) or (inner and motion.still[frames].mean() > WAITING_SHARE)
        )
    return waiting


def find_pauses(
    episode: int, motion: Motion, route: Route, peers: Peers, alignment: Alignment, waiting: Mask
) -> list[Pause]:
    """A pause is needed if it is `waiting`, or to the extent that most episodes of the task also stop there."""
    idle = motion.still & ~motion.busy
    idle[-1] = False
    pieces_per_second = len(route) * motion.fps / motion.moving.sum()
    margin = min(END_SECONDS * pieces_per_second, END_SHARE * len(route))
    radius = max(min(NEAR_SECONDS * pieces_per_second, NEAR_SHARE * len(route)), 1.5)
    pauses = [Pause(steps, Reason.SHARED, steps.stop - steps.start) for steps in runs(idle & waiting)]
    hold = FINAL_HOLD * motion.fps
    for steps in runs(idle & ~waiting):
        from_piece = route.places[steps.start]
        to_piece = route.places[steps.stop]
        frames = steps.stop - steps.start
        if from_piece < margin:
            pauses.append(Pause(steps, Reason.OPENING, 0))
        elif to_piece > len(route) - margin:
            pauses.append(Pause(steps, Reason.ENDING, min(frames, hold)))
            hold -= pauses[-1].needed
        else:
            kept_fraction = _kept_fraction(episode, route, peers, alignment, from_piece, to_piece, radius)
            pauses.append(Pause(steps, Reason.SHARED if kept_fraction else Reason.HESITATION, kept_fraction * frames))
    return pauses


def _kept_fraction(
    episode: int, route: Route, peers: Peers, alignment: Alignment, start: float, stop: float, radius: float
) -> float:
    """The fraction of a pause that is kept: the peers' median time at rest near that place ÷ this episode's."""
    moving, still = _time_between(route, start - radius, stop + radius)
    still_times = [still]
    total_times = [moving + still]
    middle = min(int((start + stop) / 2), len(route) - 1)
    reach = (stop - start) / 2 + radius
    for peer, peer_route, pieces in zip(peers.episodes, peers.routes, alignment.pieces, strict=True):
        if peer != episode:
            centre = pieces[middle] + 0.5
            peer_moving, peer_still = _time_between(peer_route, centre - reach, centre + reach)
            still_times.append(peer_still)
            total_times.append(peer_still + peer_moving * peer_route.speed / route.speed)
    # Peers may creep through here without stopping. If they take over twice our time, the excess counts as a pause.
    extra = float(np.median(total_times)) - moving
    typical = max(float(np.median(still_times)), extra if extra > moving else 0)
    return min(TOLERANCE * typical / max(still, 1e-9), 1.0) if typical >= 1 else 0.0


def _time_between(route: Route, start: float, stop: float) -> tuple[float, float]:
    """The frames that are spent moving, and standing still, between two places on the route."""
    pieces = slice(max(int(start), 0), int(stop) + 1)
    return float(route.moving[pieces].sum()), float(route.still[pieces].sum())


def drop_pauses(pauses: list[Pause], motion: Motion, jump_sizes: Callable[[slice], Floats]) -> tuple[Floats, Floats]:
    """Return each step's new duration and its jump. Dropped steps get 0, and a shared pause is sped up.

    A jump is the change of position across dropped steps, as a fraction of the speed limit. It is charged to the steps
    on either side. `jump_sizes(steps)[k]` is the jump over the first k + 1 of `steps`. A pause that drifts too far
    for one jump keeps a frame now and then.
    """
    durations = np.ones(len(motion))
    jumps = np.zeros(len(motion))
    for pause in pauses:
        start = pause.steps.start
        stop = pause.steps.stop
        if pause.reason is Reason.SHARED:
            durations[pause.steps] = pause.needed / (stop - start)
            continue
        start += round(pause.needed)
        while start < stop:
            drift = np.linalg.norm(motion.path[start + 1 : stop + 1] - motion.path[start], axis=1)
            sizes = jump_sizes(slice(start, stop))
            possible = np.flatnonzero((sizes <= LARGEST_JUMP) & (drift <= motion.median_speed))
            skipped = int(possible[-1]) + 1 if len(possible) else 0
            if skipped:
                durations[start : start + skipped] = 0
                for neighbour in {max(start - 1, 0), start + skipped}:
                    jumps[neighbour] = max(jumps[neighbour], sizes[skipped - 1], 1e-9)
            start += skipped + 1
    return durations, jumps * (durations > 0)
