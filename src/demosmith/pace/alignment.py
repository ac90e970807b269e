"""Match each place on an episode's path with the same place on other episodes of its task."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demosmith.arrays import Floats, Ints, Mask
from demosmith.corpus import Segment
from demosmith.motion.activity import Motion, runs
from demosmith.motion.rate import smoothed
from demosmith.motion.travel import ends_of, hand_effort

MIN_POINTS = 16
MAX_POINTS = 1024
POINTS_PER_SECOND = 8
# A hand that opens fully counts as this many seconds of travel, so that a grasp is a place of its own.
HAND_SECONDS = 0.3
# Shorter stops, such as those between keys, do not add up to a wait.
LONG_STOP = 0.75  # seconds
# Costs, where unrelated places differ by about 1 in position and by 1 in direction.
HAND_WEIGHT = 1.0
PROGRESS_WEIGHT = 0.5
SLOPE_COST = 0.03
JUMP_COST = 0.04
OTHER_SKILL_COST = 2.0
GOOD_MATCH = 0.6
POOR_MATCH = 1.2


@dataclass(frozen=True)
class Route:
    """An episode's path, resampled by arc length into M equal pieces, and so free of its timing.

    `places` is (N + 1,): where each frame lies, from 0 to M. Per piece: `positions` (M, K), unit
    `directions` (M, K), `hands` (M, H), the frames spent `moving` there and those `still` in long
    stops, and a code for the annotated `skills`, or 0.
    """

    places: Floats
    positions: Floats
    directions: Floats
    hands: Floats
    distances: Floats
    moving: Floats
    still: Floats
    speed: float
    skills: Ints

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def slowness(self) -> Floats:
        """Frames per distance in each piece. Where the episode only stands still, its mean is used."""
        prior = 0.02 * self.moving.mean()
        return (self.moving + prior) / (self.distances + prior * self.speed)


def progress_of(motion: Motion) -> Floats:
    """(N + 1,): distance travelled by the arms and the hands."""
    turns = np.abs(np.diff(motion.hands, axis=0, append=motion.hands[-1:])).max(axis=1, initial=0)
    advance = motion.speeds + HAND_SECONDS * motion.fps * turns * motion.busy + 1e-9
    return np.concatenate([[0.0], np.cumsum(advance)])


def point_count(motions: Sequence[Motion]) -> int:
    seconds = np.median([motion.moving.sum() / motion.fps for motion in motions])
    return int(np.clip(seconds * POINTS_PER_SECOND, MIN_POINTS, MAX_POINTS))


def long_stops(stops: Mask, fps: float) -> Mask:
    found = stops.copy()
    for stop in runs(stops):
        found[stop] = stop.stop - stop.start >= LONG_STOP * fps
    return found


def route_of(motion: Motion, points: int, segments: Sequence[Segment] = ()) -> Route:
    skills = np.zeros(len(motion) + 1, np.int64)
    for segment in segments:
        skills[max(segment.start, 0) : max(segment.stop, 0)] = zlib.crc32(segment.skill.encode()) + 1
    progress = progress_of(motion)
    opening, ending = ends_of(motion, hand_effort(motion) > 0)
    places = progress * (points / progress[-1])
    moments = np.interp(np.arange(points + 1), places, np.arange(len(places)))
    corners = _at(motion.path, moments)
    heading = smoothed(np.diff(corners, axis=0), 0.7)
    stride = np.linalg.norm(heading, axis=1, keepdims=True)

    def per_piece(amounts: Floats) -> Floats:
        return np.diff(np.interp(moments, np.arange(len(places)), np.concatenate([[0.0], np.cumsum(amounts)])))

    return Route(
        places=places,
        positions=(corners[1:] + corners[:-1]) / 2,
        directions=heading / np.maximum(stride, 0.3 * progress[-1] / points),
        hands=_at(motion.hands, (moments[1:] + moments[:-1]) / 2),
        distances=per_piece(motion.speeds * motion.moving),
        moving=per_piece(motion.moving.astype(float)),
        still=per_piece(1.0 * long_stops(motion.still & ~motion.busy & ~opening & ~ending, motion.fps)),
        speed=motion.moving_speed,
        skills=skills[((moments[1:] + moments[:-1]) / 2).astype(np.intp)],
    )


@dataclass(frozen=True)
class Alignment:
    """For each of R peers and M pieces: the peer's matching piece, and how good the match is, 0 to 1."""

    pieces: Ints
    trust: Floats


