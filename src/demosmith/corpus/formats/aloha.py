"""ALOHA, ACT and Agilex: one HDF5 file for each episode."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from demosmith.arrays import Ints, Picture
from demosmith.corpus.formats.arrays import (
    CAMERA,
    STATE,
    ArrayCorpus,
    camera_feature,
    numbers_feature,
    stored_frames,
    whole,
)
from demosmith.corpus.formats.hdf5_files import open_hdf5
from demosmith.corpus.reading import reading
from demosmith.corpus.vectors import Columns

_PARTS = [f"{side}_{part}" for side in ("left", "right") for part in (*(f"joint_{n}" for n in range(6)), "gripper")]
_POSITIONS, _BASE = [f"{part}.pos" for part in _PARTS], ["base_linear.vel", "base_angular.vel"]
_READINGS = {
    STATE: ("qpos", "pos"),
    "observation.velocity": ("qvel", "vel"),
    "observation.effort": ("effort", "effort"),
}


class AlohaCorpus(ArrayCorpus):
    def __init__(self, path: Path, columns: Columns, fps: float | None) -> None:
        numbered = {
            file: re.fullmatch(r"episode_(\d+)", file.stem)
            for file in (sorted(path.glob("*.hdf5")) if path.is_dir() else [path])
        }
        self._files = {
            int(found[1]) if found else 0: file for file, found in numbered.items() if found or not path.is_dir()
        }
        task = (path if path.is_dir() else path.parent).name.replace("_", " ")
        lengths = {index: _length(file) for index, file in self._files.items()}
        sound = next((self._files[index] for index, length in lengths.items() if length), next(iter(numbered)))
        with reading(sound), open_hdf5(sound) as file:
            sources, features = _layout(file)
        lines = [{"episode_index": index, "length": length, "tasks": [task]} for index, length in lengths.items()]
        super().__init__(path, "aloha", fps, "aloha", lines, sources, features, columns)

    def file(self, index: int) -> Path:
        return self._files[index]

    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        with open_hdf5(self._files[index]) as file:
            return {name: whole(file[name]) for name in names}

    def _stored_pictures(self, index: int, camera: str, frames: Ints) -> Iterator[Picture]:
        with open_hdf5(self._files[index]) as file:
            stored = file[self._sources[camera][0]]
            if len(stored) != self.lengths[index]:
                raise ValueError(f"{camera} has {len(stored)} pictures for {self.lengths[index]} rows")
            yield from (
                stored_frames(stored, frames)
                if stored.ndim == 4
                else (_from_jpeg(stored[frame]) for frame in frames.tolist())
            )


def _length(path: Path) -> int:
    """0 for a file that cannot be read. That is reported when its episode is."""
    with suppress(OSError, KeyError, TypeError), open_hdf5(path) as file:
        return len(file["action"])
    return 0


def _layout(file: h5py.File) -> tuple[dict[str, list[str]], dict[str, dict[str, Any]]]:
    actions = {name: file[name].shape[1:] for name in ("action", "base_action") if name in file}
    sources, features = (
        {"action": list(actions)},
        {"action": numbers_feature(actions, _POSITIONS + _BASE * ("base_action" in file))},
    )
    for key, (name, suffix) in _READINGS.items():
        if (stored := f"observations/{name}") in file:
            sources[key], features[key] = (
                [stored],
                numbers_feature({stored: file[stored].shape[1:]}, [f"{part}.{suffix}" for part in _PARTS]),
            )
    for name, stored in file.get("observations/images", {}).items():
        shape = stored.shape[1:] if stored.ndim == 4 else _from_jpeg(stored[0]).shape
        sources[CAMERA + name], features[CAMERA + name] = [f"observations/images/{name}"], camera_feature(shape)
    return sources, features


def _from_jpeg(row: Any) -> Picture:
    """The recorders hand RGB to OpenCV, which takes it for BGR. So the JPEG has red and blue swapped."""
    return np.ascontiguousarray(np.asarray(Image.open(io.BytesIO(bytes(row))).convert("RGB"))[..., ::-1])
