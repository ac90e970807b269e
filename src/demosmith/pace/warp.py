"""How much to stretch each step so that an episode moves at its task's typical pace."""

from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Mask
from demosmith.motion.activity import Motion
from demosmith.motion.rate import smoothed
from demosmith.pace.alignment import Alignment, Peers, Route

# Changes of pace that are quicker than this belong to the movement, not to the operator.
PACE_SECONDS = 0.2
MOST_STRETCH = 4.0
# Alignment counts fully where this many peers match, and not at all where only one does.
ENOUGH_PEERS = 2.0
# Within an episode, most of the rate model's error is the movement's own shape. Alignment puts about this share of it
# down to the operator.
OPERATORS_SHARE = 0.4


@dataclass(frozen=True)
class AlignedPace:
    """Per step: the duration that its peers would give it, and how far to trust that, from 0 to 1."""

    stretch: Floats
    trust: Floats


def aligned_pace(episode: int, motion: Motion, route: Route, peers: Peers, alignment: Alignment) -> AlignedPace:
    """The time that the peers take over the same distance in the same place.

    Each peer is first brought to the task's speed, so the target does not depend on which ones match.
    """
    own_piece = np.minimum((route.places[:-1] + route.places[1:]) / 2, len(route) - 1).astype(np.intp)[motion.moving]
    typical = np.exp(np.mean(np.log([peer.speed for peer in peers.routes])))
    slowness = np.stack(
        [
            peer.slowness[pieces] * peer.speed / typical
            for peer, pieces in zip(peers.routes, alignment.pieces, strict=True)
        ],
        axis=1,
    )
    theirs = smoothed(motion.speeds[motion.moving, None] * slowness[own_piece], PACE_SECONDS * motion.fps)
    weights = alignment.trust.T[own_piece]
    stretch = np.exp(np.average(np.log(np.maximum(theirs, 1e-3)), axis=1, weights=weights + 1e-6))
    matched = weights[:, np.array(peers.episodes) != episode].sum(axis=1)
    trust = np.clip(2 * matched / ENOUGH_PEERS - 1, 0, 1)
    return AlignedPace(_spread(stretch, motion.moving), _spread(trust, motion.moving))


def reach_exponent(distances: Floats, speeds: Floats) -> float:
    """How much of an episode's speed the size of its path explains. That much is left to it.

    People make larger movements faster: speed ∝ distance ** exponent, where at 0 they keep their speed and
    at 1 their duration. The fitted exponent is lowered by its standard error, so that chance does not count.
    """
    if np.log(distances).std() < 0.01:
        return 0.0
    (slope, _), covariance = np.polyfit(np.log(distances), np.log(speeds), 1, cov=True)
    return float(np.clip(slope - np.sqrt(covariance[0, 0]), 0, 1))


def predicted_stretch(own_rates: Floats, predicted: Floats, times: Floats, chunk: int, fps: float) -> Floats:
    """Own ÷ predicted rate: in full for the whole episode, and in part at the `times` of its steps.

    A chunk's rate describes its middle.
    """
    floor = 0.05 * max(float(own_rates.mean()), 1e-12)
    own, typical = (smoothed(rates, PACE_SECONDS * fps) + floor for rates in (own_rates, predicted))
    local = (own / typical) ** OPERATORS_SHARE
    return np.interp(times - chunk / 2, np.arange(len(own)), local / local.mean() * own.mean() / typical.mean())


def blended(aligned: Floats, predicted: Floats, trust: Floats) -> Floats:
    return np.clip(aligned**trust * predicted ** (1 - trust), 1 / MOST_STRETCH, MOST_STRETCH)


def filled(durations: Floats, least: Floats, free: Mask, total: float) -> Floats:
    """Scale the `free` steps alike until the episode lasts `total`, as far as `least` allows."""
    low, high = 1e-3, 1e3
    for _ in range(50):
        factor = np.sqrt(low * high)
        scaled = np.where(free, durations * factor, durations)
        low, high = (factor, high) if np.maximum(scaled, least).sum() < total else (low, factor)
    return np.where(free, durations * low, durations)


def _spread(values: Floats, where: Mask) -> Floats:
    result = np.ones(len(where), np.float32)
    result[where] = values
    return result
