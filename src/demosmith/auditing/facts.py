"""What the audit measures of each episode: its length, its labels and how it moves."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Ints, group_by
from demosmith.corpus import Episode
from demosmith.corpus.labels import Labels
from demosmith.motion.activity import MotionReader
from demosmith.motion.channels import Channel, Kind, Part
from demosmith.motion.rate import all_steps, net_speeds
from demosmith.motion.task_groups import outline_of
from demosmith.retiming.values import filled_in


@dataclass(frozen=True)
class Movement:
    """Travel is in the dataset's units, or None if no channel measures it. `speed` leaves the pauses out."""

    idle_share: float
    speed: float
    hand_travel: float | None
    base_travel: float | None
    outline: Floats


@dataclass(frozen=True)
class EpisodeFacts:
    """The arrays are in the order of the episodes' `indices`. `movements` are measured for a sample only."""

    indices: Ints
    lengths: Ints
    labels: Labels
    movements: Mapping[int, Movement]

    def without(self, episodes: Collection[int]) -> "EpisodeFacts":
        rows = np.flatnonzero(~np.isin(self.indices, list(episodes)))
        return EpisodeFacts(self.indices[rows], self.lengths[rows], self.labels.take(rows), self.movements)

    def relative_speeds(self) -> dict[int, float]:
        """Episode → its speed ÷ its task's median, for tasks with at least three measured episodes."""
        speeds = {index: movement.speed for index, movement in self.movements.items() if movement.speed}
        tasks = group_by(speeds, lambda index: self.labels.tasks.codes[self.indices.searchsorted(index)]).values()
        medians = [(task, float(np.median([speeds[index] for index in task]))) for task in tasks if len(task) >= 3]
        return {index: speeds[index] / median for task, median in medians for index in task}


def rows_by_code(codes: Ints) -> list[Ints]:
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def movement_of(episode: Episode, reader: MotionReader) -> Movement:
    channels = reader.metric.channels
    episode = filled_in(episode, channels)
    steps = all_steps(episode, channels)
    motion = reader.read(episode, steps)

    def travel(part: Part, axes: int) -> float | None:
        """Prefer the state, since a commanded delta is often in units that only the controller knows."""
        for vector, vector_steps in ((channels.state, steps[1]), (channels.action, steps[0])):
            if (length := _path_length(vector, vector_steps, part, axes, reader.fps)) is not None:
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
        columns = [column for column, c in enumerate(channels) if (c.part, c.kind) == (part, kind) and not c.is_angle]
        if any(channels[column].active for column in columns):
            tracks = np.split(steps[:, columns], len(columns) // axes if len(columns) % axes == 0 else 1, axis=1)
            return sum(float(net_speeds(track, fps).sum()) for track in tracks) / (fps if kind is Kind.VELOCITY else 1)
    return None
