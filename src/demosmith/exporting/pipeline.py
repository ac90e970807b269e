"""Write the episodes of the sources, one after another, into a new dataset."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import av
from PIL import UnidentifiedImageError

from demosmith.corpus.features import is_depth
from demosmith.corpus.files import bytes_needed
from demosmith.corpus.lerobot.metadata import stored_statistics
from demosmith.corpus.lerobot.writing import DatasetWriter, Layout
from demosmith.corpus.reading import reading_episode
from demosmith.corpus.shards import cut, noted, noting
from demosmith.corpus.video import Clip, whole_clip
from demosmith.errors import DatasetError
from demosmith.exporting.extras import Extras, own_field_types, renumbered_splits
from demosmith.exporting.pieces import Order, Piece, prepare
from demosmith.exporting.sources import Source
from demosmith.exporting.tasks import TaskList
from demosmith.jobs import Job
from demosmith.storage import check_space

# Frames are written with a keyframe every other frame, which often takes more room than the source did.
ROOM_TO_SPARE = 1.2
FRAMES_A_SHARD, FILMED_FRAMES_A_SHARD = 100_000, 1500


class Exporter:
    def __init__(self, sources: Sequence[Source], layout: Layout, folder: Path, notes: list[str]) -> None:
        self._sources, self._layout, self._folder = sources, layout, folder
        self._videos = layout.keys_of("video")
        self._tasks = TaskList(text for source in sources for text in _tasks_of(source))
        unchanged = len(sources) == 1 and not sources[0].retimer and _is_whole(sources[0])
        self._extras = [Extras(source.corpus.meta, folder, layout.fps, unchanged, notes) for source in sources]
        self.copied = self.encoded = 0

    def write(self, job: Job, last_files: Mapping[str, str]) -> int:
        """Write the dataset, and give its number of frames. `last_files` maps paths to texts."""
        check_space(self._folder, ROOM_TO_SPARE * sum(map(self._room, self._sources)))
        first, cameras = self._sources[0], self._layout.keys_of("video", "image")
        writer = DatasetWriter(
            self._folder,
            self._layout,
            self._tasks.texts,
            given_statistics=stored_statistics(
                first.corpus.meta, [key for key in cameras if is_depth(key, self._layout.features[key])]
            ),
            own_fields=own_field_types([source.corpus.meta for source in self._sources])
            if self._layout.joined
            else None,
            longest=round(
                max(max(s.corpus.lengths.values()) / s.corpus.fps for s in self._sources) * self._layout.fps * 2
            ),
        )
        with writer:
            for source, extras in zip(self._sources, self._extras, strict=True):
                for piece, clips in self._pieces(source, job):
                    self._add(writer, source, extras, piece, clips)
            for extras in self._extras:
                extras.copy_whole_files(cameras)
            for name, text in last_files.items():
                (self._folder / name).write_text(text, encoding="utf-8")
            writer.finish(self._info())
        return writer.frames

    def _room(self, source: Source) -> float:
        """What workers have prepared is kept until the export is whole."""
        return sum(bytes_needed(source.corpus, source.episodes, self._videos, whole_files=False)) * (
            2 if source.retimer else 1
        )

    def _pieces(self, source: Source, job: Job) -> Iterator[tuple[Piece, Mapping[str, Clip]]]:
        """Each with the clips that are known to be copied."""
        corpus, cameras = source.corpus, self._layout.keys_of("video", "image")
        shards = cut(corpus.lengths, source.episodes, FILMED_FRAMES_A_SHARD if cameras else FRAMES_A_SHARD)
        found = {camera: source.copyable_clips(camera, together=self._layout.joined) for camera in self._videos}
        copies: dict[int, dict[str, Clip]] = {}
        spare = FILMED_FRAMES_A_SHARD

        def order(episodes: Sequence[int]) -> Order:
            copies.update({n: {camera: clip for camera, own in found.items() if (clip := next(own))} for n in episodes})
            return Order(episodes, frozenset((index, camera) for index in episodes for camera in copies[index]))

        def is_light(own: Order) -> bool:
            """Copying is, and so is the first little encoding, for which starting workers would take longer."""
            nonlocal spare
            if source.retimer:
                return False
            frames = sum(
                corpus.lengths[n] for n in own.episodes for name in self._videos if (n, name) not in own.copied
            )
            spare -= frames
            return not frames or spare >= 0

        work = partial(noting, corpus, partial(prepare, source, self._layout))
        for outcome in job.stream(work, map(order, shards), "Writing", len(shards), is_light):
            yield from ((piece, copies.pop(piece.index)) for piece in noted(corpus, outcome))

    def _add(
        self, writer: DatasetWriter, source: Source, extras: Extras, piece: Piece, copies: Mapping[str, Clip]
    ) -> None:
        corpus, index, clips = source.corpus, piece.index, dict(copies)
        with reading_episode(corpus.file(index), index):
            rows = self._tasks.renumbered(piece.rows, corpus.meta.tasks)
        scratch = {camera: self._folder / f".{place}.mp4" for place, camera in enumerate(piece.videos)}
        for camera, path in scratch.items():
            path.write_bytes(piece.videos[camera])
            clips[camera] = whole_clip(path)
        clips |= {
            camera: clip for camera in self._videos if camera not in clips and (clip := corpus.clip(index, camera))
        }
        self.copied, self.encoded = self.copied + len(clips) - len(scratch), self.encoded + len(scratch)
        fields = extras.episode(index, writer.episodes, piece.clock)
        try:
            writer.add(rows, clips, fields)
        except (ValueError, av.FFmpegError, UnidentifiedImageError) as error:
            if isinstance(error, OSError) and error.errno and error.errno > 0:
                raise  # the output's disk, not the source
            raise DatasetError(
                f"episode {index}: its pictures or columns are damaged, or unlike those of the others "
                f"({str(error).partition(chr(10))[0]}).\nLeave it out with --exclude {index}."
            ) from error
        for path in scratch.values():
            path.unlink()

    def _info(self) -> dict[str, Any]:
        """Further entries of `info.json`. Where sources disagree, the first one's count."""
        info: dict[str, Any] = {}
        for extras in reversed(self._extras):
            for key, value in extras.info.items():
                info[key] = {**value, **info[key]} if key in extras.by_episode and key in info else value
        first = self._sources[0]
        return info | (renumbered_splits(first.corpus.meta, first.episodes) if len(self._sources) == 1 else {})


def _is_whole(source: Source) -> bool:
    return list(source.episodes) == list(range(len(source.corpus.lengths)))


def _tasks_of(source: Source) -> list[str]:
    """In the source's order. A subset keeps only those that its episodes list."""
    meta = source.corpus.meta
    listed = {text for index in source.episodes for text in meta.episodes[index].tasks}
    return [
        text for _, text in sorted(meta.tasks.items()) if text in listed or len(source.episodes) == len(meta.episodes)
    ]
