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
from demosmith.corpus.formats.arrays import ArrayCorpus
from demosmith.corpus.formats.fields import stated_task
from demosmith.corpus.formats.hdf5_files import READ_ERRORS, contents, open_hdf5, read_arrays, row_count, unknown_layout
from demosmith.corpus.formats.inventory import Array, Inventory
from demosmith.corpus.formats.layout import CAMERA, STATE, Layout
from demosmith.corpus.formats.pictures import decoded, stored_frames
from demosmith.corpus.reading import reading
from demosmith.corpus.vectors import Columns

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
    def __init__(self, root: Path, files: Sequence[Path], columns: Columns, fps: float | None) -> None:
        self._files = _numbered(files)
        self._decoded_forms: dict[str, Array] = {}
        folder = (root if root.is_dir() else root.parent).name.replace("_", " ")
        inventory = Inventory()
        lengths = dict.fromkeys(self._files, 0)
        fields: dict[int, dict[str, Any]] = {}
        for index, path in self._files.items():
            # A file that cannot be read is reported when its episode is.
            with suppress(*READ_ERRORS), open_hdf5(path) as file:
                if length := row_count(file, "action"):
                    arrays, fields[index] = contents(file, length, _PACKING)
                    inventory.add(index, {name: self._form(file, name, array) for name, array in arrays.items()})
                    lengths[index] = length
        if not inventory.episodes:
            first = next(iter(self._files.values()))
            with reading(first), open_hdf5(first) as file:
                raise unknown_layout(first, file)
        layout = _layout(inventory)
        layout.leave_out({path.name for path in set(files) - {*self._files.values()}}, "they are not named episode_N")
        lines = [
            {"episode_index": index, "length": length, "tasks": [stated_task(fields.get(index, {})) or folder]}
            for index, length in lengths.items()
        ]
        super().__init__(root, "aloha", fps, "aloha", lines, fields, layout, columns)

    def file(self, index: int) -> Path:
        return self._files[index]

    def _form(self, file: h5py.File, name: str, array: Array) -> Array:
        """Of an array of encoded pictures, what they decode to. One picture of a camera speaks for all."""
        if not name.startswith((_COLOUR, _DEPTH)) or len(array.shape) > 1:
            return array
        if name not in self._decoded_forms:
            with suppress(OSError):
                picture = _from_file(file[name][0], name)
                self._decoded_forms[name] = Array(picture.shape, picture.dtype)
        return self._decoded_forms.get(name, array)._replace(spare=array.spare)

    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        with open_hdf5(self._files[index]) as file:
            return read_arrays(file, names)

    def _frames(self, index: int, camera: str, frames: Ints) -> Iterator[NDArray[Any]]:
        (name,) = self._layout.sources[camera]
        with open_hdf5(self._files[index]) as file:
            stored = file[name]
            if stored.ndim > 2:
                yield from stored_frames(stored, frames)
            else:
                yield from (_from_file(stored[frame], name) for frame in frames.tolist())


def _numbered(files: Sequence[Path]) -> dict[int, Path]:
    """Files called episode_N keep their numbers. If there are none, all are counted in the order of theirs."""
    numbered = {int(found[1]): path for path in files if (found := re.fullmatch(r"episode_(\d+)", path.stem))}
    if numbered:
        return dict(sorted(numbered.items()))
    return dict(enumerate(sorted(files, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), path.name))))


def _layout(inventory: Inventory) -> Layout:
    layout = Layout(inventory)
    positions = [f"{part}.pos" for part in _PARTS]
    if "base_action" in layout.arrays:
        # A base that is not commanded stands still.
        layout.pad("base_action")
        layout.add_vector("action", ["action", "base_action"], positions + _BASE)
    else:
        layout.add_vector("action", ["action"], positions)
    for key, (name, suffix) in _READINGS.items():
        if name in layout.arrays:
            if key != STATE:
                layout.pad(name)
            layout.add_vector(key, [name], [f"{part}.{suffix}" for part in _PARTS])
    layout.add_rest(_key, {"u": "mm", "i": "mm", "f": "m"})
    return layout


def _key(name: str) -> str:
    if name.startswith(_DEPTH):
        return f"{CAMERA}{name.removeprefix(_DEPTH)}_depth"
    return re.sub(r"^observations/", "observation.", name)


def _from_file(row: Any, name: str) -> NDArray[Any]:
    """The recorders hand RGB to OpenCV, which takes it for BGR. So a JPEG has red and blue swapped."""
    picture = decoded(row)
    if picture.ndim == 3:
        return np.ascontiguousarray(picture[..., 2::-1])
    return picture if "depth" in name else np.dstack([picture] * 3)
