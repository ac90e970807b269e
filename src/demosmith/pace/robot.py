"""What debiasing learns about a robot from a sample of its episodes, whatever the task."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from demosmith.arrays import Floats
from demosmith.compat import Self
from demosmith.corpus import Corpus, Episode, column_values
from demosmith.corpus.gaps import TIMESTAMPS
from demosmith.motion.activity import MotionReader, fit_motion_reader
from demosmith.motion.channels import Channels
from demosmith.motion.controller import SMOOTHING_SECONDS, ResponseFit, fit_responses
from demosmith.motion.rate import all_steps, fit_rate_metric
from demosmith.motion.reached import check_reachable, with_reached_poses
from demosmith.motion.response import ControllerResponse
from demosmith.pace.limits import Limits, limited_steps
from demosmith.pace.rate_model.pose import PoseReader, fit_pose_reader
from demosmith.pace.scene import STATE, Scene, candidate_columns
from demosmith.retiming.clock import Clock
from demosmith.retiming.controller import Response
from demosmith.retiming.settings import Settings
from demosmith.retiming.values import filled_in, retime

# A longer lag is no controller's: the state is out of step with the actions.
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
    def read(
        cls, corpus: Corpus, index: int, channels: Channels, reached: bool, other_columns: Sequence[str], gapped: bool
    ) -> Self:
        """Unless it may be `gapped`, its timestamps are not read. Its task never is: the survey has that."""
        timing = TIMESTAMPS if gapped else ()
        rows = corpus.table(index, [*corpus.action.columns, *corpus.state.columns, *timing, *other_columns])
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
    """How to read a robot's motion, pose and scene, how fast it may go, its `lag` in frames, and its `responses`.

    It `strays` if its commands are relative and do not predict its motion. What a new pace changes then adds up.
    """

    settings: Settings
    motions: MotionReader
    poses: PoseReader
    limits: Limits
    lag: float
    scene: Scene
    responses: Sequence[Response]
    strays: bool

    @classmethod
    def fit(cls, corpus: Corpus, channels: Channels, recorded: Sequence[Episode], settings: Settings) -> Self:
        if settings.reached:
            check_reachable(channels, recorded)
        columns = candidate_columns(channels)
        filled = [
            FilledEpisode.read(corpus, e.index, channels, settings.reached, columns, e.spans is not None)
            for e in recorded
        ]
        sample = [one.episode for one in filled]
        motions = fit_motion_reader(fit_rate_metric(channels, sample, corpus.fps), sample, corpus.fps)
        steps = [np.vstack(parts) for parts in zip(*(all_steps(episode, channels) for episode in sample), strict=True)]
        limits = Limits.demonstrated(channels, limited_steps(channels, *steps)).with_keys_at(settings.pace, steps[0])
        lag = (
            _lag_to_keep(ControllerResponse.fit(channels, sample, corpus.fps)) if settings.lag is None else settings.lag
        )
        fits = {} if settings.reached else fit_responses(channels, sample, corpus.fps)
        return cls(
            settings,
            motions,
            fit_pose_reader(channels, sample),
            limits,
            lag,
            Scene.fit(channels, [one.values for one in filled], list(map(motions.read, sample))),
            # Solved commands aim at observations that keep the lag, so without one they would leave the path.
            _responses(fits, limits, sample, corpus.fps) if lag else (),
            strays=_strays(fits, channels),
        )

    def with_limits(self, limits: Limits) -> Self:
        responses = tuple(replace(response, steps=limits.of(response.column)) for response in self.responses)
        return replace(self, limits=limits, responses=responses)

    @property
    def channels(self) -> Channels:
        return self.limits.channels

    @property
    def moves_by_steps(self) -> bool:
        """Whether the rate is that of relative commands."""
        group = self.motions.metric.groups[0]
        return not group.in_state and self.channels.action[group.columns[0]].kind.relative

    @property
    def chunk(self) -> int:
        return self.settings.chunk_at(self.motions.fps)


def _responses(
    fits: Mapping[int, ResponseFit], limits: Limits, sample: Sequence[Episode], fps: float
) -> tuple[Response, ...]:
    actions = np.vstack([episode.actions for episode in sample])
    return tuple(
        Response(
            column,
            tuple(fit.taps.tolist()),
            fit.error,
            SMOOTHING_SECONDS * fps,
            (float(actions[:, column].min()), float(actions[:, column].max())),
            limits.of(column),
        )
        for column, fit in fits.items()
        if fit.is_useful
    )


def _strays(fits: Mapping[int, ResponseFit], channels: Channels) -> bool:
    """Most relative channels decide, since one that barely moves or often presses fits no response."""
    relative = [fit.is_unpredictable for column, fit in fits.items() if channels.action[column].kind.relative]
    return 2 * sum(relative) > len(relative)


def _lag_to_keep(response: ControllerResponse) -> float:
    return response.lag if 0 < response.lag <= MAX_LAG_SECONDS * response.fps + 0.5 else 0.0
