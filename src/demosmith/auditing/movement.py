"""How an episode moves, in a few numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats
from demosmith.corpus import Episode
from demosmith.motion.activity import MotionReader
from demosmith.motion.channels import Channel, Kind, Part
from demosmith.motion.rate import all_steps, net_speeds
from demosmith.motion.task_groups import outline_of
from demosmith.retiming.values import filled_in


@dataclass(frozen=True)
class Movement:
    """Travel is in the dataset's own units, and None where no channel tells. `speed` is that while moving."""

    idle_share: float
    speed: float
    hand_travel: float | None
    base_travel: float | None
    outline: Floats


def movement_of(episode: Episode, reader: MotionReader) -> Movement:
    channels = reader.metric.channels
    episode = filled_in(episode, channels)
    steps = all_steps(episode, channels)
    motion = reader.read(episode, steps)

    def travel(part: Part, axes: int) -> float | None:
        """A measured position comes first, since a delta's unit is often the controller's own."""
        for own, moves in ((channels.state, steps[1]), (channels.action, steps[0])):
            if (length := _path_length(own, moves, part, axes, reader.fps)) is not None:
                return length
        return None

    return Movement(
        float(np.mean(motion.still & ~motion.busy)),
        motion.moving_speed,
        travel(Part.END_EFFECTOR, 3),
        travel(Part.BASE, 2),
        outline_of(motion),
    )


def _path_length(channels: Sequence[Channel], steps: Floats, part: Part, axes: int, fps: float) -> float | None:
    for kind in (Kind.POSITION, Kind.VELOCITY, Kind.DELTA):
        columns = [at for at, c in enumerate(channels) if (c.part, c.kind) == (part, kind) and not c.unit[2]]
        if any(channels[at].active for at in columns):
            tracks = np.split(steps[:, columns], len(columns) // axes if len(columns) % axes == 0 else 1, axis=1)
            return sum(float(net_speeds(track, fps).sum()) for track in tracks) / (fps if kind is Kind.VELOCITY else 1)
    return None
