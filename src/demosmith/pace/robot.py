"""What debiasing learns about a robot from a sample of its episodes, whatever the task."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from demosmith.arrays import Floats
from demosmith.corpus import Corpus, Episode, column_values
from demosmith.motion.activity import MotionReader, fit_motion_reader
from demosmith.motion.channels import Channels
from demosmith.motion.rate import all_steps, fit_rate_metric
from demosmith.motion.reached import check_reachable, with_reached_poses
from demosmith.motion.response import ControllerResponse
from demosmith.pace.limits import Limits
from demosmith.pace.rate_model.pose import PoseReader, fit_pose_reader
from demosmith.pace.scene import STATE, Scene, candidate_columns
from demosmith.retiming.clock import Clock
from demosmith.retiming.settings import Settings
from demosmith.retiming.values import filled_in, retime

# A shorter lag moves an observation by about as little as choosing the nearest picture does.
MIN_LAG_FRAMES = 2.2
# A longer one is no controller's: the state is out of step with the actions.
MAX_LAG_SECONDS = 0.6


@dataclass(frozen=True)
class FilledEpisode:
    """An episode with one row a frame. Where the recorder dropped frames, `gap_clock` has put them back.

    `values` has the state, and the other columns that were asked for.
    """

    episode: Episode
    values: Mapping[str, Floats]
    gap_clock: Clock | None

    @classmethod
    def read(cls, corpus: Corpus, index: int, channels: Channels, reached: bool, other_columns: Sequence[str]) -> Self:
        rows = corpus.table(index, [*corpus.episode_columns, *other_columns])
        episode = corpus.episode_from(index, rows)
        if reached:
            episode = with_reached_poses(episode, channels)
        values: dict[str, Floats] = {}
        for key in other_columns:
            with suppress(KeyError, ValueError):  # text, and what this episode lacks
                values[key] = np.nan_to_num(column_values(rows[key]).astype(np.float64))
        clock = None if episode.spans is None else Clock.recorded(len(episode), episode.spans)
        if clock:
            episode = filled_in(episode, channels)
            values = {key: retime(values[key], channels.other[key], clock, commands=False) for key in values}
        return cls(episode, {STATE: episode.states, **values}, clock)


@dataclass(frozen=True)
class RobotProfile:
    """How to read a robot's motion, pose and scene, how fast it may go, and its `lag` in frames."""

    settings: Settings
    motions: MotionReader
    poses: PoseReader
    limits: Limits
    lag: float
    scene: Scene

    @classmethod
    def fit(cls, corpus: Corpus, channels: Channels, recorded: Sequence[Episode], settings: Settings) -> Self:
        if settings.reached:
            check_reachable(channels, recorded)
        columns = candidate_columns(channels)
        filled = [FilledEpisode.read(corpus, e.index, channels, settings.reached, columns) for e in recorded]
        sample = [one.episode for one in filled]
        motions = fit_motion_reader(fit_rate_metric(channels, sample, corpus.fps), sample, corpus.fps)
        return cls(
            settings,
            motions,
            fit_pose_reader(channels, sample),
            Limits.demonstrated(channels, *all_steps(sample[0], channels)),
            _lag_to_keep(ControllerResponse.fit(channels, sample, corpus.fps))
            if settings.lag is None
            else settings.lag,
            Scene.fit(channels, [one.values for one in filled], list(map(motions.read, sample))),
        )

    @property
    def channels(self) -> Channels:
        return self.limits.channels

    @property
    def chunk(self) -> int:
        return self.settings.chunk_at(self.motions.fps)


def _lag_to_keep(response: ControllerResponse) -> float:
    return response.lag if MIN_LAG_FRAMES <= response.lag <= MAX_LAG_SECONDS * response.fps + 0.5 else 0.0
