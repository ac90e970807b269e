"""A dataset that is being exported, and its episodes on their new clocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import av
import numpy as np
import pyarrow as pa

from demosmith.corpus.clock import Clock
from demosmith.corpus.lerobot.clips import reading_video
from demosmith.corpus.lerobot.reader import LeRobotCorpus
from demosmith.corpus.lerobot.retiming import Retimer
from demosmith.corpus.lerobot.tables import reading_episode
from demosmith.corpus.video import Clip, decode_frames
from demosmith.exporting.schema import Features, conformed
from demosmith.exporting.stretches import in_stretches
from demosmith.exporting.tasks import TaskList
from demosmith.pace.plan import Plan


@dataclass(frozen=True)
class Source:
    """`retimer` is there if a `plan` or another frame rate gives the `episodes` new clocks."""

    corpus: LeRobotCorpus
    episodes: Sequence[int]
    plan: Plan | None
    retimer: Retimer | None

    def rows(self, index: int, features: Features, tasks: TaskList) -> tuple[pa.Table, Clock | None]:
        """The episode's new rows, and its clock unless that is the recorded one."""
        rows, clock = self.corpus.rows(index, list(features)), None
        with reading_episode(self.corpus.meta.data_file(index), index):
            rows = tasks.renumbered(conformed(rows, features), self.corpus.meta.tasks)
        if self.retimer:
            episode = self.corpus.episode_from(index, rows)
            clock = Clock(np.arange(len(rows), dtype=float))
            if self.plan:
                planned = self.plan.match(episode)
                episode, clock = planned.episode, planned.timing.episode_clock
            clock = clock.scaled(self.retimer.rate_ratio)
            rows = self.retimer.retimed(rows, episode, clock)
        return rows, None if clock is None or clock.as_recorded else clock

    def clips(self, camera: str, together: bool) -> Iterator[Clip]:
        """Of each episode, as recorded. `together` lets neighbours that keep their timing be copied as one."""
        clips = (self.corpus.clip(index, camera) for index in self.episodes)
        return in_stretches(clips) if together and not self.retimer else clips

    def size(self, cameras: Sequence[str]) -> float:
        """About how many bytes the chosen episodes take in the source."""
        meta, chosen, total = self.corpus.meta, set(self.episodes), 0.0
        for camera in [None, *cameras]:
            frames: dict[object, list[int]] = {}
            for index, length in self.corpus.lengths.items():
                if camera is None or meta.locates_video(index, camera):
                    path = meta.video_file(index, camera) if camera else meta.data_file(index)
                    counts = frames.setdefault(path, [0, 0, path.stat().st_size if path.exists() else 0])
                    counts[index in chosen] += length
            total += sum(size * kept / max(left + kept, 1) for left, kept, size in frames.values())
        return total


def retimed_clip(clip: Clip, clock: Clock | None) -> Clip:
    return Clip(clip.video, clip.numbers[clock.nearest_frames]) if clock else clip


def frames_of(clip: Clip, index: int, camera: str) -> Iterator[av.VideoFrame]:
    with reading_video(clip.video.path, index, camera):
        yield from decode_frames(clip.video, clip.numbers)
