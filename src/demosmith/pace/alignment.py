"""Match each place on an episode's path with the same place on other episodes of its task."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demosmith.arrays import Floats, Ints, Mask, norms
from demosmith.corpus import Segment
from demosmith.motion.activity import Motion
from demosmith.motion.travel import ends_of
from demosmith.numerics.neighbours import squared_distances
from demosmith.numerics.series import padded, rows_at, running_sum, runs, smoothed
from demosmith.pace.warping import warping_paths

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
JUMP_COST = 0.04
OTHER_SKILL_COST = 2.0
GOOD_MATCH = 0.6
POOR_MATCH = 1.2
# Short episodes are aligned together, until their costs have this many cells.
CELLS_AT_ONCE = 3_000_000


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
    turns = padded(np.abs(motion.hands[1:] - motion.hands[:-1]).max(axis=1, initial=0), 0, 1)
    advance = motion.speeds + HAND_SECONDS * motion.fps * turns * motion.busy + 1e-9
    return running_sum(advance)


def point_count(motions: Sequence[Motion]) -> int:
    seconds = np.median([motion.moving.sum() / motion.fps for motion in motions])
    return int(np.clip(seconds * POINTS_PER_SECOND, MIN_POINTS, MAX_POINTS))


def long_stops(stops: Mask, fps: float) -> Mask:
    found = stops.copy()
    for stop in runs(stops):
        found[stop] = stop.stop - stop.start >= LONG_STOP * fps
    return found


def route_of(motion: Motion, effort: Floats, points: int, segments: Sequence[Segment]) -> Route:
    """`effort` is that of the hands."""
    skills = np.zeros(len(motion) + 1, np.int64)
    for segment in segments:
        skills[max(segment.start, 0) : max(segment.stop, 0)] = zlib.crc32(segment.skill.encode()) + 1
    progress = progress_of(motion)
    opening, ending = ends_of(motion, effort > 0)
    places = progress * (points / progress[-1])
    frames = np.arange(len(places), dtype=float)
    moments = np.interp(np.arange(points + 1.0), places, frames)
    middles = (moments[1:] + moments[:-1]) / 2
    corners = _at(motion.path, moments)
    heading = smoothed(corners[1:] - corners[:-1], 0.7)

    def per_piece(amounts: Floats | Mask) -> Floats:
        sums = np.interp(moments, frames, running_sum(amounts))
        return sums[1:] - sums[:-1]

    return Route(
        places=places,
        positions=(corners[1:] + corners[:-1]) / 2,
        directions=heading / np.maximum(norms(heading), 0.3 * progress[-1] / points)[:, None],
        hands=_at(motion.hands, middles),
        distances=per_piece(motion.speeds * motion.moving),
        moving=per_piece(motion.moving),
        still=per_piece(long_stops(motion.still & ~motion.busy & ~opening & ~ending, motion.fps)),
        speed=motion.moving_speed,
        skills=skills[middles.astype(np.intp)],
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

    @property
    def batch(self) -> int:
        """How many routes to `align` at once."""
        return max(CELLS_AT_ONCE // (len(self.routes) * self.points**2), 1)

    def align(self, routes: Sequence[Route]) -> list[Alignment]:
        """The cost of a match is the squared distance between the features of two pieces."""
        features = np.stack([self._features(route) for route in routes], axis=1).reshape(self.points * len(routes), -1)
        by_route = squared_distances(features, self._stacked).reshape(self.points, len(routes), -1, self.points)
        for at, route in enumerate(routes):
            if route.skills.any():
                skills, others = route.skills[:, None, None], self._skills
                by_route[:, at] += np.float32(OTHER_SKILL_COST) * ((skills != others) & (skills != 0) & (others != 0))
        costs = by_route.reshape(self.points, -1, self.points)
        pieces, path_costs = warping_paths(costs, JUMP_COST * min(self.points, 100) + 1)
        trust = (POOR_MATCH - smoothed(path_costs, POINTS_PER_SECOND / 3)) / (POOR_MATCH - GOOD_MATCH)
        shape = len(routes), len(self.routes), self.points
        return list(map(Alignment, pieces.T.reshape(shape), trust.clip(0, 1).astype(np.float32).T.reshape(shape)))

    def matched(self, values: Floats, alignment: Alignment) -> Floats:
        """(R, P, ...) values of the peers' pieces → (R, M, ...) those of the matching pieces."""
        pieces = alignment.pieces + self.points * np.arange(len(self.routes))[:, None]
        return values.reshape(-1, *values.shape[2:]).take(pieces, axis=0)

    @cached_property
    def positions(self) -> Floats:
        """(R, P, K)."""
        return np.array([route.positions for route in self.routes])

    @cached_property
    def slowness(self) -> Floats:
        """(R, P), with each peer brought to the task's speed."""
        speeds = np.array([[route.speed] for route in self.routes])
        return np.array([route.slowness for route in self.routes]) * speeds / np.exp(np.log(speeds).mean())

    @cached_property
    def briskness(self) -> Floats:
        """(R, P): the speed in each piece, as a share of that peer's median."""
        return 1 / self.slowness / np.median(1 / self.slowness, axis=1, keepdims=True)

    @cached_property
    def still(self) -> Floats:
        return np.array([route.still for route in self.routes])

    @cached_property
    def _skills(self) -> Ints:
        return np.array([route.skills for route in self.routes])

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
            route.directions / 2**0.5,
            (route.hands - self.routes[0].hands[0]) * HAND_WEIGHT / max(route.hands.shape[1], 1) ** 0.5,
            np.arange(len(route))[:, None] * (PROGRESS_WEIGHT / (len(route) - 1)),
        ]
        return np.concatenate(parts, axis=1, dtype=np.float32)


def _at(values: Floats, moments: Floats) -> Floats:
    frames = np.minimum(moments.astype(np.intp), len(values) - 1)
    start = rows_at(values, frames)
    return start + (moments - frames)[:, None] * (rows_at(values, np.minimum(frames + 1, len(values) - 1)) - start)
