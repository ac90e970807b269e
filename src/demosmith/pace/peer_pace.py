"""What the other episodes of a task do in the place of each step: their pace, and how closely they agree."""

from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Mask, dots
from demosmith.motion.activity import Motion
from demosmith.numerics.order import median, quantile
from demosmith.numerics.series import smoothed
from demosmith.pace.alignment import Alignment, Peers, Route

# Changes of pace that are quicker than this belong to the movement, not to the operator.
PACE_SECONDS = 0.2
# Alignment counts fully where this many peers match, and not at all where only one does.
ENOUGH_PEERS = 2.0
# A place is slow only if the peer at this quantile of the speeds is slow there too.
BRISK_PEER = 0.9
# Episodes agree closely where they are at most this share of their usual distance apart, and not at all at twice that.
CLOSE = 0.3


@dataclass(frozen=True)
class PeerPace:
    """Per step: the duration that its peers would give it, and how far to trust that.

    `briskness` is the speed of the brisker peers there, as a share of their usual one. All but `stretch` are 0 to 1.
    """

    stretch: Floats
    trust: Floats
    briskness: Floats
    agreement: Floats


def peer_pace(episode: int, motion: Motion, route: Route, peers: Peers, alignment: Alignment) -> PeerPace:
    """The time that the peers take over the same distance in the same place.

    Each peer is first brought to the task's speed, so the target does not depend on which ones match.
    """
    middles = (route.places[:-1] + route.places[1:]) / 2
    all_pieces = np.minimum(middles, len(route) - 1).astype(np.intp)
    pieces_of_steps = all_pieces[motion.moving]
    slowness = peers.matched(peers.slowness, alignment).take(pieces_of_steps, axis=1)
    peer_durations = smoothed((motion.speeds[motion.moving] * slowness).T, PACE_SECONDS * motion.fps)
    weights = alignment.trust + 1e-6
    shares = (weights / weights.sum(axis=0)).take(pieces_of_steps, axis=1).T
    stretch = np.exp(dots(np.log(np.maximum(peer_durations, 1e-3, dtype=np.float32)), shares))
    matched = alignment.trust[np.array(peers.episodes) != episode].sum(axis=0)
    trust = (2 * matched / ENOUGH_PEERS - 1).clip(0, 1)[pieces_of_steps]
    return PeerPace(
        _spread(stretch, motion.moving),
        _spread(trust, motion.moving),
        _briskness(peers, alignment)[all_pieces],
        _agreement(route, peers, alignment)[all_pieces],
    )


def _briskness(peers: Peers, alignment: Alignment) -> Floats:
    """For each piece. A peer that does not match has nothing to say against the typical speed."""
    brisk = quantile(1 + alignment.trust * (peers.matched(peers.briskness, alignment) - 1), BRISK_PEER)
    return np.minimum(brisk, 1).astype(np.float32)


def _agreement(route: Route, peers: Peers, alignment: Alignment) -> Floats:
    """For each piece. Distances are taken across the path, since along it the pieces are too coarse."""
    offsets = peers.matched(peers.positions, alignment) - np.ascontiguousarray(route.positions)
    directions = np.ascontiguousarray(route.directions)
    across = dots(offsets, offsets) - dots(offsets, directions) ** 2 * (2 - dots(directions, directions))
    distances = smoothed(quantile(np.sqrt(np.maximum(across, 0)), 0.5), 1)
    return (2 - distances / max(CLOSE * median(distances), 1e-9)).clip(0, 1).astype(np.float32)


def _spread(values: Floats, where: Mask) -> Floats:
    result = np.ones(len(where), np.float32)
    result[where] = values
    return result
