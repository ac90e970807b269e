"""Which frames to look at: one for each stretch of the path, however long the operator took over it."""

from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.pace.alignment import progress_of
from demosmith.pace.motion import Motion

TRAVEL_SECONDS = 0.7
# Things also move while the robot waits.
WAIT_SECONDS = 4.0


@dataclass(frozen=True)
class Keyframes:
    """`frames` are looked at. `places` (N,) says where each frame lies among them, as a fractional index."""

    frames: Ints
    places: Floats

    def spread(self, features: Floats, frames: Ints) -> Floats:
        """Features at any `frames`, blended by distance. Blending by time would reveal the speed."""
        places = self.places[frames]
        before = places.astype(np.intp)
        after = np.minimum(before + 1, len(features) - 1)
        return features[before] + (places - before).astype(np.float32)[:, None] * (
            features[after] - features[before]
        )


def choose_keyframes(motion: Motion, durations: Floats) -> Keyframes:
    """`durations` are those with the pauses cut: what is dropped needs no picture."""
    waited = np.cumsum(motion.still * durations) / WAIT_SECONDS
    progress = (progress_of(motion)[:-1] / TRAVEL_SECONDS + waited) / motion.fps
    count = max(round(progress[-1] - progress[0]), 1)
    marks = progress[0] + (np.arange(count) + 0.5) * (progress[-1] - progress[0]) / count
    chosen = np.unique(np.minimum(np.searchsorted(progress, marks), len(motion) - 1))
    return Keyframes(chosen, np.interp(progress, progress[chosen], np.arange(len(chosen))).astype(np.float32))
