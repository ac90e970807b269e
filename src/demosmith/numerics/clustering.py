"""Group points: by the gaps between them, or around centres."""

from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.compat import Self
from demosmith.numerics.neighbours import squared_distances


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
