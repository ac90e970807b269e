"""What the readers of array formats share."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demosmith.arrays import Ints, Picture
from demosmith.corpus.base import Corpus
from demosmith.corpus.catalog import LONGEST_EPISODE, Catalog, EpisodeList
from demosmith.corpus.columns import vector_column
from demosmith.corpus.features import is_numeric
from demosmith.corpus.reading import reading_episode
from demosmith.corpus.vectors import WIDEST, Columns
from demosmith.errors import DatasetError, UsageError

STATE, SCENE, CAMERA = "observation.state", "observation.environment_state", "observation.images."
LONGEST_SIDE, MOST_VALUES = 8192, 500_000_000
PICTURES_A_READ = 64

# A column of ours, and the stored arrays that make it, side by side.
Sources = Mapping[str, Sequence[str]]


class ArrayCorpus(Corpus):
    """`lines` are as in LeRobot's list of episodes."""

    def __init__(
        self,
        root: Path,
        version: str,
        fps: float | None,
        robot: str,
        lines: Sequence[Mapping[str, Any]],
        sources: Sources,
        features: Mapping[str, Mapping[str, Any]],
        columns: Columns,
    ) -> None:
        if not fps:
            raise UsageError(f"{root} stores no frame rate.\nGive the rate at which it was recorded, with --fps.")
        self._sources = sources
        self._task_numbers = {
            text: number for number, text in enumerate(dict.fromkeys(line["tasks"][0] for line in lines))
        }
        tasks = {number: text for text, number in self._task_numbers.items()}
        super().__init__(Catalog(root, version, float(fps), robot, features, EpisodeList(lines, root), tasks), columns)

    @abstractmethod
    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        """The episode's stored arrays of these names."""

    def table(self, index: int, columns: Sequence[str] | None = None) -> pa.Table:
        keys = [
            key
            for key, feature in self.meta.features.items()
            if is_numeric(feature) and (columns is None or key in columns)
        ]
        record = self.meta.episodes[index]
        with reading_episode(self.file(index), index):
            arrays = self._arrays(index, [name for key in keys for name in self._sources[key]])
            if odd := [name for name, values in arrays.items() if len(values) != record.length or not len(values)]:
                raise DatasetError(
                    f"episode {index}: {odd[0]} in {self.file(index)} has {len(arrays[odd[0]])} rows, and the episode "
                    f"{record.length}.\n"
                    f"Leave it out with --exclude {index}."
                )
            joined = {
                key: np.hstack([arrays[name].reshape(record.length, -1) for name in self._sources[key]]) for key in keys
            }
            table = {
                key: vector_column(values.astype(self.meta.features[key]["dtype"])) for key, values in joined.items()
            }
        return pa.table(table | {"task_index": np.full(record.length, self._task_numbers[record.tasks[0]])})


def numbers_feature(
    shapes: Mapping[str, Sequence[int]], names: Sequence[str] | None = None, dtype: str = "float32"
) -> dict[str, Any]:
    """Of arrays side by side. Their values are named after them, unless `names` are given."""
    for name, shape in shapes.items():
        if math.prod(shape) > WIDEST:
            raise DatasetError(
                f"{name} has {math.prod(shape):,} values a frame, and the limit is {WIDEST}.\nIs the file damaged?"
            )
    own = [f"{name.rpartition('/')[2]}_{place}" for name, shape in shapes.items() for place in range(math.prod(shape))]
    return {"dtype": dtype, "shape": [len(own)], "names": list(names) if names and len(names) == len(own) else own}


def unnamed(feature: Mapping[str, Any]) -> dict[str, Any]:
    return {**feature, "names": None}


def camera_feature(shape: Sequence[int]) -> dict[str, Any]:
    if max(shape) > LONGEST_SIDE:
        raise DatasetError(
            f"a camera has pictures of {' × '.join(map(str, shape))}, and the limit is {LONGEST_SIDE} a side.\n"
            "Is the file damaged?"
        )
    return {"dtype": "video", "shape": list(shape), "names": ["height", "width", "channels"]}


def is_colour(shape: Sequence[int]) -> bool:
    return len(shape) == 3 and shape[2] == 3 and min(shape[:2]) > 8


def whole(stored: Any) -> NDArray[Any]:
    """A stored array, unless its header claims an absurd size."""
    if stored.size > MOST_VALUES or stored.shape[0] > LONGEST_EPISODE:
        raise ValueError(f"an array of shape {stored.shape} is past the limit")
    return np.asarray(stored[...])


def stored_frames(stored: Any, frames: Ints) -> Iterator[Picture]:
    """Of an array of pictures, a few at a time. Floats count from 0 to 255, or to 1 if none is larger."""
    for batch in np.split(frames, np.flatnonzero(np.diff(frames // PICTURES_A_READ)) + 1):
        distinct, repeats = np.unique(batch, return_inverse=True)
        pictures = np.asarray(stored[distinct])
        if pictures.dtype.kind == "f":
            pictures = np.rint(pictures * (255 if pictures.max() <= 1 else 1)).clip(0, 255)
        yield from pictures.astype(np.uint8)[repeats]
