"""Which stored arrays make which of a corpus's columns and cameras."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from demosmith.corpus.features import BOOKKEEPING, camera_feature, vector_feature
from demosmith.corpus.formats.inventory import TEXT, Inventory
from demosmith.corpus.formats.pictures import LONGEST_SIDE, colour_size, depth_size
from demosmith.corpus.vectors import WIDEST
from demosmith.errors import DatasetError, some_of

STATE = "observation.state"

CAMERA = "observation.images."
_DEPTH = re.compile(r"depth|distance_to_(image_plane|camera)", re.IGNORECASE)


class FeatureMap:
    """A reader adds the action, the state and what else its format defines. `add_rest` adds all other arrays.

    `declared` are the features, and `sources` the arrays that make each, side by side. `padded` are the widths to which
    arrays are filled with zeros where episodes differ. `state_columns`, if any, replace the usual choice.
    """

    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.arrays = inventory.arrays
        self.declared: dict[str, dict[str, Any]] = {}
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
        """Join arrays into a column of floats. Its values take the `names` if those fit, and else the arrays' names."""
        if not arrays:
            return
        for name in arrays:
            if not self.arrays[name].numeric:
                raise DatasetError(f"{name} holds no numbers, or is a link to elsewhere.\nStore numbers in the file.")
            if self.width(name) > WIDEST:
                problem = f"{name} has {self.width(name):,} values a frame, and the limit is {WIDEST}"
                raise DatasetError(f"{problem}.\nStore it with a row for each frame.")
        default = [f"{name.rpartition('/')[2]}_{place}" for name in arrays for place in range(self.width(name))]
        dtype = np.result_type(np.float32, *(self.arrays[name].dtype for name in arrays))
        self._add(key, arrays, vector_feature(names if len(names) == len(default) else default, dtype.name))

    def add_action(self, arrays: Sequence[str], names: Sequence[str] = ()) -> None:
        """Add the action. A single array's values stay unnamed, unless the `names` fit."""
        self.add_vector("action", arrays, names)
        if len(arrays) == 1 and self.declared["action"]["names"] != list(names):
            self.declared["action"]["names"] = None

    def add_column(self, key: str, name: str, dtype: str | None = None) -> None:
        """Add an array as a column, if it has a row a frame and is not too wide."""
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
        """Make every other array a camera or a column, or note that it is left out.

        `key_of` gives an array's column name. `depth_units` are the format's units by NumPy's kind of number.
        """
        for name, array in self.arrays.items():
            if name not in self._placed and array.per_frame:
                self._add_array(key_of(name).replace("/", "."), name, depth_units or {})
        rest = self.arrays.keys() - self._placed
        self.leave_out([name for name in rest if not self.arrays[name].per_frame], "they have no row for each frame")
        reason = f"they are neither pictures, depth, plain text nor at most {WIDEST:,} numbers a frame"
        self.leave_out(rest - self._placed, reason)

    def _add_array(self, key: str, name: str, depth_units: dict[str, str]) -> None:
        array = self.arrays[name]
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
            unit = depth_units.get(array.dtype.kind) if array.dtype.itemsize > 1 else None
            self.add_depth(camera, depth, [name], unit)

    def leave_out(self, names: Iterable[str], reason: str) -> None:
        names = sorted(names)
        self._placed.update(names)
        if names:
            self.notes.add(f"Left out, because {reason}: {some_of(names, 40)}.")

    def skip(self, names: Iterable[str]) -> None:
        """Pass over arrays that the reader has used in another way."""
        self._placed.update(names)

    def stored_widths(self, index: int) -> dict[str, int]:
        """Fields for an episode's line, which tell its recorded values from the padding."""
        return {"stored_width." + name.replace("/", "."): self.inventory.width(index, name) for name in self.padded}

    def _add(self, key: str, arrays: Sequence[str], feature: dict[str, Any]) -> None:
        while key in BOOKKEEPING or key in self.declared:
            key += "_recorded"
        self.declared[key] = feature
        self.sources[key] = arrays
        self._placed.update(arrays)


def _camera(camera: str, shape: Sequence[int]) -> dict[str, Any]:
    if max(shape) > LONGEST_SIDE:
        problem = f"camera {camera} has pictures of {shape[0]} × {shape[1]}, and the limit is {LONGEST_SIDE} a side"
        raise DatasetError(f"{problem}.\nStore smaller pictures.")
    return camera_feature(shape)
