"""Diffusion Policy's replay buffer: one Zarr store, with all episodes end to end."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from demosmith.arrays import Ints, Picture
from demosmith.corpus.formats.arrays import (
    CAMERA,
    STATE,
    ArrayCorpus,
    camera_feature,
    is_colour,
    numbers_feature,
    stored_frames,
    unnamed,
    whole,
)
from demosmith.corpus.formats.zarr_stores import zarr_store
from demosmith.corpus.reading import reading
from demosmith.corpus.vectors import WIDEST, Columns


class ZarrCorpus(ArrayCorpus):
    def __init__(self, path: Path, columns: Columns, fps: float | None) -> None:
        with reading(path):
            store: Any = zarr.open_group(zarr_store(path), mode="r")
            self._stored = dict(sorted(store["data"].arrays()))
            self._bounds = [0, *whole(store["meta/episode_ends"]).tolist()]
            sources, features = _layout({name: array.shape[1:] for name, array in self._stored.items()})
        lines = [
            {"episode_index": index, "length": length, "tasks": [path.name.partition(".")[0]]}
            for index, length in enumerate(np.diff(self._bounds).tolist())
        ]
        super().__init__(path, "zarr", fps, "", lines, sources, features, columns)

    def file(self, index: int) -> Path:
        return self.root

    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        return {name: self._stored[name][self._bounds[index] : self._bounds[index + 1]] for name in names}

    def _stored_pictures(self, index: int, camera: str, frames: Ints) -> Iterator[Picture]:
        return stored_frames(self._stored[self._sources[camera][0]].oindex, frames + self._bounds[index])


def open_dataset(path: Path, columns: Columns, fps: float | None) -> ZarrCorpus:
    return ZarrCorpus(path, columns, fps)


def _layout(shapes: Mapping[str, Sequence[int]]) -> tuple[dict[str, list[str]], dict[str, dict[str, Any]]]:
    state = {
        name: shape
        for name, shape in shapes.items()
        if (name == "state" or name.startswith("robot")) and len(shape) <= 1
    }
    sources, features = {"action": ["action"]}, {"action": unnamed(numbers_feature({"action": shapes["action"]}))}
    if state:
        sources[STATE], features[STATE] = list(state), numbers_feature(state)
    for name, shape in shapes.items():
        if is_colour(shape):
            sources[CAMERA + name], features[CAMERA + name] = [name], camera_feature(shape)
        elif name not in (*state, "action", "timestamp") and np.prod(shape) <= WIDEST:
            sources[name], features[name] = [name], unnamed(numbers_feature({name: shape}))
    return sources, features
