"""What the cameras saw, as a few numbers for every frame."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Ints


@dataclass(frozen=True)
class Scenes:
    """`features[episode]` has a row for every `stride`-th frame. `encoded` pictures were not in the cache."""

    features: Mapping[int, Floats]
    stride: int
    encoded: int

    def at(self, episode: int, frames: Ints) -> Floats:
        rows = self.features[episode].astype(np.float32)
        before, rest = np.divmod(frames, self.stride)
        after = np.minimum(before + 1, len(rows) - 1)
        return rows[before] + (rest / self.stride).astype(np.float32)[:, None] * (rows[after] - rows[before])
