"""Which stored arrays make which of a corpus's columns and cameras."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from demosmith.corpus.features import BOOKKEEPING
from demosmith.corpus.formats.arrays import camera_feature
from demosmith.corpus.formats.inventory import TEXT, Inventory
from demosmith.corpus.formats.pictures import LONGEST_SIDE, colour_size, depth_size
from demosmith.corpus.vectors import WIDEST
from demosmith.errors import DatasetError, some_of

STATE = "observation.state"
SCENE = "observation.environment_state"
CAMERA = "observation.images."
_DEPTH = re.compile(r"depth|distance_to_(image_plane|camera)", re.IGNORECASE)


class Layout:
    """A reader names the action, the state and what else its format defines. `add_rest` takes all the others.

    `sources` are the arrays that make each feature, side by side. `padded` are the widths to which arrays are filled
    with zeros, where episodes differ. `state_columns` replace the usual choice, if there are any.
    """

    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.arrays = inventory.arrays
        self.features: dict[str, dict[str, Any]] = {}
        self.sources: dict[str, Sequence[str]] = {}
        self.padded: dict[str, int] = {}
        self.state_columns: tuple[str, ...] = ()
        self.notes: set[str] = set()
        self._placed: set[str] = set()

    def pad(self, name: str) -> None:
        """Fill the array up with zeros in episodes that store fewer of its values, or none."""
        widths = self.inventory.widths(name)
        if len(widths) > 1:
            self.padded[name] = max(widths)

    def width(self, name: str) -> int:
        return self.padded.get(name, self.arrays[name].width)

    def add_vector(self, key: str, arrays: Sequence[str], names: Sequence[str] = ()) -> None:
        """Arrays side by side, as floats. Their values are named after them, unless as many `names` are given."""
        if not arrays:
            return
        for name in arrays:
            if not self.arrays[name].numeric:
                raise DatasetError(
                    f"{name} holds no numbers, or is a link to elsewhere.\nStore its values in the file."
                )
            if self.width(name) > WIDEST:
                raise DatasetError(
                    f"{name} has {self.width(name):,} values a frame, and the limit is {WIDEST}.\n"
                    "Store it with a row for each frame."
                )
        own = [f"{name.rpartition('/')[2]}_{place}" for name in arrays for place in range(self.width(name))]
        dtype = np.result_type(np.float32, *(self.arrays[name].dtype for name in arrays))
        chosen = list(names) if len(names) == len(own) else own
        self._add(key, arrays, {"dtype": dtype.name, "shape": [len(own)], "names": chosen})

    def add_action(self, arrays: Sequence[str], names: Sequence[str] = ()) -> None:
        """A single array's values stay unnamed, unless as many `names` are given."""
        self.add_vector("action", arrays, names)
        if len(arrays) == 1 and self.features["action"]["names"] != list(names):
            self.features["action"]["names"] = None

    def add_column(self, key: str, name: str, dtype: str | None = None) -> None:
        """An array as a column of its own, if it has a row a frame and is not too wide."""
        array = self.arrays.get(name)
        if array is None or not array.per_frame or max(self.inventory.widths(name)) > WIDEST:
            return
        if array.numeric:
            self.pad(name)
            stored = "float32" if array.dtype == np.float16 else array.dtype.name
            self._add(key, [name], {"dtype": dtype or stored, "shape": [self.width(name)], "names": None})
        elif array.dtype == TEXT and array.width == 1:
            self._add(key, [name], {"dtype": "string", "shape": [1], "names": None})

    def add_camera(self, camera: str, size: Sequence[int], arrays: Sequence[str] = ()) -> None:
        self._add(CAMERA + camera, arrays, _camera(camera, [*size, 3]))

    def add_depth(self, camera: str, size: Sequence[int], arrays: Sequence[str], unit: str | None) -> None:
        info = {"is_depth_map": True} | ({"depth_unit": unit} if unit else {})
        self._add(CAMERA + camera, arrays, _camera(camera, [*size, 1]) | {"info": info})

    def add_rest(self, key_of: Callable[[str], str], depth_units: dict[str, str] | None = None) -> None:
        """Every other array becomes a camera or a column, or is named as left out.

        `key_of` gives an array's column. `depth_units` are by NumPy's kind of number, where the format has a habit.
        """
        for name, array in self.arrays.items():
            if name in self._placed or not array.per_frame:
                continue
            key = key_of(name).replace("/", ".")
            camera = key.removeprefix(CAMERA).removeprefix("observation.")
            colour = colour_size(array.shape) if array.numeric else None
            depth = depth_size(array.shape) if array.numeric and _DEPTH.search(name) else None
            if not colour and not depth:
                self.add_column(key, name)
            elif self.inventory.share(name) <= 0.5:
                self.leave_out([name], "too few episodes have these pictures")
            elif colour:
                self.add_camera(camera, colour, [name])
            elif depth:
                # Eight bits hold grey levels, and no distances.
                unit = (depth_units or {}).get(array.dtype.kind) if array.dtype.itemsize > 1 else None
                self.add_depth(camera, depth, [name], unit)
        rest = [name for name in self.arrays if name not in self._placed]
        self.leave_out([name for name in rest if not self.arrays[name].per_frame], "they have no row for each frame")
        self.leave_out(
            [name for name in rest if self.arrays[name].per_frame],
            f"they are neither pictures, depth, plain text nor at most {WIDEST:,} numbers a frame",
        )

    def leave_out(self, names: Iterable[str], reason: str) -> None:
        names = sorted(names)
        self._placed.update(names)
        if names:
            self.notes.add(f"Left out, because {reason}: {some_of(names, 40)}.")

    def skip(self, names: Iterable[str]) -> None:
        """Arrays that the reader has used in another way."""
        self._placed.update(names)

    def stored_widths(self, index: int) -> dict[str, int]:
        """Fields for an episode's line, which tell its recorded values from the padding."""
        arrays = self.inventory.episodes.get(index, {})
        return {
            f"stored_width.{name.replace('/', '.')}": self.inventory.frame_width(name, arrays) for name in self.padded
        }

    def _add(self, key: str, arrays: Sequence[str], feature: dict[str, Any]) -> None:
        while key in BOOKKEEPING or key in self.features:
            key += "_recorded"
        self.features[key] = feature
        self.sources[key] = arrays
        self._placed.update(arrays)


def _camera(camera: str, shape: Sequence[int]) -> dict[str, Any]:
    if max(shape) > LONGEST_SIDE:
        raise DatasetError(
            f"camera {camera} has pictures of {shape[0]} × {shape[1]}, and the limit is {LONGEST_SIDE} a side.\n"
            "Store smaller pictures."
        )
    return camera_feature(shape)
