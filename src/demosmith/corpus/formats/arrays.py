"""What the readers of array formats share."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demosmith.arrays import Ints, Picture
from demosmith.corpus.base import Corpus, ReadOptions
from demosmith.corpus.catalog import LONGEST_EPISODE, Catalog, EpisodeList
from demosmith.corpus.columns import vector_column
from demosmith.corpus.features import is_numeric
from demosmith.corpus.formats.feature_map import FeatureMap
from demosmith.corpus.formats.fields import plain_text, with_fields
from demosmith.corpus.formats.pictures import depth_as_grey
from demosmith.corpus.reading import is_lfs_pointer, reading_episode
from demosmith.errors import DatasetError, MalformedError, UsageError, some_of

MAX_VALUES = 500_000_000


class ArrayCorpus(Corpus):
    """A dataset stored as named arrays. A subclass maps them to features, and reads them."""

    format_name: str

    def __init__(self, root: Path, options: ReadOptions, features: FeatureMap, robot: str = "", fps: float = 0) -> None:
        """`fps` is the frame rate that the format stores, if any."""
        self._map = features
        self._lenient = options.lenient
        lines, refused = with_fields(features.inventory)
        lines = [line | features.stored_widths(line["episode_index"]) for line in lines]
        features.leave_out(refused, "these details of an episode hold paths, hosts, whole documents or mixed types")
        tasks = dict(enumerate(dict.fromkeys(line["tasks"][0] for line in lines)))
        self._task_numbers = {text: number for number, text in tasks.items()}
        episodes = EpisodeList(lines, root)
        rate = required_rate(root, fps or options.fps)
        columns = options.columns
        if columns.state is None and features.state_columns:
            columns = replace(columns, state=features.state_columns)
        super().__init__(Catalog(root, self.format_name, rate, robot, features.declared, episodes, tasks), columns)
        self.notes |= features.notes
        if features.padded:
            self.notes.add(
                f"Filled up with zeros where an episode has fewer values, or no row for each frame: "
                f"{some_of(features.padded, 40)}. An episode's stored_width fields say how many were recorded."
            )
        used = {name for names in features.sources.values() for name in names}
        if longer := sorted(name for name in used if features.arrays[name].extra_rows == 1):
            self.notes.add(f"The row after each episode's last action is left out of: {some_of(longer)}.")

    @abstractmethod
    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        """Those of the named arrays that the episode stores."""

    @abstractmethod
    def _frames(self, index: int, camera: str, frames: Ints) -> Iterator[Any]:
        """A colour camera's pictures, as RGB arrays or encoded files, or a depth camera's arrays."""

    def lost_with(self, cameras: Iterable[str]) -> Mapping[int, str]:
        return self._unfinished if self._lenient else {}

    @cached_property
    def _unfinished(self) -> dict[int, str]:
        """Episodes that a recorder began and that hold no actions. Files not downloaded do not count."""
        causes = {}
        for index, length in self.lengths.items():
            if not length and self.file(index).exists() and not is_lfs_pointer(self.file(index)):
                try:
                    self.table(index, ["action"])
                except DatasetError as error:
                    causes[index] = error.cause.replace(f"{self.root}/", "")
        return causes

    def table(self, index: int, columns: Sequence[str] | None = None) -> pa.Table:
        keys = [key for key, feature in self.meta.features.items() if feature["dtype"] != "video"]
        keys = [key for key in keys if columns is None or key in columns]
        record = self.meta.episodes[index]
        with reading_episode(self.file(index), index):
            arrays = self._arrays(index, [name for key in keys for name in self._map.sources[key]])
        table = {key: self._column(index, key, arrays) for key in keys}
        if columns is None or "task_index" in columns:
            table["task_index"] = np.full(record.length, self._task_numbers[record.tasks[0]])
        return pa.table(table)

    def depth_maps(self, index: int, camera: str, frames: Ints) -> Iterator[NDArray[Any]]:
        self._check_camera(index, camera)
        with reading_episode(self.file(index), index, camera):
            yield from map(np.squeeze, self._frames(index, camera, frames))

    def _stored_pictures(self, index: int, camera: str, frames: Ints) -> Iterator[bytes | Picture]:
        self._check_camera(index, camera)
        stored = self._frames(index, camera, frames)
        if self.meta.features[camera]["shape"][2] == 1:
            return (depth_as_grey(np.squeeze(depth)) for depth in stored)
        return stored

    def _check_camera(self, index: int, camera: str) -> None:
        if self.lengths[index] and not all(self._recorded(index, name) for name in self._map.sources[camera]):
            raise DatasetError(f"{self.file(index)} lacks a picture for some rows.", episode=index, camera=camera)

    def _column(self, index: int, key: str, arrays: Mapping[str, NDArray[Any]]) -> pa.Array:
        feature = self.meta.features[key]
        names = self._map.sources[key]
        if not is_numeric(feature):
            return self._texts(index, names[0], arrays.get(names[0]))
        parts = [self._numbers(index, name, arrays.get(name)).astype(feature["dtype"]) for name in names]
        return vector_column(np.hstack(parts))

    def _numbers(self, index: int, name: str, stored: NDArray[Any] | None) -> NDArray[Any]:
        """An episode's array as (length, width), padded if the episodes differ in width."""
        length = self.lengths[index]
        padded = self._map.padded.get(name)
        if padded and length and not self._recorded(index, name):
            return np.zeros((length, padded))
        values = self._rows(index, name, stored).reshape(length, -1)
        width = self._map.width(name)
        if values.dtype.kind not in "fiub":
            raise self._array_error(index, f"has no numbers in {name}")
        if values.shape[1] == width:
            return values
        if not padded:
            raise self._array_error(index, f"has {values.shape[1]} values a frame in {name}, and others {width}")
        return np.pad(values, [(0, 0), (0, width - values.shape[1])])

    def _texts(self, index: int, name: str, stored: NDArray[Any] | None) -> pa.Array:
        if not self._recorded(index, name):
            return pa.array([""] * self.lengths[index], pa.string())
        rows = self._rows(index, name, stored).ravel().tolist()
        texts = {row: plain_text(name, row) for row in set(rows)}
        if None in texts.values():
            self.notes.add(f"Texts in {name} that hold a path or a whole document are left empty.")
        return pa.array([texts[row] or "" for row in rows], pa.string())

    def _recorded(self, index: int, name: str) -> bool:
        return self._map.inventory.width(index, name) > 0

    def _rows(self, index: int, name: str, stored: NDArray[Any] | None) -> NDArray[Any]:
        length = self.lengths[index]
        if stored is None or not stored.size or not stored.ndim:
            raise self._array_error(index, f"has no rows of {name}")
        if not length or len(stored) not in (length, length + (self._map.arrays[name].extra_rows == 1)):
            raise self._array_error(index, f"has {len(stored)} rows of {name}, and the episode {length}")
        return stored[:length]

    def _array_error(self, index: int, problem: str) -> DatasetError:
        return DatasetError(f"{self.file(index)} {problem}.", episode=index, file=self.file(index))


def required_rate(root: Path, fps: float | None) -> float:
    if not fps:
        raise UsageError(f"{root} stores no frame rate.\nGive the rate at which it was recorded, with --fps.")
    return float(fps)


def read_array(stored: Any) -> NDArray[Any]:
    """Read a stored array, unless its header claims a size past the limit."""
    if stored.size > MAX_VALUES or max(stored.shape[:1], default=0) > LONGEST_EPISODE:
        raise MalformedError(f"an array of shape {stored.shape} is past the limit")
    return np.asarray(stored[...])
