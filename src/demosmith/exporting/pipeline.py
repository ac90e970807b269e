"""Write the episodes of the sources, one after another, into a new dataset."""

import itertools
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np
import pyarrow as pa
from PIL import UnidentifiedImageError

from demosmith.corpus.features import is_depth
from demosmith.corpus.lerobot.metadata import stored_statistics
from demosmith.corpus.lerobot.writing import DatasetWriter, Layout
from demosmith.corpus.video import Clip
from demosmith.corpus.video_writing import encode_clip
from demosmith.errors import DatasetError
from demosmith.exporting.extras import Extras, own_field_types, renumbered_splits
from demosmith.exporting.sources import Source
from demosmith.exporting.tasks import TaskList
from demosmith.machine import Threads
from demosmith.progress import Progress
from demosmith.storage import check_space

# Frames are written with a keyframe every other frame, which often takes more room than the source did.
ROOM_TO_SPARE = 1.2


@dataclass(frozen=True)
class _Pending:
    """An episode whose videos may still be being encoded."""

    index: int
    rows: pa.Table
    clips: Mapping[str, Future[Clip]]
    fields: Mapping[str, Any]


class Exporter:
    def __init__(self, sources: Sequence[Source], layout: Layout, folder: Path, notes: list[str]) -> None:
        self._sources, self._layout, self._folder = sources, layout, folder
        self._features = {key: dict(feature) for key, feature in layout.features.items()}
        self._videos = layout.keys_of("video")
        self._tasks = TaskList(text for source in sources for text in _tasks_of(source))
        unchanged = len(sources) == 1 and not sources[0].retimer and _is_whole(sources[0])
        self._extras = [Extras(source.corpus.meta, folder, layout.fps, unchanged, notes) for source in sources]
        self.copied = self.encoded = 0

    def write(self, progress: Progress, last_files: Mapping[str, str]) -> int:
        """Write the dataset, and give its number of frames. `last_files` maps paths to texts."""
        check_space(self._folder, ROOM_TO_SPARE * sum(source.size(self._videos) for source in self._sources))
        first, cameras = self._sources[0], self._layout.keys_of("video", "image")
        writer = DatasetWriter(
            self._folder,
            self._layout,
            self._tasks.texts,
            given_statistics=stored_statistics(
                first.corpus.meta, [key for key in cameras if is_depth(key, self._features[key])]
            ),
            own_fields=own_field_types([source.corpus.meta for source in self._sources])
            if self._layout.joined
            else None,
            longest=round(
                max(max(s.corpus.lengths.values()) / s.corpus.fps for s in self._sources) * self._layout.fps * 2
            ),
        )
        total = sum(len(source.episodes) for source in self._sources)
        with writer, TemporaryDirectory(dir=self._folder) as scratch, Threads() as workers:
            for pending in progress(workers.ahead(self._episodes(workers, Path(scratch))), "Writing", total):
                _add(writer, pending, Path(scratch))
            for extras in self._extras:
                extras.copy_whole_files(cameras)
            for name, text in last_files.items():
                (self._folder / name).write_text(text, encoding="utf-8")
            writer.finish(self._info())
        return writer.frames

    def _episodes(self, workers: Threads, scratch: Path) -> Iterator[_Pending]:
        numbers = itertools.count()
        for source, extras in zip(self._sources, self._extras, strict=True):
            recorded = {camera: source.clips(camera, together=self._layout.joined) for camera in self._videos}
            for index in source.episodes:
                rows, clock = source.rows(index, self._features, self._tasks)
                chosen = clock.nearest_frames if clock else np.arange(len(rows))
                clips = {}
                for camera, own in recorded.items():
                    clip = next(own)
                    if clip and not clock and (clip.within or clip.stands_alone):
                        clips[camera] = self._copied(clip)
                    else:
                        clips[camera] = self._encoded(
                            source.frames(index, camera, clip, chosen), camera, workers, scratch
                        )
                yield _Pending(index, rows, clips, extras.episode(index, next(numbers), clock))

    def _copied(self, clip: Clip) -> Future[Clip]:
        self.copied += 1
        ready: Future[Clip] = Future()
        ready.set_result(clip)
        return ready

    def _encoded(self, frames: Iterator[av.VideoFrame], camera: str, workers: Threads, scratch: Path) -> Future[Clip]:
        self.encoded += 1
        path, depth = scratch / f"{uuid.uuid4().hex}.mp4", is_depth(camera, self._features[camera])
        return workers.consume(lambda own: encode_clip(own, path, self._layout.fps, depth), frames)

    def _info(self) -> dict[str, Any]:
        """Further entries of `info.json`. Where sources disagree, the first one's count."""
        info: dict[str, Any] = {}
        for extras in reversed(self._extras):
            for key, value in extras.info.items():
                info[key] = {**value, **info[key]} if key in extras.by_episode and key in info else value
        first = self._sources[0]
        return info | (renumbered_splits(first.corpus.meta, first.episodes) if len(self._sources) == 1 else {})


def _add(writer: DatasetWriter, pending: _Pending, scratch: Path) -> None:
    clips = {camera: clip.result() for camera, clip in pending.clips.items()}
    try:
        writer.add(pending.rows, clips, pending.fields)
    except (ValueError, av.FFmpegError, UnidentifiedImageError) as error:
        if isinstance(error, OSError) and error.errno and error.errno > 0:
            raise  # the output's disk, not the source
        raise DatasetError(
            f"episode {pending.index}: its pictures or columns are damaged, or unlike those of the others "
            f"({str(error).partition(chr(10))[0]}).\nLeave it out with --exclude {pending.index}."
        ) from error
    for clip in clips.values():
        if clip.video.path.parent == scratch:
            clip.video.path.unlink()


def _is_whole(source: Source) -> bool:
    return list(source.episodes) == list(range(len(source.corpus.lengths)))


def _tasks_of(source: Source) -> list[str]:
    """In the source's order. A subset keeps only those that its episodes list."""
    meta = source.corpus.meta
    listed = {text for index in source.episodes for text in meta.episodes[index].tasks}
    return [
        text for _, text in sorted(meta.tasks.items()) if text in listed or len(source.episodes) == len(meta.episodes)
    ]
