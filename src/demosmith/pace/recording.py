"""A corpus made ready for debiasing: its channels understood, its speeds and limits measured."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.corpus import Corpus, Episode
from demosmith.corpus.channels import Channels
from demosmith.corpus.motion import MotionReader, fit_motion_reader
from demosmith.corpus.rate import all_steps, fit_gauge
from demosmith.corpus.reached import check_reachable, with_reached_poses
from demosmith.corpus.survey import Survey
from demosmith.errors import DatasetError
from demosmith.pace.alignment import Peers, point_count, route_of
from demosmith.pace.lag import measure_lag
from demosmith.pace.limits import Limits
from demosmith.pace.pose import PoseReader, fit_pose_reader
from demosmith.pace.settings import Settings
from demosmith.progress import Progress

FEWEST_EPISODES = 3
MOST_PEERS = 12


@dataclass(frozen=True)
class Recording:
    """`tasks` holds the episodes that can be retimed: those that move, in tasks with enough of them."""

    corpus: Corpus
    channels: Channels
    survey: Survey
    settings: Settings
    motions: MotionReader
    poses: PoseReader
    limits: Limits
    lag: float
    speeds: Mapping[int, float]
    tasks: Mapping[str, Sequence[int]]

    @property
    def chunk(self) -> int:
        return self.settings.chunk_at(self.corpus.fps)

    def episode(self, index: int) -> Episode:
        return _as_trained(self.corpus.episode(index), self.channels, self.settings)

    def task_of(self, index: int) -> str:
        return _task(self.survey, index, self.settings)

    def peers(self, task: str) -> Peers:
        """A few episodes that span the task's speeds."""
        by_speed = sorted(self.tasks[task], key=self.speeds.__getitem__)
        count = min(len(by_speed), MOST_PEERS)
        chosen = tuple(by_speed[int((rank + 0.5) * len(by_speed) / count)] for rank in range(count))
        motions = [self.motions.read(self.episode(index)) for index in chosen]
        points = point_count(motions)
        return Peers(
            chosen,
            tuple(
                route_of(motion, points, self.corpus.segments(index))
                for index, motion in zip(chosen, motions, strict=True)
            ),
        )


def check_enough_episodes(
    survey: Survey, settings: Settings, moving: Sequence[int] | None = None
) -> dict[str, list[int]]:
    """The tasks whose episodes can be compared with each other."""
    tasks = defaultdict(list)
    for index in survey.episodes if moving is None else moving:
        tasks[_task(survey, index, settings)].append(index)
    usable = {task: indices for task, indices in tasks.items() if len(indices) >= FEWEST_EPISODES}
    if not usable:
        most = max(map(len, tasks.values()), default=0)
        pooling = f" If its {len(tasks)} task labels describe one job, add --pool-tasks." if len(tasks) > 1 else ""
        raise DatasetError(
            f"pace is compared between episodes of one task, which takes at least {FEWEST_EPISODES}, and this dataset "
            "has "
            f"at most {most}{'' if moving is None else ' in which the robot moves'}.\nRecord more episodes.{pooling}"
        )
    return usable


def measure(corpus: Corpus, channels: Channels, survey: Survey, settings: Settings, progress: Progress) -> Recording:
    if settings.reached:
        check_reachable(channels, survey.sample)
    sample = [_as_trained(episode, channels, settings) for episode in survey.sample]
    motions = fit_motion_reader(fit_gauge(channels, sample, corpus.fps), sample, corpus.fps)
    limits = Limits.demonstrated(channels, *all_steps(sample[0], channels))
    speeds = {}
    for index in progress(survey.episodes, "Measuring speeds", len(survey.episodes)):
        episode = _as_trained(corpus.episode(index), channels, settings)
        steps = all_steps(episode, channels)
        limits = limits.merged(Limits.demonstrated(channels, *steps))
        speeds[index] = motions.read(episode, steps).moving_speed
    tasks = check_enough_episodes(survey, settings, [index for index, speed in speeds.items() if speed])
    lag = measure_lag(channels, sample, corpus.fps) if settings.lag is None else settings.lag
    return Recording(
        corpus, channels, survey, settings, motions, fit_pose_reader(channels, sample), limits, lag, speeds, tasks
    )


def relative_speeds(recording: Recording) -> dict[int, float]:
    """Each episode's speed while moving, as a multiple of its task's median."""
    by_task = defaultdict(list)
    for index, speed in recording.speeds.items():
        if speed:
            by_task[recording.task_of(index)].append(speed)
    medians = {task: float(np.median(speeds)) for task, speeds in by_task.items()}
    return {index: speed and speed / medians[recording.task_of(index)] for index, speed in recording.speeds.items()}


def _task(survey: Survey, index: int, settings: Settings) -> str:
    return "" if settings.pool_tasks else survey.episodes[index].task


def _as_trained(episode: Episode, channels: Channels, settings: Settings) -> Episode:
    return with_reached_poses(episode, channels) if settings.reached else episode
