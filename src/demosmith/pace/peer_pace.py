"""How much to stretch each step so that an episode moves at its task's typical pace."""

from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Mask
from demosmith.motion.activity import Motion
from demosmith.motion.rate import smoothed
from demosmith.pace.alignment import Alignment, Peers, Route

# Changes of pace that are quicker than this belong to the movement, not to the operator.
PACE_SECONDS = 0.2
# Alignment counts fully where this many peers match, and not at all where only one does.
ENOUGH_PEERS = 2.0


@dataclass(frozen=True)
class PeerPace:
    """Per step: the duration that its peers would give it, and how far to trust that, from 0 to 1."""

    stretch: Floats
    trust: Floats


def peer_pace(episode: int, motion: Motion, route: Route, peers: Peers, alignment: Alignment) -> PeerPace:
    """The time that the peers take over the same distance in the same place.

    Each peer is first brought to the task's speed, so the target does not depend on which ones match.
    """
    middles = (route.places[:-1] + route.places[1:]) / 2
    pieces_of_steps = np.minimum(middles, len(route) - 1).astype(np.intp)[motion.moving]
    typical = np.exp(np.mean(np.log([peer.speed for peer in peers.routes])))
    slowness = np.stack(
        [
            peer.slowness[pieces] * peer.speed / typical
            for peer, pieces in zip(peers.routes, alignment.pieces, strict=True)
        ],
        axis=1,
    )
    peer_durations = smoothed(motion.speeds[motion.moving, None] * slowness[pieces_of_steps], PACE_SECONDS * motion.fps)
    weights = alignment.trust.T[pieces_of_steps]
    stretch = np.exp(np.average(np.log(np.maximum(peer_durations, 1e-3)), axis=1, weights=weights + 1e-6))
    matched = weights[:, np.array(peers.episodes) != episode].sum(axis=1)
    trust = np.clip(2 * matched / ENOUGH_PEERS - 1, 0, 1)
    return PeerPace(_spread(stretch, motion.moving), _spread(trust, motion.moving))


def _spread(values: Floats, where: Mask) -> Floats:
    result = np.ones(len(where), np.float32)
    result[where] = values
    return result
