"""What the readers of array formats share."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demosmith.arrays import Ints, Picture
from demosmith.corpus.base import Corpus
from demosmith.corpus.catalog import LONGEST_EPISODE, Catalog, EpisodeList
from demosmith.corpus.columns import vector_column
from demosmith.corpus.features import is_numeric
from demosmith.corpus.formats.fields import plain_text, with_fields
from demosmith.corpus.formats.pictures import depth_as_grey
from demosmith.corpus.reading import is_lfs_pointer, reading_episode
from demosmith.corpus.vectors import Columns
from demosmith.errors import DatasetError, MalformedError, UsageError, some_of

if TYPE_CHECKING:
    from demosmith.corpus.formats.layout import Layout

MAX_VALUES = 500_000_000


class ArrayCorpus(Corpus):
    """`lines` are as in LeRobot's list of episodes. `fields` are what else the files say of each episode."""

    lenient = False

    def __init__(
        self,
        root: Path,
        version: str,
        fps: float | None,
        robot: str,
        lines: Sequence[Mapping[str, Any]],
        fields: Mapping[int, Mapping[str, Any]],
        layout: "Layout",
        columns: Columns,
    ) -> None:
        self._layout = layout
        lines, refused = with_fields(
            [{**line, **layout.stored_widths(line["episode_index"])} for line in lines], fields
        )
        layout.leave_out(refused, "these details of an episode hold paths, hosts, whole documents or mixed types")
        texts = dict.fromkeys(line["tasks"][0] for line in lines)
        self._task_numbers = {text: number for number, text in enumerate(texts)}
        episodes = EpisodeList(lines, root)
        meta = Catalog(
            root, version, required_rate(root, fps), robot, layout.features, episodes, dict(enumerate(texts))
        )
        if columns.state is None and layout.state_columns:
            columns = replace(columns, state=layout.state_columns)
        super().__init__(meta, columns)
        self.notes |= layout.notes
        if layout.padded:
            self.notes.add(
                f"Filled up with zeros where an episode has fewer values, or no row for each frame: "
                f"{some_of(layout.padded, 40)}. An episode's stored_width fields say how many were recorded."
            )
        if longer := {name for names in layout.sources.values() for name in names if layout.arrays[name].spare == 1}:
            self.notes.add(f"The row after each episode's last action is left out of: {some_of(sorted(longer))}.")

    @abstractmethod
    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        """Those of the named arrays that the episode stores."""

    @abstractmethod
    def _frames(self, index: int, camera: str, frames: Ints) -> Iterator[Any]:
        """A colour camera's pictures, as RGB arrays or encoded files, or a depth camera's arrays."""

    def lost_with(self, cameras: Iterable[str]) -> Mapping[int, str]:
        return self._unfinished if self.lenient else {}

    @cached_property
    def _unfinished(self) -> dict[int, str]:
        """Episodes that a recorder began and that hold no actions. A file that was not downloaded is none of them."""
        causes = {}
        for index in (index for index, length in self.lengths.items() if not length):
            if self.file(index).exists() and not is_lfs_pointer(self.file(index)):
                try:
                    self.table(index, ["action"])
                except DatasetError as error:
                    causes[index] = error.cause.replace(f"{self.root}/", "")
        return causes

    def table(self, index: int, columns: Sequence[str] | None = None) -> pa.Table:
        features = {
            key: feature
            for key, feature in self.meta.features.items()
            if feature["dtype"] != "video" and (columns is None or key in columns)
        }
        record = self.meta.episodes[index]
        with reading_episode(self.file(index), index):
            arrays = self._arrays(index, [name for key in features for name in self._layout.sources[key]])
        table = {}
        for key, feature in features.items():
            names = self._layout.sources[key]
            if is_numeric(feature):
                parts = [self._numbers(index, name, arrays.get(name)).astype(feature["dtype"]) for name in names]
                table[key] = vector_column(np.hstack(parts))
            else:
                table[key] = self._texts(index, names[0], arrays.get(names[0]))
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
        if self.lengths[index] and not all(self._recorded(index, name) for name in self._layout.sources[camera]):
            raise DatasetError(
                f"{self.file(index)} does not have a picture for each row.", episode=index, camera=camera
            )

    def _numbers(self, index: int, name: str, stored: NDArray[Any] | None) -> NDArray[Any]:
        """(length, width)."""
        length = self.lengths[index]
        padded = self._layout.padded.get(name)
        if padded and length and not self._recorded(index, name):
            return np.zeros((length, padded))
        values = self._rows(index, name, stored).reshape(length, -1)
        width = self._layout.width(name)
        if values.dtype.kind not in "fiub":
            raise self._unlike_the_others(index, f"has no numbers in {name}")
        if values.shape[1] == width:
            return values
        if not padded:
            raise self._unlike_the_others(index, f"has {values.shape[1]} values a frame in {name}, and others {width}")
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
        inventory = self._layout.inventory
        return inventory.frame_width(name, inventory.episodes.get(index, {})) > 0

    def _rows(self, index: int, name: str, stored: NDArray[Any] | None) -> NDArray[Any]:
        length = self.lengths[index]
        if stored is None or not stored.size or not stored.ndim:
            raise self._unlike_the_others(index, f"has no rows of {name}")
        if not length or len(stored) not in (length, length + (self._layout.arrays[name].spare == 1)):
            raise self._unlike_the_others(index, f"has {len(stored)} rows of {name}, and the episode {length}")
        return stored[:length]

    def _unlike_the_others(self, index: int, problem: str) -> DatasetError:
        return DatasetError(f"{self.file(index)} {problem}.", episode=index, file=self.file(index))


def required_rate(root: Path, fps: float | None) -> float:
    if not fps:
        raise UsageError(f"{root} stores no frame rate.\nGive the rate at which it was recorded, with --fps.")
    return float(fps)


def camera_feature(shape: Sequence[int]) -> dict[str, Any]:
    return {"dtype": "video", "shape": list(shape), "names": ["height", "width", "channels"]}


def whole(stored: Any) -> NDArray[Any]:
    """A stored array, unless its header claims an absurd size."""
    if stored.size > MAX_VALUES or max(stored.shape[:1], default=0) > LONGEST_EPISODE:
        raise MalformedError(f"an array of shape {stored.shape} is past the limit")
    return np.asarray(stored[...])
