"""The part of an export that workers do: retime an episode's rows, and encode the videos that cannot be copied."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import pyarrow as pa

from demosmith.arrays import Ints
from demosmith.corpus import Corpus, is_depth, reading_episode
from demosmith.corpus.gaps import TIMESTAMPS
from demosmith.corpus.lerobot.writing import Layout
from demosmith.corpus.shards import collect_notes, shards_of, with_notes
from demosmith.corpus.video import Clip, decode_frames
from demosmith.corpus.video_writing import encode_clip
from demosmith.exporting.depth import array_depth_cameras, depth_column
from demosmith.exporting.features import cast_to_features
from demosmith.exporting.pictures import PictureFormat
from demosmith.exporting.sources.source import Source
from demosmith.exporting.video_copying import copyable_clips
from demosmith.retiming.apply import Retimer
from demosmith.retiming.clock import Clock
from demosmith.retiming.plan import Plan
from demosmith.running.job import Job

# Episode → the cameras whose video may need encoding.
Shard = dict[int, list[str]]


@dataclass(frozen=True)
class PreparedEpisode:
    """`clock` is None if the timing is as recorded. `encoded` maps cameras to MP4 files; `muted` lost their sound."""

    index: int
    rows: pa.Table
    clock: Clock | None
    encoded: Mapping[str, bytes]
    muted: Sequence[str]


def prepare_episodes(
    source: Source,
    episodes: Sequence[int],
    layout: Layout,
    formats: Mapping[str, PictureFormat],
    job: Job,
    frames_per_shard: int,
) -> Iterator[tuple[PreparedEpisode, Mapping[str, Clip]]]:
    """Yield each episode in order, with the clips that are known to need no encoding. Names are the source's."""
    corpus = source.corpus
    layout = replace(layout, features=source.renaming.old_keys(layout.features))
    formats = source.renaming.old_keys(formats)
    cameras = layout.keys_of("video")
    resizes = any(wanted.size for wanted in formats.values())
    clips = {camera: copyable_clips(source, episodes, camera, layout.joined, formats[camera]) for camera in cameras}
    copied: dict[int, dict[str, Clip]] = {}
    encoded_frames = 0

    def shard_of(indices: Sequence[int]) -> Shard:
        for index in indices:
            copied[index] = {camera: clip for camera in cameras if (clip := next(clips[camera]))}
        return {index: [camera for camera in cameras if camera not in copied[index]] for index in indices}

    def runs_inline(shard: Shard) -> bool:
        """Copying, and encoding up to one shard's worth of frames in all, take less time than starting workers."""
        nonlocal encoded_frames
        frames = sum(corpus.lengths[index] * len(to_encode) for index, to_encode in shard.items())
        encoded_frames += frames
        return not (source.retimer or resizes) and (not frames or encoded_frames <= frames_per_shard)

    groups = shards_of(corpus.lengths, episodes, frames_per_shard)
    work = partial(with_notes, corpus, _Preparer(corpus, source.plan, source.retimer, layout, formats))
    for read in job.stream(work, map(shard_of, groups), "Writing", len(groups), runs_inline):
        for episode in collect_notes(corpus, read()):
            yield episode, copied.pop(episode.index)


@dataclass(frozen=True)
class _Preparer:
    """Prepares a shard. It is pickled for the workers, so it holds only what they need of the source."""

    corpus: Corpus
    plan: Plan | None
    retimer: Retimer | None
    layout: Layout
    formats: Mapping[str, PictureFormat]

    def __call__(self, shard: Shard) -> list[PreparedEpisode]:
        return [self._prepare(index, cameras) for index, cameras in shard.items()]

    def _prepare(self, index: int, cameras: Sequence[str]) -> PreparedEpisode:
        depth_cameras = [camera for camera in array_depth_cameras(self.corpus) if camera in self.layout.features]
        rows, clock = self._retimed_rows(index, depth_cameras)
        frames = clock.nearest_frames if clock else np.arange(len(rows))
        rows = rows.take(np.arange(len(rows)))  # a slice would be pickled with the whole table behind it
        for camera in depth_cameras:
            with reading_episode(self.corpus.file(index), index):
                # v2 loaders read a 16-bit picture as signed numbers.
                column = depth_column(self.corpus.depth_maps(index, camera, frames), as_floats=not self.layout.joined)
            rows = rows.append_column(camera, column)
        for camera in self.layout.keys_of("image"):
            if self.formats[camera].size:
                resized = self.formats[camera].resized_column(self.corpus.pictures(index, camera, frames))
                rows = rows.drop_columns(camera).append_column(camera, resized)
        encoded = {}
        muted = []
        for camera in cameras:
            clip = self.corpus.clip(index, camera)
            wanted = self.formats[camera]
            if clock or not (clip and clip.stands_alone and wanted.fits(clip.video)):
                pictures = wanted.resized_frames(self._video_frames(index, camera, clip, frames))
                codec = wanted.codec or (clip.video.codec if clip else None)
                depth = is_depth(camera, self.layout.features[camera])
                with TemporaryDirectory() as folder:
                    video = encode_clip(pictures, Path(folder, "clip.mp4"), self.layout.fps, depth, codec)
                    encoded[camera] = video.read_bytes()
                if clip and clip.video.has_audio:
                    muted.append(camera)
        return PreparedEpisode(index, rows, clock, encoded, muted)

    def _retimed_rows(self, index: int, skipped: Sequence[str]) -> tuple[pa.Table, Clock | None]:
        features = {key: feature for key, feature in self.layout.features.items() if key not in skipped}
        rows = self.corpus.rows(index, [*features, *TIMESTAMPS, *self.corpus.state.columns])
        episode = self.corpus.episode_from(index, rows) if self.retimer else None
        with reading_episode(self.corpus.file(index), index):
            rows = cast_to_features(rows, features)
        if not (self.retimer and episode):
            return rows, None
        clock = Clock.recorded(len(rows), episode.spans)
        solved = None
        if self.plan:
            planned = self.plan.match(episode)
            episode = planned.episode
            solved = planned.solved
            clock = planned.timing.episode_clock
        clock = clock.scaled(self.retimer.rate_ratio)
        return self.retimer.retimed(rows, episode, clock, solved), None if clock.as_recorded else clock

    def _video_frames(self, index: int, camera: str, clip: Clip | None, frames: Ints) -> Iterator[av.VideoFrame]:
        if clip:
            with reading_episode(clip.video.path, index, camera):
                yield from decode_frames(clip.video, clip.numbers[frames])
        else:
            for picture in self.corpus.pictures(index, camera, frames):
                yield av.VideoFrame.from_ndarray(picture, "rgb24")
