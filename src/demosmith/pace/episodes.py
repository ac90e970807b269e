"""Read episodes as debiasing needs them, and measure their speeds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from demosmith.arrays import Floats, Mask
from demosmith.corpus import Corpus, Segment
from demosmith.corpus.shards import run_on, shards_of
from demosmith.errors import DatasetError
from demosmith.motion.rate import all_steps
from demosmith.motion.task_groups import outline_of
from demosmith.motion.travel import hand_effort
from demosmith.pace.alignment import Peers, point_count, route_of
from demosmith.pace.limits import Limits, limited_steps
from demosmith.pace.pictures import changes_in_pictures
from demosmith.pace.rate_model.cameras import allowed_cameras
from demosmith.pace.robot import FilledEpisode, RobotProfile
from demosmith.running.job import Job

FRAMES_PER_SHARD = 60_000
MAX_PEERS = 12


@dataclass(frozen=True)
class Measurements:
    """The limits that some episodes show, each one's speed while moving, and the outline of each that moves."""

    limits: Limits
    speeds: dict[int, float]
    outlines: dict[int, Floats]


@dataclass(frozen=True)
class EpisodeReader:
    """`gapped` are the episodes with dropped frames, if they are known."""

    corpus: Corpus
    robot: RobotProfile
    gapped: frozenset[int] | None = None

    @property
    def watched(self) -> list[str]:
        """The cameras that show the scene, if its state does not."""
        return [] if self.robot.scene.values else allowed_cameras(self.corpus, self.robot.settings)

    def read(self, index: int, other_columns: Sequence[str] = ()) -> FilledEpisode:
        robot, gapped = self.robot, self.gapped is None or index in self.gapped
        return FilledEpisode.read(self.corpus, index, robot.channels, robot.settings.reached, other_columns, gapped)

    def shards(self, indices: Iterable[int]) -> list[list[int]]:
        return shards_of(self.corpus.lengths, indices, FRAMES_PER_SHARD)

    def segments(self, filled: FilledEpisode) -> list[Segment]:
        """The annotated skills, in the frames of the filled episode."""
        segments = self.corpus.segments(filled.episode.index)
        if not filled.gap_clock:
            return segments
        bounds = filled.gap_clock.new_frames(np.array([(old.start, old.stop) for old in segments], int)).tolist()
        return [Segment(start, stop, old.skill) for (start, stop), old in zip(bounds, segments, strict=True)]

    def seen_changing(self, filled: FilledEpisode, stops: Mask, opening: Mask) -> Mask | None:
        """The steps of the `stops` in which the pictures change. None if there are no pictures."""
        if not self.watched:
            return None
        index = filled.episode.index
        frames = filled.gap_clock.nearest_frames if filled.gap_clock else np.arange(len(stops))
        try:
            return changes_in_pictures(self.corpus, index, self.watched, stops, opening, frames)
        except DatasetError as error:
            self.corpus.notes.add(f"Pauses were judged without pictures in {str(error).splitlines()[0]}")
            return None

    def measure(self, indices: Iterable[int], job: Job) -> Measurements:
        parts = list(run_on(job, self.corpus, self._measure_shard, self.shards(indices), "Measuring speeds"))
        return Measurements(
            reduce(Limits.merged, (part.limits for part in parts), self.robot.limits),
            {index: speed for part in parts for index, speed in part.speeds.items()},
            {index: outline for part in parts for index, outline in part.outlines.items()},
        )

    def choose_peers(self, tasks: Sequence[Sequence[int]], job: Job) -> list[Peers]:
        """For each task, whose episodes are given from slow to fast, a few that span its speeds."""
        sizes = {at: sum(map(self.corpus.lengths.__getitem__, task[:MAX_PEERS])) for at, task in enumerate(tasks)}
        # Peers lie scattered and are slow to read, so workers that are running anyway share them out finely.
        has_workers = len(self.shards(sorted(index for task in tasks for index in task))) > 1
        shards = [
            [tasks[at] for at in shard]
            for shard in shards_of(sizes, sizes, FRAMES_PER_SHARD // (4 if has_workers else 1))
        ]
        return [peers for part in run_on(job, self.corpus, self._peers, shards, "Choosing peers") for peers in part]

    def _peers(self, tasks: Sequence[Sequence[int]]) -> list[Peers]:
        found = []
        for episodes in tasks:
            count = min(len(episodes), MAX_PEERS)
            chosen = tuple(episodes[int((rank + 0.5) * len(episodes) / count)] for rank in range(count))
            filled = {index: self.read(index) for index in sorted(chosen)}
            motions = {index: self.robot.motions.read(filled[index].episode) for index in filled}
            points = point_count(list(motions.values()))
            routes = (route_of(motions[n], hand_effort(motions[n]), points, self.segments(filled[n])) for n in chosen)
            # Nothing is ever looked up by a peer's frames.
            found.append(Peers(chosen, tuple(replace(route, places=route.places[:0]) for route in routes)))
        return found

    def _measure_shard(self, indices: Sequence[int]) -> Measurements:
        channels = self.robot.channels
        extremes = []
        speeds = {}
        outlines = {}
        for index in indices:
            episode = self.read(index).episode
            steps = all_steps(episode, channels)
            limited = limited_steps(channels, *steps)
            extremes += [limited.min(axis=0), limited.max(axis=0)]
            motion = self.robot.motions.read(episode, steps)
            speeds[index] = motion.moving_speed
            if motion.moving_speed:
                outlines[index] = outline_of(motion)
        return Measurements(Limits.demonstrated(channels, np.array(extremes)), speeds, outlines)
