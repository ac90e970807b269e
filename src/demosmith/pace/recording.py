"""A corpus made ready for debiasing: its channels understood, its speeds and limits measured."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from demosmith.corpus import Corpus, Episode
from demosmith.corpus.channels import Channels
from demosmith.corpus.motion import MotionReader, fit_motion_reader
from demosmith.corpus.rate import all_steps, fit_gauge
from demosmith.corpus.reached import check_reachable, with_reached_poses
from demosmith.corpus.shards import run_on
from demosmith.jobs import Job
from demosmith.pace.alignment import Peers, point_count, route_of
from demosmith.pace.lag import measure_lag
from demosmith.pace.limits import Limits
from demosmith.pace.pose import PoseReader, fit_pose_reader
from demosmith.retiming.settings import Settings

MOST_PEERS = 12


@dataclass(frozen=True)
class Yardstick:
    """How the episodes of one robot are measured. It holds nothing of any single one."""

    settings: Settings
    motions: MotionReader
    poses: PoseReader
    limits: Limits
    lag: float

    @classmethod
    def fit(cls, channels: Channels, sample: Sequence[Episode], settings: Settings, fps: float) -> "Yardstick":
        if settings.reached:
            check_reachable(channels, sample)
            sample = [with_reached_poses(episode, channels) for episode in sample]
        return cls(
            settings,
            fit_motion_reader(fit_gauge(channels, sample, fps), sample, fps),
            fit_pose_reader(channels, sample),
            Limits.demonstrated(channels, *all_steps(sample[0], channels)),
            measure_lag(channels, sample, fps) if settings.lag is None else settings.lag,
        )

    @property
    def channels(self) -> Channels:
        return self.limits.channels

    @property
    def chunk(self) -> int:
        return self.settings.chunk_at(self.motions.fps)


@dataclass(frozen=True)
class Recording:
    corpus: Corpus
    yardstick: Yardstick

    def episode(self, index: int) -> Episode:
        episode = self.corpus.episode(index)
        return with_reached_poses(episode, self.yardstick.channels) if self.yardstick.settings.reached else episode

    def measured(self, shards: Sequence[Sequence[int]], job: Job) -> tuple["Recording", dict[int, float]]:
        """With the limits that all episodes show; and each one's speed while moving."""
        results = list(run_on(job, self.corpus, self._measure, shards, "Measuring speeds"))
        limits = reduce(Limits.merged, (own for own, _ in results), self.yardstick.limits)
        speeds = {index: speed for _, own in results for index, speed in own.items()}
        return replace(self, yardstick=replace(self.yardstick, limits=limits)), speeds

    def peers(self, by_speed: Sequence[Sequence[int]]) -> list[Peers]:
        """For each task, whose episodes are given from slow to fast, a few that span its speeds."""
        found = []
        for episodes in by_speed:
            count = min(len(episodes), MOST_PEERS)
            chosen = tuple(episodes[int((rank + 0.5) * len(episodes) / count)] for rank in range(count))
            read = {index: self.yardstick.motions.read(self.episode(index)) for index in sorted(chosen)}
            points = point_count(list(read.values()))
            routes = (route_of(read[index], points, self.corpus.segments(index)) for index in chosen)
            # Nothing is ever looked up by a peer's frames.
            found.append(Peers(chosen, tuple(replace(route, places=route.places[:0]) for route in routes)))
        return found

    def _measure(self, indices: Sequence[int]) -> tuple[Limits, dict[int, float]]:
        channels, limits, speeds = self.yardstick.channels, self.yardstick.limits, {}
        for episode in map(self.episode, indices):
            steps = all_steps(episode, channels)
            limits = limits.merged(Limits.demonstrated(channels, *steps))
            speeds[episode.index] = self.yardstick.motions.read(episode, steps).moving_speed
        return limits, speeds


def by_task(tasks: Mapping[int, str], episodes: Iterable[int]) -> dict[str, list[int]]:
    members = defaultdict(list)
    for index in episodes:
        members[tasks[index]].append(index)
    return dict(members)
