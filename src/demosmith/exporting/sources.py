"""A dataset that is being exported, and its episodes on their new clocks."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import av
import pyarrow as pa

from demosmith.arrays import Ints
from demosmith.corpus.base import Corpus
from demosmith.corpus.gaps import TIMESTAMPS
from demosmith.corpus.reading import reading_episode
from demosmith.corpus.video import Clip, decode_frames
from demosmith.exporting.schema import conformed
from demosmith.exporting.stretches import in_stretches
from demosmith.retiming.apply import Retimer
from demosmith.retiming.clock import Clock
from demosmith.retiming.plan import Plan


@dataclass(frozen=True)
class Source:
    """`retimer` is there if a `plan`, another frame rate or dropped frames give the `episodes` new clocks."""

    corpus: Corpus
    episodes: Sequence[int]
    plan: Plan | None
    retimer: Retimer | None

    def rows(self, index: int, features: Mapping[str, Mapping[str, Any]]) -> tuple[pa.Table, Clock | None]:
        """The episode's new rows, and its clock unless that is the recorded one."""
        rows = self.corpus.rows(index, [*features, *TIMESTAMPS])
        clock = None
        episode = self.corpus.episode_from(index, rows) if self.retimer else None
        with reading_episode(self.corpus.file(index), index):
            rows = conformed(rows, features)
        if self.retimer and episode:
            clock = Clock.recorded(len(rows), episode.spans)
            if self.plan:
                planned = self.plan.match(episode)
                episode = planned.episode
                clock = planned.timing.episode_clock
            clock = clock.scaled(self.retimer.rate_ratio)
            rows = self.retimer.retimed(rows, episode, clock)
        return rows, None if clock is None or clock.as_recorded else clock

    def copyable_clips(self, camera: str, together: bool) -> Iterator[Clip | None]:
        """Of each episode, if it surely needs no encoding. `together` lets neighbours be copied as one."""
        if self.retimer or not self.corpus.video_file(self.episodes[0], camera):
            return itertools.repeat(None)
        clips = filter(None, (self.corpus.clip(index, camera) for index in self.episodes))
        return (
            clip if clip.within or clip.stands_alone else None for clip in (in_stretches(clips) if together else clips)
        )

    def frames(self, index: int, camera: str, clip: Clip | None, chosen: Ints) -> Iterator[av.VideoFrame]:
        if clip:
            return _decoded(clip, chosen, index, camera)
        return (av.VideoFrame.from_ndarray(picture, "rgb24") for picture in self.corpus.pictures(index, camera, chosen))


def _decoded(clip: Clip, chosen: Ints, index: int, camera: str) -> Iterator[av.VideoFrame]:
    with reading_episode(clip.video.path, index, camera):
        yield from decode_frames(clip.video, clip.numbers[chosen])
