"""How many frames the robot trails its commands by."""

from collections.abc import Sequence

import numpy as np

from demosmith.corpus import Episode
from demosmith.motion.channels import Channels, Kind, Part
from demosmith.motion.rate import all_steps, smoothed

LONGEST_SECONDS, SMOOTHING_SECONDS = 0.6, 0.15
# A shorter lag moves an observation by about as little as choosing the nearest picture does.
SHORTEST_LAG = 2.2


def measure_lag(channels: Channels, sample: Sequence[Episode], fps: float) -> float:
    """The delay at which the arm's measured steps are most like its commanded ones, or 0 if it is negligible."""
    pairs = [
        (column, follower)
        for column, channel in enumerate(channels.action)
        if channel.active
        and channel.part in (Part.ARM, Part.END_EFFECTOR)
        and not channel.form
        and (follower := channels.state_position(channel)) is not None
        and channels.state[follower].kind is Kind.POSITION
    ]
    if not pairs:
        return 0.0
    commanded, measured = map(list, zip(*pairs, strict=True))
    delays = np.arange(round(LONGEST_SECONDS * fps) + 2)
    steps = [all_steps(episode, channels) for episode in sample]
    followed = smoothed(np.vstack([states[:, measured] for _, states in steps]), SMOOTHING_SECONDS * fps)

    def likeness_at(delay: int) -> float:
        delayed = [np.pad(actions[:, commanded], [(delay, 0), (0, 0)])[: len(actions)] for actions, _ in steps]
        led = smoothed(np.vstack(delayed), SMOOTHING_SECONDS * fps)
        sizes = np.linalg.norm(led, axis=0) * np.linalg.norm(followed, axis=0)
        return float(np.sum(np.sum(led * followed, axis=0) / np.maximum(sizes, 1e-300)))

    likeness = np.array([likeness_at(delay) for delay in delays.tolist()])
    best = int(likeness.argmax())
    if not 0 < best < delays[-1]:
        return 0.0
    before, peak, after = likeness[best - 1 : best + 2]
    lag = best + 0.5 * (before - after) / (before - 2 * peak + after)  # the top of a parabola through the three
    return round(float(lag), 2) if lag >= SHORTEST_LAG else 0.0
