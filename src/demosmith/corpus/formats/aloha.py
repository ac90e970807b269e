"""ALOHA, ACT and Agilex: one HDF5 file for each episode."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Ints
from demosmith.corpus.base import ReadOptions
from demosmith.corpus.formats.arrays import ArrayCorpus
from demosmith.corpus.formats.feature_map import CAMERA, STATE, FeatureMap
from demosmith.corpus.formats.fields import stated_task
from demosmith.corpus.formats.hdf5_files import (
    list_episode_file,
    open_hdf5,
    read_arrays,
    unknown_layout,
)
from demosmith.corpus.formats.inventory import ArraySpec, Inventory, Specs
from demosmith.corpus.formats.pictures import decode_image, stored_frames
from demosmith.corpus.reading import reading

_PARTS = [f"{side}_{part}" for side in ("left", "right") for part in (*(f"joint_{n}" for n in range(6)), "gripper")]
_BASE = ["base_linear.vel", "base_angular.vel"]
_READINGS = {
    STATE: ("observations/qpos", "pos"),
    "observation.velocity": ("observations/qvel", "vel"),
    "observation.effort": ("observations/effort", "effort"),
}
_COLOUR = "observations/images/"
_DEPTH = "observations/images_depth/"
# These only say how the pictures are packed.
_PACKING = ("compress", "compress_len")


class AlohaCorpus(ArrayCorpus):
    format_name = "aloha"

    def __init__(self, root: Path, files: Sequence[Path], options: ReadOptions) -> None:
        self._files = _numbered(files)
        self._decoded_specs: Specs = {}
        folder = (root if root.is_dir() else root.parent).name.replace("_", " ")
        inventory = Inventory()
        for index, path in self._files.items():
            length, arrays, fields = list_episode_file(path, "action", _PACKING, self._with_pictures)
            inventory.add(index, length, stated_task(fields) or folder, arrays, fields)
        if not inventory.episodes:
            first = next(iter(self._files.values()))
            with reading(first), open_hdf5(first) as file:
                raise unknown_layout(first, file)
        features = _map_features(inventory)
        unnumbered = set(files) - set(self._files.values())
        features.leave_out((path.name for path in unnumbered), "they are not named episode_N")
        super().__init__(root, options, features, "aloha")

    def file(self, index: int) -> Path:
        return self._files[index]

    def _with_pictures(self, file: h5py.File, arrays: Specs) -> Specs:
        """Describe arrays of encoded pictures by what they decode to. Only one picture a camera is decoded."""
        for name, array in arrays.items():
            if name.startswith((_COLOUR, _DEPTH)) and len(array.shape) <= 1:
                if name not in self._decoded_specs:
                    with suppress(OSError):
                        picture = _decode_picture(file[name][0], name)
                        self._decoded_specs[name] = ArraySpec(picture.shape, picture.dtype)
                arrays[name] = self._decoded_specs.get(name, array)._replace(extra_rows=array.extra_rows)
        return arrays

    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        with open_hdf5(self._files[index]) as file:
            return read_arrays(file, names)

    def _frames(self, index: int, camera: str, frames: Ints) -> Iterator[NDArray[Any]]:
        (name,) = self._map.sources[camera]
        with open_hdf5(self._files[index]) as file:
            stored = file[name]
            if stored.ndim > 2:
                yield from stored_frames(stored, frames)
            else:
                yield from (_decode_picture(stored[frame], name) for frame in frames.tolist())


def _numbered(files: Sequence[Path]) -> dict[int, Path]:
    """Files called episode_N keep their numbers. If there are none, all are numbered in natural order."""
    numbered = {int(match[1]): path for path in files if (match := re.fullmatch(r"episode_(\d+)", path.stem))}
    if numbered:
        return dict(sorted(numbered.items()))
    return dict(enumerate(sorted(files, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), path.name))))


def _map_features(inventory: Inventory) -> FeatureMap:
    features = FeatureMap(inventory)
    positions = [f"{part}.pos" for part in _PARTS]
    if "base_action" in features.arrays:
        # A base that is not commanded stands still.
        features.pad("base_action")
        features.add_vector("action", ["action", "base_action"], positions + _BASE)
    else:
        features.add_vector("action", ["action"], positions)
    for key, (name, suffix) in _READINGS.items():
        if name in features.arrays:
            if key != STATE:
                features.pad(name)
            features.add_vector(key, [name], [f"{part}.{suffix}" for part in _PARTS])
    features.add_rest(_key, {"u": "mm", "i": "mm", "f": "m"})
    return features


def _key(name: str) -> str:
    if name.startswith(_DEPTH):
        return f"{CAMERA}{name.removeprefix(_DEPTH)}_depth"
    return re.sub(r"^observations/", "observation.", name)


def _decode_picture(row: Any, name: str) -> NDArray[Any]:
    """Decode a JPEG as RGB. The recorders pass RGB to OpenCV as BGR, so red and blue are stored swapped."""
    picture = decode_image(row)
    if picture.ndim == 3:
        return np.ascontiguousarray(picture[..., 2::-1])
    return picture if "depth" in name else np.dstack([picture] * 3)
