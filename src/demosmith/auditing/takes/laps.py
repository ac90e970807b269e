"""How often a take goes through its task's usual path: less than once if abandoned, more if it is several takes."""

from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats


@dataclass(frozen=True)
class Laps:
    """`done` has the laps completed at each point of the outline, and `distance` is its mean distance from the path."""

    done: Floats
    distance: float


def laps_of(outline: Floats, usual: Floats, ratio: float) -> Laps:
    """Dynamic time warping on a path that starts again where it ends. `ratio` is that of their lengths."""
    count = len(usual)
    distances = np.linalg.norm(outline[:, None] - usual, axis=2)
    advances = np.arange(min(int(np.ceil(2.5 * ratio)) + 1, count // 2) + 1)
    sources = (np.arange(count) - advances[:, None]) % count
    # A slight cost for uneven progress settles where the way back lies on the way out.
    unevenness = 0.005 * np.abs(advances / ratio - 1)[:, None]
    costs = np.where(np.arange(count) <= count // 8, distances[0], np.inf)
    choices = []
    for row in distances[1:]:
        options = costs[sources] + unevenness
        choices.append(options.argmin(axis=0))
        costs = options.min(axis=0) + row
    places = [int(costs.argmin())]
    for choice in reversed(choices):
        places.append(places[-1] - int(choice[places[-1] % count]))
    found = np.array(places[::-1])
    found -= found[0] // count * count
    return Laps((found + 1) / count, float(distances[np.arange(len(found)), found % count].mean()))
