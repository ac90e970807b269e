"""A dataset that is being exported, and its episodes on their new clocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import av
import numpy as np
import pyarrow as pa

from demosmith.arrays import Ints
from demosmith.corpus.base import Corpus
from demosmith.corpus.clock import Clock
from demosmith.corpus.files import episode_files
from demosmith.corpus.reading import reading_episode
from demosmith.corpus.retiming import Retimer
from demosmith.corpus.video import Clip, decode_frames, reading_video
from demosmith.exporting.schema import Features, conformed
from demosmith.exporting.stretches import in_stretches
from demosmith.exporting.tasks import TaskList
from demosmith.pace.plan import Plan


@dataclass(frozen=True)
class Source:
    """`retimer` is there if a `plan` or another frame rate gives the `episodes` new clocks."""

    corpus: Corpus
    episodes: Sequence[int]
    plan: Plan | None
    retimer: Retimer | None

    def rows(self, index: int, features: Features, tasks: TaskList) -> tuple[pa.Table, Clock | None]:
        """The episode's new rows, and its clock unless that is the recorded one."""
        rows, clock = self.corpus.rows(index, list(features)), None
        with reading_episode(self.corpus.file(index), index):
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

    def clips(self, camera: str, together: bool) -> Iterator[Clip | None]:
        """Of each episode, as recorded. `together` lets neighbours that keep their timing be copied as one."""
        clips = (self.corpus.clip(index, camera) for index in self.episodes)
        filmed = self.corpus.video_file(self.episodes[0], camera)
        return in_stretches(filter(None, clips)) if filmed and together and not self.retimer else clips

    def frames(self, index: int, camera: str, clip: Clip | None, chosen: Ints) -> Iterator[av.VideoFrame]:
        if clip:
            return _decoded(clip, chosen, index, camera)
        return (av.VideoFrame.from_ndarray(picture, "rgb24") for picture in self.corpus.pictures(index, camera, chosen))

    def size(self, cameras: Sequence[str]) -> float:
        """About how many bytes the chosen episodes take in the source."""
        meta = self.corpus.meta
        chosen, total = np.isin(meta.episodes.indices, self.episodes), 0.0
        for files in episode_files(self.corpus, cameras):
            shares = np.bincount(files.codes, meta.episodes.lengths * chosen) / np.maximum(
                np.bincount(files.codes, meta.episodes.lengths), 1
            )
            total += sum(shares[code] * (files.size(code) or 0) for code in np.flatnonzero(shares).tolist())
        return total


def _decoded(clip: Clip, chosen: Ints, index: int, camera: str) -> Iterator[av.VideoFrame]:
    with reading_video(clip.video.path, index, camera):
        yield from decode_frames(clip.video, clip.numbers[chosen])
