"""Group points: by the gaps between them, or around centres."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from demosmith.arrays import Floats, Ints
from demosmith.compat import Self
from demosmith.numerics.neighbours import squared_distances

MAX_ROUNDS = 100


@dataclass(frozen=True)
class SingleLinkage:
    """The points in the `order` in which they join a minimum spanning tree, and the `gaps` that they cross to do so.

    A tree that grows by the shortest gap takes in a whole group before it leaves it, so each group is one stretch.
    """

    order: Ints
    gaps: Floats

    @classmethod
    def of(cls, points: Floats) -> Self:
        distances = np.sqrt(np.maximum(squared_distances(points, points), 0))
        nearest = np.full(len(points), np.inf)
        order, gaps = [0], []
        for _ in points[1:]:
            distances[:, order[-1]] = nearest[order[-1]] = np.inf
            np.minimum(nearest, distances[order[-1]], out=nearest)
            order.append(int(nearest.argmin()))
            gaps.append(nearest[order[-1]])
        return cls(np.array(order), np.array(gaps))

    def labels(self, count: int) -> Ints:
        """Each point's group, of at most `count`."""
        cuts = self.gaps > np.sort(self.gaps)[-count]
        return np.cumsum([0, *cuts])[np.argsort(self.order)]


def principal_axes(centred: Floats, most: int) -> tuple[Floats, Floats]:
    """The largest singular values, and their axes (most, D). Each points toward the point that is furthest along it."""
    places, sizes, axes = np.linalg.svd(centred, full_matrices=False)
    signs = np.sign(places[np.abs(places).argmax(axis=0), np.arange(len(sizes))])
    return sizes[:most], (signs[:, None] * axes)[:most]


def k_means(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """The centres that Lloyd's algorithm reaches from a greedy k-means++ start."""
    centres = points[rng.integers(len(points), size=1)]
    nearest = squared_distances(centres, points)[0].clip(0)
    for _ in range(count - 1):
        shares = nearest.cumsum(dtype=float)
        tried = points[shares.searchsorted(shares[-1] * rng.random(2 + int(np.log(count))))]
        distances = np.minimum(nearest, squared_distances(tried, points).clip(0))
        best = distances.sum(axis=1).argmin()
        centres, nearest = np.vstack([centres, tried[best]]), distances[best]
    for _ in range(MAX_ROUNDS):
        members = _members(nearest_centres(points, centres), points.dtype)
        centres, before = members @ points / members.sum(axis=1, keepdims=True), centres
        if np.array_equal(centres, before):
            break
    return centres


def nearest_centres(points: Floats, centres: Floats) -> Ints:
    return squared_distances(points, centres).argmin(axis=1)


def silhouette(distances: Floats, labels: Ints) -> float:
    """The mean of (b − a) / max(a, b), where a point lies a from its own group and b from the nearest other."""
    members = _members(labels, distances.dtype)
    sums, sizes = members @ distances, members.sum(axis=1, keepdims=True)
    companions = (members * sizes).sum(axis=0) - 1
    own = (members * sums).sum(axis=0) / np.maximum(companions, 1)
    other = np.where(members, np.inf, sums / sizes).min(axis=0)
    return float(np.mean((companions > 0) * (other - own) / np.maximum(np.maximum(own, other), 1e-30)))


def _members(labels: Ints, dtype: DTypeLike) -> Floats:
    """(groups, N): 1 where a point is in a group. An empty group has no row."""
    return (np.unique(labels)[:, None] == labels).astype(dtype)
