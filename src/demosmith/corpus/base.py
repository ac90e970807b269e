"""The format-free view of a dataset that every job works on."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demosmith.arrays import Floats, Ints, Picture, distinct, sides_of
from demosmith.corpus.catalog import Catalog
from demosmith.corpus.columns import column_values, has_column
from demosmith.corpus.edits import Edits
from demosmith.corpus.features import BOOKKEEPING, is_depth
from demosmith.corpus.gaps import TIMESTAMPS, spans_in, without_false_gaps
from demosmith.corpus.reading import reading_episode
from demosmith.corpus.skills import Segment, listed_segments
from demosmith.corpus.vectors import Columns, Vector, find_vectors
from demosmith.corpus.video import Clip, decode_pictures
from demosmith.errors import DatasetError, MalformedError, UsageError, some_of

TASK_ID = "task_id"


@dataclass(frozen=True)
class ReadOptions:
    """How to open a dataset. `fps` counts only where the format stores no frame rate.

    If `lenient`, metadata that a crash truncated is rebuilt from the rows, and unreadable episodes are `lost`.
    """

    columns: Columns
    fps: float | None
    lenient: bool


@dataclass(frozen=True)
class Camera:
    """A picture stream. `present` is false for one that is declared but has no file at all."""

    name: str
    depth: bool
    present: bool


@dataclass(frozen=True)
class Episode:
    """One demonstration: `actions` is (N, A), and `states` is (N, S) with S = 0 if none is recorded.

    `spans` says how many frames each row lasted, if the recorder dropped some. `task_id` is the dataset's own, if any.
    """

    index: int
    task: str
    actions: Floats
    states: Floats
    spans: Floats | None = None
    task_id: str = ""

    def __len__(self) -> int:
        return len(self.actions)


class Corpus(ABC):
    """A dataset, read one episode at a time. Threads may share one: a reader replaces a cached value whole.

    `lengths` are as the metadata states them. `notes` are the oddities that the reader has worked around so far.
    """

    # Prefixes of the names of the files that every episode needs.
    metadata_files: tuple[str, ...] = ()

    def __init__(self, meta: Catalog, columns: Columns) -> None:
        self.meta = meta
        self.root = meta.root
        self.place = meta.root  # as it was given, which may be a folder around the root
        self.fps = meta.fps
        self.robot = meta.robot
        self.action, self.state = find_vectors(meta, columns)
        self.notes: set[str] = set()
        self.edits = Edits()
        self.reopen: tuple[Any, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only how it was opened, so that a worker opens the dataset for itself."""
        return self.reopen

    @abstractmethod
    def table(self, index: int, columns: Sequence[str] | None = None) -> pa.Table:
        """The episode's rows as they are stored: all columns, or those of `columns` that exist."""

    @abstractmethod
    def file(self, index: int) -> Path:
        """The file that holds the episode's rows."""

    def video_file(self, index: int, camera: str) -> Path | None:
        """The episode's video. None if the pictures are stored with the rows, or the metadata names none."""
        return None

    def clip(self, index: int, camera: str) -> Clip | None:
        """Where the episode's frames lie in the camera's video, if it has one."""
        return None

    def segments(self, index: int) -> list[Segment]:
        with reading_episode(self.root, index):
            return listed_segments(self.meta.episodes[index].fields.get("action_config"))

    @property
    def annotated(self) -> Iterable[int]:
        """The episodes that may have segments."""
        return self.meta.episodes if "action_config" in self.meta.episodes.names else ()

    def gather_notes(self) -> None:
        """Add the notes of the parts, after they were read directly."""
        for part in self.parts:
            if part is not self:
                self.notes.update(f"{part.root.name}: {note}" for note in tuple(part.notes))

    def locate(self, index: int) -> tuple["Corpus", int]:
        """The dataset that an episode is in, and its number there."""
        return self, index

    @property
    def recorded(self) -> "Corpus":
        """One dataset without its `edits`."""
        return self

    def first_frame(self, index: int) -> int:
        """The recorded frame with which the episode begins."""
        return self.edits.trim.get(index, range(0)).start

    @property
    def parts(self) -> Sequence["Corpus"]:
        return [self]

    @property
    def usual_columns(self) -> list[str]:
        return [*self.action.columns, *self.state.columns, *BOOKKEEPING]

    @property
    def episode_columns(self) -> list[str]:
        """The columns that an `Episode` is made from."""
        return [*self.action.columns, *self.state.columns, "task_index", TASK_ID, *TIMESTAMPS]

    @cached_property
    def lengths(self) -> Mapping[int, int]:
        return dict(zip(self.meta.episodes.indices.tolist(), self.meta.episodes.lengths.tolist(), strict=True))

    @property
    def lost(self) -> Mapping[int, str]:
        """Episode → why it cannot be read. Empty unless the corpus was opened leniently.

        A lost episode is in `lengths` only if the metadata still lists it.
        """
        return self.lost_with(self.meta.keys_of("video"))

    def lost_with(self, cameras: Iterable[str]) -> Mapping[int, str]:
        """The episodes that are lost to a job that needs the rows and only these cameras."""
        return {}

    def task_spellings(self) -> Mapping[int, Sequence[str]]:
        """Each task's number → the ways in which the dataset writes it."""
        return {number: [text] for number, text in self.meta.tasks.items()}

    def tasks_in_rows(self) -> Mapping[int, str]:
        """Episode → its task as loaders see it. Empty, with nothing read, unless the metadata contradicts itself."""
        return {}

    @cached_property
    def cameras(self) -> tuple[Camera, ...]:
        keys = self.meta.keys_of("video", "image")
        return tuple(Camera(key, is_depth(key, self.meta.features[key]), self._has_files(key)) for key in keys)

    def episode(self, index: int) -> Episode:
        if index not in self.lengths:
            raise UsageError(f"{self.root} has no episode {index}.\nIt has {some_of(self.lengths)}.")
        rows = self.table(index, self.episode_columns)
        stated = self.lengths[index]
        if len(rows) != stated:
            self.notes.add(f"Episode {index} has {len(rows)} rows, not the {stated} that the metadata says.")
        return self.episode_from(index, rows)

    def episode_from(self, index: int, rows: pa.Table) -> Episode:
        """Make an `Episode` of rows that are already read."""
        with reading_episode(self.file(index), index):
            task = self.task_in(index, rows)
            actions = _vector_values(rows, self.action, index)
            states = _vector_values(rows, self.state, index)
            spans = spans_in(rows, self.fps)
        if spans is not None:
            spans = without_false_gaps(spans, states)
        return Episode(index, task, actions, states, spans, self._task_id(index, rows))

    def rows(self, index: int, columns: Sequence[str]) -> pa.Table:
        """Those of the episode's `columns` that exist, with a `task_index` even if the file has none."""
        rows = self.table(index, [*columns, "task_index"])
        if "task_index" in rows.column_names:
            return rows
        listed = self.meta.episodes[index].tasks[:1]
        numbers = [number for number, text in self.meta.tasks.items() if text in listed or len(self.meta.tasks) == 1]
        if not numbers:
            problem = "it has no task_index column, and no known task in the metadata"
            raise DatasetError(f"{problem}.\nList its task there.", episode=index)
        return rows.append_column("task_index", pa.array(np.full(len(rows), numbers[0])))

    def pictures(self, index: int, camera: str, frames: Ints, size: int | Ints | None = None) -> Iterator[Picture]:
        """The RGB pictures of `frames`, which must not decrease. `size` scales them to squares: all, or each.

        They are located at once and decoded lazily, so the iterator may be handed to another thread.
        """
        if clip := self.clip(index, camera):
            return _decode_clip(clip, frames, size, index, camera)
        with reading_episode(self.file(index), index, camera):
            stored = self._stored_pictures(index, camera, frames)
        return self._decode(stored, index, camera, size)

    def depth_maps(self, index: int, camera: str, frames: Ints) -> Iterator[NDArray[Any]]:
        """The (H, W) values of `frames`, as stored, for a depth camera that is kept as arrays and not as pictures."""
        raise NotImplementedError

    def _has_files(self, camera: str) -> bool:
        return True

    def _stored_pictures(self, index: int, camera: str, frames: Ints) -> Iterator[bytes | Picture]:
        stored = self.table(index, [camera])[camera].take(frames).to_pylist()
        if not all(isinstance(picture, dict) and picture.get("bytes") for picture in stored):
            raise MalformedError("a row holds no picture")
        return (picture["bytes"] for picture in stored)

    def _decode(self, stored: Iterator[Any], index: int, camera: str, size: int | Ints | None) -> Iterator[Picture]:
        from PIL import Image  # Pillow stays out of a process that reads only rows

        with reading_episode(self.file(index), index, camera):
            for content, side in zip(stored, sides_of(size), strict=False):
                image = Image.fromarray(content) if isinstance(content, np.ndarray) else Image.open(io.BytesIO(content))
                picture = image.convert("RGB")
                yield np.asarray(picture.resize((side, side), Image.Resampling.BICUBIC) if side else picture)

    def _task_id(self, index: int, rows: pa.Table) -> str:
        if has_column(rows, TASK_ID):
            return str(rows[TASK_ID][0].as_py())
        return str(self.meta.episodes[index].fields.get(TASK_ID)) if TASK_ID in self.meta.episodes.names else ""

    def task_in(self, index: int, rows: pa.Table) -> str:
        """The task that all the rows name. If they name several, those are sub-steps, and the metadata decides."""
        used = distinct(column_values(rows["task_index"])[:, 0]) if has_column(rows, "task_index") else []
        labels = [self.meta.tasks[number] for number in used if number in self.meta.tasks]
        if len(labels) == 1 and not self.meta.states_tasks:
            return labels[0]
        return self.meta.task_of(index) or next(iter(labels), "")


