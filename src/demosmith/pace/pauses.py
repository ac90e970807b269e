"""Tell hesitations from the pauses that a task needs, and cut the hesitations out."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from demosmith.arrays import Floats, Mask
from demosmith.corpus.skills import Segment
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
# The share of a speed limit that the jump over dropped frames may use.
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
    per_second = len(route) * motion.fps / motion.moving.sum()
    margin = min(END_SECONDS * per_second, END_SHARE * len(route))
    radius = max(min(NEAR_SECONDS * per_second, NEAR_SHARE * len(route)), 1.5)
    pauses = [Pause(steps, Reason.SHARED, steps.stop - steps.start) for steps in runs(idle & waiting)]
    hold = FINAL_HOLD * motion.fps
    for steps in runs(idle & ~waiting):
        start = route.places[steps.start]
        stop = route.places[steps.stop]
        frames = steps.stop - steps.start
        if start < margin:
            pauses.append(Pause(steps, Reason.OPENING, 0))
        elif stop > len(route) - margin:
            pauses.append(Pause(steps, Reason.ENDING, min(frames, hold)))
            hold -= pauses[-1].needed
        else:
            share = _needed_share(episode, route, peers, alignment, start, stop, radius)
            pauses.append(Pause(steps, Reason.SHARED if share else Reason.HESITATION, share * frames))
    return pauses


def _needed_share(
    episode: int, route: Route, peers: Peers, alignment: Alignment, start: float, stop: float, radius: float
) -> float:
    """The share of a pause that is kept: the peers' median time at rest near that place ÷ this episode's."""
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
    # Creeping that counts as a pause here may count as motion in others. It shows in their total time.
    extra = float(np.median(total_times)) - moving
    typical = max(float(np.median(still_times)), extra if extra > moving else 0)
    return min(TOLERANCE * typical / max(still, 1e-9), 1.0) if typical >= 1 else 0.0


def _time_between(route: Route, start: float, stop: float) -> tuple[float, float]:
    """The frames that are spent moving, and standing still, between two places on the route."""
    pieces = slice(max(int(start), 0), int(stop) + 1)
    return float(route.moving[pieces].sum()), float(route.still[pieces].sum())


def cut_pauses(pauses: list[Pause], motion: Motion, jump_shares: Callable[[slice], Floats]) -> tuple[Floats, Floats]:
    """Drop the pauses. Gives each step's new duration, and the share of its speed limit that a jump beside it uses.

    `jump_shares(steps)[k]` is the share of the limit that skipping the first k + 1 of `steps` would use.
    A pause that drifts too far for one jump keeps a frame now and then.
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
            shares = jump_shares(slice(start, stop))
            possible = np.flatnonzero((shares <= LARGEST_JUMP) & (drift <= motion.median_speed))
            skipped = int(possible[-1]) + 1 if len(possible) else 0
            if skipped:
                durations[start : start + skipped] = 0
                for neighbour in {max(start - 1, 0), start + skipped}:
                    jumps[neighbour] = max(jumps[neighbour], shares[skipped - 1], 1e-9)
            start += skipped + 1
    return durations, jumps * (durations > 0)
