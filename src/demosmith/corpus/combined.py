"""Several datasets as one corpus. Their episodes are numbered from 0, one dataset after another."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demosmith.arrays import Ints, Picture
from demosmith.corpus.base import Corpus, Episode
from demosmith.corpus.catalog import Catalog, EpisodeList
from demosmith.corpus.skills import Segment
from demosmith.corpus.vectors import Columns
from demosmith.errors import DatasetError, UsageError, some_of

if TYPE_CHECKING:
    from demosmith.corpus.video import Clip


class CombinedCorpus(Corpus):
    """It has the cameras that all its parts have."""

    def __init__(self, parts: Sequence[Corpus]) -> None:
        first = parts[0]
        if len({part.root for part in parts}) < len(parts):
            raise UsageError("a dataset is given twice.\nGive each one once.")
        for part in parts[1:]:
            _check_alike(first, part)
        self._parts = parts
        self._starts = np.cumsum([0, *(len(part.meta.episodes) for part in parts)])
        lines = pa.table(
            {
                "episode_index": np.arange(self._starts[-1]),
                "length": np.concatenate([part.meta.episodes.lengths for part in parts]),
                "task_name": [
                    part.meta.episode_tasks.name(row) for part in parts for row in range(len(part.meta.episodes))
                ],
            }
        )
        features = {
            key: feature
            for key, feature in first.meta.features.items()
            if all(key in part.meta.features for part in parts)
        }
        robots = " + ".join(dict.fromkeys(part.robot for part in parts if part.robot))
        super().__init__(
            Catalog(first.root, "several", first.fps, robots, features, EpisodeList(lines, first.root), {}),
            Columns(first.action.columns, first.state.columns),
        )
        if lacking := sorted({key for part in parts for key in part.meta.keys_of("video", "image")} - features.keys()):
            self.notes.add(f"Cameras that not every dataset has are left out: {some_of(lacking)}.")
        self.gather_notes()

    @property
    def parts(self) -> Sequence[Corpus]:
        return self._parts

    def locate(self, index: int) -> tuple[Corpus, int]:
        if not 0 <= index < self._starts[-1]:
            raise UsageError(f"the datasets have no episode {index}.\nTogether they have 0 to {self._starts[-1] - 1}.")
        place = int(self._starts.searchsorted(index, side="right")) - 1
        part = self._parts[place]
        return part, int(part.meta.episodes.indices[index - self._starts[place]])

    def lost_with(self, cameras: Iterable[str]) -> Mapping[int, str]:
        cameras = list(cameras)
        return {
            merged_number(self._parts, at, index): cause
            for at, part in enumerate(self._parts)
            for index, cause in part.lost_with(cameras).items()
            if index in part.lengths
        }

    def tasks_in_rows(self) -> Mapping[int, str]:
        return {
            merged_number(self._parts, at, index): task
            for at, part in enumerate(self._parts)
            for index, task in part.tasks_in_rows().items()
        }

    def episode_from(self, index: int, rows: pa.Table) -> Episode:
        with self._in_part(index) as (part, own):
            return replace(part.episode_from(own, rows), index=index)

    def table(self, index: int, columns: Sequence[str] | None = None) -> pa.Table:
        with self._in_part(index) as (part, own):
            return part.table(own, columns)

    def rows(self, index: int, columns: Sequence[str]) -> pa.Table:
        with self._in_part(index) as (part, own):
            return part.rows(own, columns)

    def file(self, index: int) -> Path:
        with self._in_part(index) as (part, own):
            return part.file(own)

    def video_file(self, index: int, camera: str) -> Path | None:
        with self._in_part(index) as (part, own):
            return part.video_file(own, camera)

    def clip(self, index: int, camera: str) -> "Clip | None":
        with self._in_part(index) as (part, own):
            return part.clip(own, camera)

    def segments(self, index: int) -> list[Segment]:
        with self._in_part(index) as (part, own):
            return part.segments(own)

    def pictures(self, index: int, camera: str, frames: Ints, size: int | Ints | None = None) -> Iterator[Picture]:
        with self._in_part(index) as (part, own):
            return self._lazily(index, part.pictures(own, camera, frames, size))

    def depth_maps(self, index: int, camera: str, frames: Ints) -> Iterator[NDArray[Any]]:
        with self._in_part(index) as (part, own):
            return self._lazily(index, part.depth_maps(own, camera, frames))

    def _lazily(self, index: int, pictures: Iterator[NDArray[Any]]) -> Iterator[NDArray[Any]]:
        with self._in_part(index):
            yield from pictures

    @contextmanager
    def _in_part(self, index: int) -> Iterator[tuple[Corpus, int]]:
        """What the part reports meanwhile is passed on, with the episode's number in this corpus."""
        part, own = self.locate(index)
        try:
            yield part, own
        except DatasetError as error:
            if error.episode is not None:
                error.renumber(index)
            raise
        if part.notes:
            self.gather_notes()

    def _has_files(self, camera: str) -> bool:
        return all(own.present for part in self._parts for own in part.cameras if own.name == camera)


def merged_number(parts: Sequence[Corpus], at: int, index: int) -> int:
    """The number that episode `index` of `parts[at]` has when they are merged. One dataset keeps its numbers."""
    if len(parts) == 1:
        return index
    return sum(len(part.meta.episodes) for part in parts[:at]) + parts[at].meta.episodes.row_of(index)


def _check_alike(first: Corpus, other: Corpus) -> None:
    for what, one, two in (
        ("fps", [first.fps], [other.fps]),
        ("action", first.action.columns + first.action.names, other.action.columns + other.action.names),
        ("state", first.state.columns + first.state.names, other.state.columns + other.state.names),
    ):
        if list(one) != list(two):
            raise DatasetError(
                f"the datasets cannot form one corpus: {first.root} has the {what} {some_of(one, 30)}, and "
                f"{other.root} has {some_of(two, 30)}.\n"
                "Work on them one at a time, or match their frame rates with `demosmith export --fps`."
            )
