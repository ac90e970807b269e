"""A corpus made ready for debiasing: its channels understood, its speeds and limits measured."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from demosmith.arrays import Floats
from demosmith.corpus import Corpus, Episode
from demosmith.corpus.columns import column_values
from demosmith.corpus.shards import run_on
from demosmith.corpus.skills import Segment
from demosmith.motion.activity import MotionReader, fit_motion_reader
from demosmith.motion.channels import Channels
from demosmith.motion.rate import all_steps, fit_rate_metric
from demosmith.motion.reached import check_reachable, with_reached_poses
from demosmith.motion.response import measure_lag
from demosmith.motion.task_groups import outline_of
from demosmith.pace.alignment import Peers, point_count, route_of
from demosmith.pace.limits import Limits
from demosmith.pace.rate_model.pose import PoseReader, fit_pose_reader
from demosmith.pace.scene import STATE, Scene, candidate_columns
from demosmith.retiming.clock import Clock
from demosmith.retiming.settings import Settings
from demosmith.retiming.values import filled_in, retime
from demosmith.running.job import Job

MOST_PEERS = 12


@dataclass(frozen=True)
class Take:
    """An episode in even time: where the recorder dropped frames, the clock `filled` has put them back.

    `values` are the state, and the other columns that were asked for.
    """

    episode: Episode
    values: Mapping[str, Floats]
    filled: Clock | None


def read_take(corpus: Corpus, index: int, channels: Channels, reached: bool, other: Sequence[str] = ()) -> Take:
    rows = corpus.table(index, [*corpus.episode_columns, *other])
    episode = corpus.episode_from(index, rows)
    episode = with_reached_poses(episode, channels) if reached else episode
    values: dict[str, Floats] = {}
    for key in other:
        with suppress(KeyError, ValueError):  # text, and what this episode lacks
            values[key] = np.nan_to_num(column_values(rows[key]).astype(np.float64))
    filled = None if episode.spans is None else Clock.recorded(len(episode), episode.spans)
    if filled:
        episode = filled_in(episode, channels)
        values = {key: retime(own, channels.other[key], filled, False) for key, own in values.items()}
    return Take(episode, {STATE: episode.states, **values}, filled)


@dataclass(frozen=True)
class Yardstick:
    """How the episodes of one robot are measured. It holds nothing of any single one."""

    settings: Settings
    motions: MotionReader
    poses: PoseReader
    limits: Limits
    lag: float
    scene: Scene = field(default_factory=Scene)

    @classmethod
    def fit(cls, corpus: Corpus, channels: Channels, recorded: Sequence[Episode], settings: Settings) -> "Yardstick":
        if settings.reached:
            check_reachable(channels, recorded)
        takes = [read_take(corpus, e.index, channels, settings.reached, candidate_columns(channels)) for e in recorded]
        sample, fps = [take.episode for take in takes], corpus.fps
        motions = fit_motion_reader(fit_rate_metric(channels, sample, fps), sample, fps)
        return cls(
            settings,
            motions,
            fit_pose_reader(channels, sample),
            Limits.demonstrated(channels, *all_steps(sample[0], channels)),
            measure_lag(channels, sample, fps) if settings.lag is None else settings.lag,
            Scene.fit(channels, [take.values for take in takes], list(map(motions.read, sample))),
        )

    @property
    def channels(self) -> Channels:
        return self.limits.channels

    @property
    def chunk(self) -> int:
        return self.settings.chunk_at(self.motions.fps)


@dataclass(frozen=True)
class Measurements:
    """The limits that some episodes show, each one's speed while moving, and the outline of each that moves."""

    limits: Limits
    speeds: dict[int, float]
    outlines: dict[int, Floats]


@dataclass(frozen=True)
class Recording:
    corpus: Corpus
    yardstick: Yardstick

    def take(self, index: int, other: Sequence[str] = ()) -> Take:
        return read_take(self.corpus, index, self.yardstick.channels, self.yardstick.settings.reached, other)

    def episode(self, index: int) -> Episode:
        return self.take(index).episode

    def segments(self, take: Take) -> list[Segment]:
        segments = self.corpus.segments(take.episode.index)
        if not take.filled:
            return segments
        bounds = take.filled.new_frames(np.array([(own.start, own.stop) for own in segments], int)).tolist()
        return [Segment(start, stop, own.skill) for (start, stop), own in zip(bounds, segments, strict=True)]

    def measured(self, shards: Sequence[Sequence[int]], job: Job) -> Measurements:
        parts = list(run_on(job, self.corpus, self._measure, shards, "Measuring speeds"))
        return Measurements(
            reduce(Limits.merged, (part.limits for part in parts), self.yardstick.limits),
            {index: speed for part in parts for index, speed in part.speeds.items()},
            {index: outline for part in parts for index, outline in part.outlines.items()},
        )

    def peers(self, by_speed: Sequence[Sequence[int]]) -> list[Peers]:
        """For each task, whose episodes are given from slow to fast, a few that span its speeds."""
        found = []
        for episodes in by_speed:
            count = min(len(episodes), MOST_PEERS)
            chosen = tuple(episodes[int((rank + 0.5) * len(episodes) / count)] for rank in range(count))
            takes = {index: self.take(index) for index in sorted(chosen)}
            read = {index: self.yardstick.motions.read(take.episode) for index, take in takes.items()}
            points = point_count(list(read.values()))
            routes = (route_of(read[index], points, self.segments(takes[index])) for index in chosen)
            # Nothing is ever looked up by a peer's frames.
            found.append(Peers(chosen, tuple(replace(route, places=route.places[:0]) for route in routes)))
        return found

    def _measure(self, indices: Sequence[int]) -> Measurements:
        channels, limits = self.yardstick.channels, self.yardstick.limits
        speeds, outlines = {}, {}
        for episode in map(self.episode, indices):
            steps = all_steps(episode, channels)
            limits = limits.merged(Limits.demonstrated(channels, *steps))
            motion = self.yardstick.motions.read(episode, steps)
            speeds[episode.index] = motion.moving_speed
            if motion.moving_speed:
                outlines[episode.index] = outline_of(motion)
        return Measurements(limits, speeds, outlines)
