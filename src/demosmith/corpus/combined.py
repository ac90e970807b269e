"""Several datasets as one corpus. Their episodes are numbered from 0, one dataset after another."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demosmith.arrays import Ints, Picture
from demosmith.corpus.base import Corpus, Episode
from demosmith.corpus.catalog import Catalog, EpisodeList
from demosmith.corpus.edits import Edits
from demosmith.corpus.skills import Segment
from demosmith.corpus.vectors import Columns
from demosmith.corpus.video import Clip
from demosmith.errors import DatasetError, UsageError, some_of


class CombinedCorpus(Corpus):
    """Passes each read on to the part that holds the episode. It has the cameras that all parts have."""

    def __init__(self, parts: Sequence[Corpus]) -> None:
        first = parts[0]
        if len({part.root for part in parts}) < len(parts):
            raise UsageError("a dataset is given twice.\nGive each one once.")
        self._parts = parts
        self._starts = part_starts(parts)
        super().__init__(self._catalog(parts), Columns(first.action.columns, first.state.columns))
        self.edits = combined_edits(parts)
        self._note_cameras()
        self.gather_notes()

    @staticmethod
    def _catalog(parts: Sequence[Corpus]) -> Catalog:
        for part in parts[1:]:
            if cause := difference(parts[0], part):
                raise DatasetError(
                    f"the datasets cannot form one corpus: {cause}.\n"
                    "Work on them one at a time, or match their frame rates with `demosmith export --fps`."
                )
        return combined_catalog(parts)

    def _note_cameras(self) -> None:
        cameras = {key for part in self._parts for key in part.meta.keys_of("video", "image")}
        if lacking := sorted(cameras - self.meta.features.keys()):
            self.notes.add(f"Cameras that not every dataset has are left out: {some_of(lacking)}.")

    @property
    def parts(self) -> Sequence[Corpus]:
        return self._parts

    def locate(self, index: int) -> tuple[Corpus, int]:
        if not 0 <= index < self._starts[-1]:
            raise UsageError(f"the datasets have no episode {index}.\nTogether they have 0 to {self._starts[-1] - 1}.")
        return episode_at(self._parts, self._starts, index)

    def lost_with(self, cameras: Iterable[str]) -> Mapping[int, str]:
        cameras = list(cameras)
        return renumber(self._parts, [part.lost_with(cameras) for part in self._parts])

    def tasks_in_rows(self) -> Mapping[int, str]:
        return renumber(self._parts, [part.tasks_in_rows() for part in self._parts])

    def episode_from(self, index: int, rows: pa.Table) -> Episode:
        with self._in_part(index) as (part, number):
            return replace(part.episode_from(number, rows), index=index)

    def table(self, index: int, columns: Sequence[str] | None = None) -> pa.Table:
        with self._in_part(index) as (part, number):
            return part.table(number, columns)

    def rows(self, index: int, columns: Sequence[str]) -> pa.Table:
        with self._in_part(index) as (part, number):
            return part.rows(number, columns)

    def file(self, index: int) -> Path:
        with self._in_part(index) as (part, number):
            return part.file(number)

    def video_file(self, index: int, camera: str) -> Path | None:
        with self._in_part(index) as (part, number):
            return part.video_file(number, camera)

    def clip(self, index: int, camera: str) -> Clip | None:
        with self._in_part(index) as (part, number):
            return part.clip(number, camera)

    def segments(self, index: int) -> list[Segment]:
        with self._in_part(index) as (part, number):
            return part.segments(number)

    def pictures(self, index: int, camera: str, frames: Ints, size: int | Ints | None = None) -> Iterator[Picture]:
        with self._in_part(index) as (part, number):
            return self._lazily(index, part.pictures(number, camera, frames, size))

    def depth_maps(self, index: int, camera: str, frames: Ints) -> Iterator[NDArray[Any]]:
        with self._in_part(index) as (part, number):
            return self._lazily(index, part.depth_maps(number, camera, frames))

    def _lazily(self, index: int, pictures: Iterator[NDArray[Any]]) -> Iterator[NDArray[Any]]:
        with self._in_part(index):
            yield from pictures

    @contextmanager
    def _in_part(self, index: int) -> Iterator[tuple[Corpus, int]]:
        """Yield the episode's part and its number there. Pass on the part's notes and errors, renumbered."""
        part, number = self.locate(index)
        try:
            yield part, number
        except DatasetError as error:
            if error.episode is not None:
                error.episode = index
            raise
        if part.notes:
            self.gather_notes()

    def _has_files(self, name: str) -> bool:
        return all(camera.present for part in self._parts for camera in part.cameras if camera.name == name)


def part_starts(parts: Sequence[Corpus]) -> Ints:
    """The combined number of each part's first episode, followed by the total."""
    return np.cumsum([0, *(len(part.meta.episodes) for part in parts)])


def episode_at(parts: Sequence[Corpus], starts: Ints, row: int) -> tuple[Corpus, int]:
    """The part that holds the `row`th episode of all, and that episode's number in it."""
    place = int(starts.searchsorted(row, side="right")) - 1
    return parts[place], int(parts[place].meta.episodes.indices[row - starts[place]])


def renumber(parts: Sequence[Corpus], texts: Sequence[Mapping[int, str]]) -> Mapping[int, str]:
    """Merge each part's texts by episode under the combined numbers. A single dataset keeps its numbers."""
    if len(parts) == 1:
        return texts[0]
    merged: dict[int, str] = {}
    for part, start, by_episode in zip(parts, part_starts(parts).tolist(), texts, strict=False):
        episodes = part.meta.episodes
        merged |= {start + episodes.row_of(index): text for index, text in by_episode.items() if index in episodes}
    return merged


def combined_edits(parts: Sequence[Corpus]) -> Edits:
    """The edits of all the parts, under the combined numbers. A single dataset keeps its numbers."""

    def moved(part: Corpus, start: int) -> Edits:
        return part.edits.renumbered(lambda index: start + part.meta.episodes.row_of(index))

    return parts[0].edits if len(parts) == 1 else Edits.union(list(map(moved, parts, part_starts(parts).tolist())))


def combined_catalog(parts: Sequence[Corpus]) -> Catalog:
    first = parts[0].meta
    lengths = np.concatenate([part.meta.episodes.lengths for part in parts])
    tasks = [part.meta.episode_tasks.name(row) for part in parts for row in range(len(part.meta.episodes))]
    lines = pa.table({"episode_index": np.arange(len(lengths)), "length": lengths, "task_name": tasks})
    features = {key: first.features[key] for key in first.features if all(key in part.meta.features for part in parts)}
    robots = " + ".join(dict.fromkeys(part.robot for part in parts if part.robot))
    return Catalog(first.root, "several", first.fps, robots, features, EpisodeList(lines, first.root), {})


def difference(first: Corpus, other: Corpus) -> str:
    """Why two datasets cannot form one corpus, or ''."""
    for what, expected, actual in (
        ("fps", [first.fps], [other.fps]),
        ("action", first.action.columns + first.action.names, other.action.columns + other.action.names),
        ("state", first.state.columns + first.state.names, other.state.columns + other.state.names),
    ):
        if expected != actual:
            return f"{first.root} has the {what} {some_of(expected, 30)}, and {other.root} has {some_of(actual, 30)}"
    return ""
