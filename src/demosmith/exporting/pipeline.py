"""Write the episodes of the sources, one after another, into a new dataset."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import av
import pyarrow as pa
from PIL import UnidentifiedImageError

from demosmith.corpus.features import is_depth
from demosmith.corpus.files import bytes_needed
from demosmith.corpus.lerobot.metadata import stored_statistics
from demosmith.corpus.lerobot.writing import DatasetWriter, Layout
from demosmith.corpus.lerobot.writing.listings import write_indexed_texts
from demosmith.corpus.shards import cut, noted, noting
from demosmith.corpus.video import Clip, whole_clip
from demosmith.errors import DatasetError, some_of
from demosmith.exporting.annotations import Annotations
from demosmith.exporting.card import CARD_FILE, dataset_card
from demosmith.exporting.extras import Extras, merged_info, own_field_types
from demosmith.exporting.local_paths import LocalPaths
from demosmith.exporting.origin import Origin
from demosmith.exporting.pieces import Order, Piece, prepare
from demosmith.exporting.result import RECORD_FILE, provenance
from demosmith.exporting.side_files import Destination, SideFiles
from demosmith.exporting.sources import Source
from demosmith.exporting.splits import arrange
from demosmith.exporting.tasks import MODALITY_FILE, SUBTASKS_FILE, TextList, read_subtasks, task_columns
from demosmith.exporting.terms import read_terms
from demosmith.files.outputs import check_space
from demosmith.running.job import Job

# Frames are written with a keyframe every other frame, which often takes more room than the source did.
ROOM_TO_SPARE = 1.2
FRAMES_PER_SHARD = 100_000
FILMED_FRAMES_PER_SHARD = 1500


@dataclass(frozen=True)
class _Part:
    """A source, and what it brings beside its rows and videos."""

    origin: Origin
    annotations: Annotations
    extras: Extras
    files: SideFiles
    task_columns: set[str]
    tasks: Mapping[int, str]
    subtasks: Mapping[int, str]


class Exporter:
    def __init__(
        self, origins: Sequence[Origin], layout: Layout, folder: Path, include: Sequence[str], notes: list[str]
    ) -> None:
        self._origins = origins
        self._sources = [origin.source for origin in origins]
        self._folder = folder
        self._notes = notes
        self._paths = LocalPaths()
        self._layout = layout
        self._videos = layout.keys_of("video")
        self._muted: set[str] = set()
        self.arrangement = arrange(self._sources, notes)
        self._destination = Destination(folder, layout, self._paths)
        self._terms = read_terms([source.corpus for source in self._sources], [own.folder for own in origins])
        self._parts = [self._part(origin, include) for origin in origins]
        self._tasks = TextList(text for part in self._parts for text in _tasks_of(part))
        self._subtasks = TextList(text for part in self._parts for _, text in sorted(part.subtasks.items()))
        self.copied = self.encoded = 0

    @property
    def files_left_out(self) -> list[list[str]]:
        return [part.files.left_out for part in self._parts]

    def write(self, job: Job) -> int:
        """Write the dataset, and give its number of frames."""
        check_space(self._folder, ROOM_TO_SPARE * sum(map(self._room, self._sources)))
        with self._writer() as writer:
            for at, episodes in self.arrangement.runs:
                part = self._parts[at]
                with part.origin.numbering.in_errors():
                    for piece, clips in self._pieces(replace(part.origin.source, episodes=episodes), job):
                        self._add(writer, part, piece, clips)
            self._write_side_files()
            info = merged_info([part.extras for part in self._parts], self._notes)
            writer.finish(self._paths.removed(info, "info.json") | {"splits": self.arrangement.splits})
        if muted := sorted(self._muted | writer.muted):
            self._notes.append(f"The sound in the videos of {some_of(muted)} is left out.")
        if self._paths.found:
            self._notes.append(f"Local paths are cut down to their last part in: {some_of(self._paths.found)}.")
        return writer.frames

    def _part(self, origin: Origin, include: Sequence[str]) -> _Part:
        corpus = origin.source.corpus
        in_place = [(0, index) for index in range(len(corpus.lengths))]
        renumbers = bool(corpus.lost_with(())) or self.arrangement.episodes != in_place
        unchanged = not renumbers and not origin.source.retimer
        annotations = Annotations(corpus.fps, self._layout.fps)
        return _Part(
            origin,
            annotations,
            Extras(corpus.meta, annotations, renumbers),
            SideFiles(origin.folder, corpus.meta, annotations, self._destination, include, unchanged),
            task_columns(self._layout.features, origin.folder.files.get(MODALITY_FILE)),
            self._paths.removed(dict(corpus.meta.tasks), "the tasks"),
            self._paths.removed(read_subtasks(origin.folder.files.get(SUBTASKS_FILE)), "the sub-tasks"),
        )

    def _writer(self) -> DatasetWriter:
        features = {key: self._paths.removed(dict(own), "info.json") for key, own in self._layout.features.items()}
        layout = replace(self._layout, features=features)
        catalogs = [source.corpus.meta for source in self._sources]
        seconds = max(max(source.corpus.lengths.values()) / source.corpus.fps for source in self._sources)
        depth = [key for key in self._videos if is_depth(key, layout.features[key])]
        return DatasetWriter(
            self._folder,
            layout,
            self._tasks.texts,
            given_statistics=stored_statistics(catalogs[0], depth),
            own_fields=own_field_types(catalogs) if layout.joined else None,
            longest=round(seconds * layout.fps * 2),
        )

    def _write_side_files(self) -> None:
        for terms in self._terms:
            for name, content in terms.files.items():
                (self._folder / name).parent.mkdir(exist_ok=True)
                (self._folder / name).write_bytes(content)
        self._destination.write_tables()
        for part in self._parts:
            part.files.finish()
            notes = [*part.files.notes(), *part.extras.notes(), *part.annotations.notes()]
            self._notes += map(part.origin.numbering.note, notes)
        if self._subtasks.texts:
            write_indexed_texts(self._folder / SUBTASKS_FILE, "subtask", self._subtasks.texts)
        card = dataset_card(self._origins, self._terms, self._layout, self._paths, self._notes)
        (self._folder / CARD_FILE).write_text(card, encoding="utf-8", errors="replace")
        record = LocalPaths().removed(provenance(self._origins, self.arrangement, self._layout), RECORD_FILE)
        (self._folder / RECORD_FILE).write_text(json.dumps(record) + "\n", encoding="utf-8")

    def _room(self, source: Source) -> float:
        """What workers have prepared is kept until the export is whole."""
        return sum(bytes_needed(source.corpus, source.episodes, self._videos, whole_files=False)) * (
            2 if source.retimer else 1
        )

    def _pieces(self, source: Source, job: Job) -> Iterator[tuple[Piece, Mapping[str, Clip]]]:
        """Each with the clips that are known to be copied."""
        corpus = source.corpus
        cameras = self._layout.keys_of("video", "image")
        shards = cut(corpus.lengths, source.episodes, FILMED_FRAMES_PER_SHARD if cameras else FRAMES_PER_SHARD)
        found = {camera: source.copyable_clips(camera, together=self._layout.joined) for camera in self._videos}
        copies: dict[int, dict[str, Clip]] = {}
        spare = FILMED_FRAMES_PER_SHARD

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

    def _add(self, writer: DatasetWriter, part: _Part, piece: Piece, copies: Mapping[str, Clip]) -> None:
        corpus = part.origin.source.corpus
        index = piece.index
        clips = dict(copies)
        rows = self._rows(part, piece)
        scratch = {camera: self._folder / f".{place}.mp4" for place, camera in enumerate(piece.videos)}
        for camera, path in scratch.items():
            path.write_bytes(piece.videos[camera])
            clips[camera] = whole_clip(path)
        clips |= {
            camera: clip for camera in self._videos if camera not in clips and (clip := corpus.clip(index, camera))
        }
        self.copied = self.copied + len(clips) - len(scratch)
        self.encoded = self.encoded + len(scratch)
        self._muted.update(piece.muted)
        fields = self._fields(part, piece, writer.episodes)
        part.files.add_episode(index, writer.episodes, piece.clock)
        try:
            writer.add(rows, clips, fields)
        except (ValueError, av.FFmpegError, UnidentifiedImageError) as error:
            if isinstance(error, OSError) and error.errno and error.errno > 0:
                raise  # the output's disk, not the source
            raise DatasetError(
                f"its pictures or columns are damaged, or unlike those of the others "
                f"({str(error).partition(chr(10))[0]}).",
                episode=index,
            ) from error
        for path in scratch.values():
            path.unlink()

    def _rows(self, part: _Part, piece: Piece) -> pa.Table:
        tasks = part.tasks
        if unknown := set(piece.rows["task_index"].unique().to_pylist()) - set(tasks):
            raise DatasetError(
                f"its task_index has {some_of(unknown)}, which the list of tasks lacks.\nAdd the task to that list.",
                episode=piece.index,
            )
        rows = self._tasks.renumbered(piece.rows, part.task_columns, tasks)
        if part.subtasks:
            rows = self._subtasks.renumbered(rows, ["subtask_index"], part.subtasks)
        return self._paths.removed_from_rows(rows)

    def _fields(self, part: _Part, piece: Piece, number: int) -> dict[str, Any]:
        fields = part.extras.add_episode(piece.index, number, piece.clock)
        tasks = part.tasks
        if type(task := fields.get("task_index")) is int and task in tasks:
            fields["task_index"] = self._tasks.number(tasks[task])
        return {key: self._paths.removed(value, f"the episodes' {key}") for key, value in fields.items()}


def _tasks_of(part: _Part) -> list[str]:
    """In the source's order. A subset keeps only those that its episodes list."""
    source = part.origin.source
    meta = source.corpus.meta
    listed = {text for index in source.episodes for text in meta.episodes[index].tasks}
    whole = len(source.episodes) == len(meta.episodes)
    return [part.tasks[number] for number, text in sorted(meta.tasks.items()) if whole or text in listed]