def _vector_values(rows: pa.Table, vector: Vector, episode: int) -> Floats:
    values = np.empty((len(rows), len(vector.names)), order="F")  # channel by channel, since most work runs along time
    for column, place in vector.slices.items():
        stored = column_values(rows[column])
        if stored.dtype == object:
            raise MalformedError(f"its column {column} does not hold numbers")
        width = place.stop - place.start
        if stored.shape[1] != width:
            problem = f"{column} has {stored.shape[1]} values a frame, but the metadata declares {width}"
            raise DatasetError(f"{problem}.\nCorrect its shape there.", episode=episode)
        values[:, place] = stored
    return values


def _decode_clip(clip: Clip, frames: Ints, size: int | Ints | None, index: int, camera: str) -> Iterator[Picture]:
    with reading_episode(clip.video.path, index, camera):
        yield from decode_pictures(clip.video, clip.numbers[frames], size)


def choose_cameras(corpus: Corpus, names: Sequence[str] | None) -> list[Camera]:
    """The cameras of these names, or all. The last part of a name will do: `top` for `observation.images.top`."""
    if names is None:
        return list(corpus.cameras)
    chosen = []
    for name in names:
        exact = [camera for camera in corpus.cameras if camera.name == name]
        suffix = f".{name}".lower()
        matches = exact or [camera for camera in corpus.cameras if f".{camera.name}".lower().endswith(suffix)]
        if len(matches) != 1:
            known = some_of((camera.name for camera in corpus.cameras), 20) or "none"
            problem = f"the dataset has {len(matches) or 'no'} cameras called {name}"
            raise UsageError(f"{problem}.\nIts cameras are: {known}.")
        chosen += matches
    return [camera for camera in corpus.cameras if camera in chosen]