@dataclass(frozen=True)
class Peers:
    """A task's reference episodes. Every episode is aligned with these few, so the cost grows linearly."""

    episodes: tuple[int, ...]
    routes: tuple[Route, ...]

    @property
    def points(self) -> int:
        return len(self.routes[0])

    def align(self, route: Route) -> Alignment:
        features = self._features(route)
        peer_features = self._stacked
        peer_norms = np.sum(peer_features**2, axis=1)
        costs = -2 * features @ peer_features.T + peer_norms + np.sum(features**2, axis=1)[:, None]
        costs = costs.reshape(len(route), len(self.routes), self.points)
        if route.skills.any():
            skills = route.skills[:, None, None]
            others = np.array([peer.skills for peer in self.routes])
            costs += OTHER_SKILL_COST * ((skills != others) & (skills != 0) & (others != 0))
        pieces = warping_paths(costs, JUMP_COST * min(self.points, 100) + 1)
        path_costs = np.take_along_axis(costs, pieces[..., None], axis=2)[..., 0]
        trust = (POOR_MATCH - smoothed(path_costs, POINTS_PER_SECOND / 3)) / (POOR_MATCH - GOOD_MATCH)
        return Alignment(pieces.T, np.clip(trust, 0, 1).T)

    @cached_property
    def _stacked(self) -> Floats:
        return np.vstack([self._features(route) for route in self.routes])

    @cached_property
    def _centre_and_spread(self) -> tuple[Floats, float]:
        positions = np.vstack([route.positions for route in self.routes])
        return positions.mean(axis=0), max(float(np.sqrt(2 * positions.var(axis=0).sum())), 1e-9)

    def _features(self, route: Route) -> Floats:
        centre, spread = self._centre_and_spread
        parts = [
            (route.positions - centre) / spread,
            route.directions / np.sqrt(2),
            (route.hands - self.routes[0].hands[0]) * HAND_WEIGHT / np.sqrt(max(route.hands.shape[1], 1)),
            np.linspace(0, PROGRESS_WEIGHT, len(route))[:, None],
        ]
        return np.hstack(parts).astype(np.float32)


def warping_paths(costs: Floats, jump: float) -> Ints:
    """Dynamic time warping that may also jump, so that steps can be repeated or done in another order.

    `costs` is (M, R, P), and the result (M, R) holds a piece of each peer for each of the M own pieces:

        total[i, j] = costs[i, j] + min(total[i-1, j-1], total[i-1, j or j-2] + slope, min(total[i-1]) + jump)
    """
    count, peers, points = costs.shape
    totals = np.full((count, peers, points + 2), np.inf, np.float32)
    totals[0, :, 2:] = costs[0] + jump * (np.arange(points) > 1)
    for row in range(1, count):
        before = totals[row - 1]
        best = np.minimum(before[:, 2:], before[:, :-2])
        best += SLOPE_COST
        np.minimum(best, before[:, 1:-1], out=best)
        np.minimum(best, before.min(axis=1, keepdims=True) + jump, out=best)
        np.add(best, costs[row], out=totals[row, :, 2:])

    pieces = np.empty((count, peers), np.intp)
    pieces[-1] = np.argmin(totals[-1, :, 2:] + jump * (np.arange(points) < points - 2), axis=1)
    rows = np.arange(peers)
    sources = np.empty((peers, 4), np.intp)
    leaders = totals.argmin(axis=2)
    prices = np.array([0, SLOPE_COST, SLOPE_COST, jump])
    for row in range(count - 1, 0, -1):
        sources[:, :3] = pieces[row][:, None] + (1, 2, 0)
        sources[:, 3] = leaders[row - 1]
        choice = np.argmin(totals[row - 1][rows[:, None], sources] + prices, axis=1)
        pieces[row - 1] = sources[rows, choice] - 2
    return pieces


def _at(values: Floats, moments: Floats) -> Floats:
    frames = np.minimum(moments.astype(np.intp), len(values) - 1)
    following = np.minimum(frames + 1, len(values) - 1)
    return values[frames] + (moments - frames)[:, None] * (values[following] - values[frames])
