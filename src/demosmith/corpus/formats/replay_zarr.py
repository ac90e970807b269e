"""The replay buffer of Diffusion Policy and UMI: one Zarr store, with all episodes end to end."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Ints
from demosmith.corpus.formats.arrays import ArrayCorpus, whole
from demosmith.corpus.formats.fields import field_value, stated_task
from demosmith.corpus.formats.inventory import TEXT, UNSUPPORTED, Array, Inventory, found_arrays
from demosmith.corpus.formats.layout import STATE, Layout
from demosmith.corpus.formats.pictures import stored_frames
from demosmith.corpus.formats.zarr_stores import open_arrays
from demosmith.corpus.reading import reading
from demosmith.corpus.vectors import WIDEST, Columns
from demosmith.errors import DatasetError

_ENDS = "meta/episode_ends"
# What UMI stores of each hand, in the order in which its sampler joins them into an action.
_HAND = {
    "eef_pos": [f"eef_absolute_{axis}" for axis in "xyz"],
    "eef_rot_axis_angle": [f"eef_absolute_axis_angle_{axis}" for axis in "xyz"],
    "gripper_width": ["gripper_width"],
}


class ZarrCorpus(ArrayCorpus):
    def __init__(self, path: Path, columns: Columns, fps: float | None) -> None:
        with reading(path):
            stored, attributes = open_arrays(path)
        self._stored = {name.removeprefix("data/"): array for name, array in stored.items() if _has_rows(name, array)}
        if _ENDS not in stored or not ("action" in self._stored or _hand_poses(self._stored)):
            raise DatasetError(
                f"{path} is Zarr in a layout that demosmith does not know. "
                f"{found_arrays({name: array.shape for name, array in stored.items()})}\n"
                f"It needs {_ENDS}, and data/action or UMI's data/robot0_eef_pos."
            )
        with reading(path):
            self._bounds = [0, *whole(stored.pop(_ENDS)).ravel().tolist()]
            count = len(self._bounds) - 1
            if not count:
                raise DatasetError(f"{path} lists no episode.\nThe recording did not finish.")
            details = {name: whole(array) for name, array in stored.items() if _is_by_episode(name, array, count)}
        fields = {
            index: {name.removeprefix("meta/"): field_value(name, values[index]) for name, values in details.items()}
            for index in range(count)
        }
        layout = _layout({name: _form(array, self._bounds[-1]) for name, array in self._stored.items()}, count)
        others = [name for name, array in stored.items() if name not in details and not _has_rows(name, array)]
        layout.leave_out([*others, *attributes], "they belong to no frame or episode")
        task = path.name.partition(".")[0]
        lines = [
            {"episode_index": index, "length": length, "tasks": [stated_task(fields[index]) or task]}
            for index, length in enumerate(np.diff(self._bounds).tolist())
        ]
        super().__init__(path, "zarr", fps, "", lines, fields, layout, columns)

    def file(self, index: int) -> Path:
        return self.root

    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        return {name: self._stored[name][self._bounds[index] : self._bounds[index + 1]] for name in set(names)}

    def _frames(self, index: int, camera: str, frames: Ints) -> Iterator[NDArray[Any]]:
        (name,) = self._layout.sources[camera]
        return stored_frames(self._stored[name].oindex, frames + self._bounds[index])


def open_dataset(path: Path, columns: Columns, fps: float | None) -> ZarrCorpus:
    return ZarrCorpus(path, columns, fps)


def _has_rows(name: str, array: Any) -> bool:
    return name.startswith("data/") and bool(array.ndim and array.size)


def _is_by_episode(name: str, array: Any, episodes: int) -> bool:
    return name.startswith("meta/") and array.shape[:1] == (episodes,) and array.size <= WIDEST * episodes


def _form(array: Any, frames: int) -> Array:
    """Rows past the last episode are those of a take that was never finished."""
    dtype = array.dtype if array.dtype.kind in "fiub" else TEXT if array.dtype.kind in "SUT" else UNSUPPORTED
    return Array.of((min(array.shape[0], frames), *array.shape[1:]), dtype, frames)


def _hand_poses(arrays: Mapping[str, Any]) -> dict[str, list[str]]:
    """UMI's arrays, hand by hand, with the names of their values."""
    robots = [found[1] for name in sorted(arrays) if (found := re.fullmatch(r"(robot\d+)_eef_pos", name))]
    return {
        f"{robot}_{part}": [f"{robot}_{name}" for name in names]
        for robot in robots
        for part, names in _HAND.items()
        if f"{robot}_{part}" in arrays
    }


def _layout(arrays: Mapping[str, Array], episodes: int) -> Layout:
    inventory = Inventory()
    for index in range(episodes):
        inventory.add(index, arrays)
    layout = Layout(inventory)
    if "action" in arrays:
        layout.add_action(["action"])
        state = [name for name in arrays if re.fullmatch(r"state|robot[^/]*", name)]
        layout.add_vector(STATE, [name for name in state if len(arrays[name].shape) <= 1 and arrays[name].numeric])
    else:
        poses = _hand_poses(arrays)
        for key in ("action", STATE):
            layout.add_vector(key, list(poses), [name for names in poses.values() for name in names])
        layout.notes.add("The store has no action array, so the hand's poses are the actions, as in UMI's training.")
    layout.add_rest(lambda name: name)
    return layout
