"""The replay buffer of Diffusion Policy and UMI: one Zarr store, with all episodes end to end."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Ints
from demosmith.corpus.base import ReadOptions
from demosmith.corpus.formats.arrays import ArrayCorpus, read_array
from demosmith.corpus.formats.feature_map import STATE, FeatureMap
from demosmith.corpus.formats.fields import field_value, stated_task
from demosmith.corpus.formats.inventory import TEXT, UNSUPPORTED, ArraySpec, Inventory, layout_error
from demosmith.corpus.formats.pictures import stored_frames
from demosmith.corpus.formats.zarr_stores import open_arrays
from demosmith.corpus.reading import reading
from demosmith.corpus.vectors import WIDEST
from demosmith.errors import DatasetError

_ENDS = "meta/episode_ends"
# What UMI stores of each hand, in the order in which its sampler joins them into an action.
_HAND = {
    "eef_pos": [f"eef_absolute_{axis}" for axis in "xyz"],
    "eef_rot_axis_angle": [f"eef_absolute_axis_angle_{axis}" for axis in "xyz"],
    "gripper_width": ["gripper_width"],
}


class ZarrCorpus(ArrayCorpus):
    format_name = "zarr"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        with reading(path):
            stored, attributes = open_arrays(path)
        self._stored = {name.removeprefix("data/"): array for name, array in stored.items() if _has_rows(name, array)}
        if _ENDS not in stored or not ("action" in self._stored or _hand_poses(self._stored)):
            shapes = {name: array.shape for name, array in stored.items()}
            remedy = f"It needs {_ENDS}, and data/action or UMI's data/robot0_eef_pos."
            raise layout_error(f"{path} is Zarr in a layout that demosmith does not know", shapes, remedy)
        with reading(path):
            self._bounds = [0, *read_array(stored.pop(_ENDS)).ravel().tolist()]
            count = len(self._bounds) - 1
            if not count:
                raise DatasetError(f"{path} lists no episode.\nThe recording did not finish.")
            details = {name: read_array(array) for name, array in stored.items() if _is_by_episode(name, array, count)}
        features = _map_features(self._list_episodes(details, path.name.partition(".")[0]))
        others = [name for name, array in stored.items() if name not in details and not _has_rows(name, array)]
        features.leave_out([*others, *attributes], "they belong to no frame or episode")
        super().__init__(path, options, features)

    def _list_episodes(self, details: Mapping[str, NDArray[Any]], default_task: str) -> Inventory:
        inventory = Inventory()
        arrays = {name: _spec(array, self._bounds[-1]) for name, array in self._stored.items()}
        for index, length in enumerate(np.diff(self._bounds).tolist()):
            fields = {name.removeprefix("meta/"): field_value(name, values[index]) for name, values in details.items()}
            inventory.add(index, length, stated_task(fields) or default_task, arrays, fields)
        return inventory

    def file(self, index: int) -> Path:
        return self.root

    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        return {name: self._stored[name][self._bounds[index] : self._bounds[index + 1]] for name in set(names)}

    def _frames(self, index: int, camera: str, frames: Ints) -> Iterator[NDArray[Any]]:
        (name,) = self._map.sources[camera]
        return stored_frames(self._stored[name].oindex, frames + self._bounds[index])


def _has_rows(name: str, array: Any) -> bool:
    return name.startswith("data/") and bool(array.ndim and array.size)


def _is_by_episode(name: str, array: Any, episodes: int) -> bool:
    return name.startswith("meta/") and array.shape[:1] == (episodes,) and array.size <= WIDEST * episodes


def _spec(array: Any, frames: int) -> ArraySpec:
    """Rows past the last episode are those of a take that was never finished."""
    dtype = array.dtype if array.dtype.kind in "fiub" else TEXT if array.dtype.kind in "SUT" else UNSUPPORTED
    return ArraySpec.of((min(array.shape[0], frames), *array.shape[1:]), dtype, frames)


def _hand_poses(arrays: Mapping[str, Any]) -> dict[str, list[str]]:
    """UMI's arrays, hand by hand, with the names of their values."""
    robots = [match[1] for name in sorted(arrays) if (match := re.fullmatch(r"(robot\d+)_eef_pos", name))]
    parts = {f"{robot}_{part}": [f"{robot}_{name}" for name in _HAND[part]] for robot in robots for part in _HAND}
    return {part: names for part, names in parts.items() if part in arrays}


def _map_features(inventory: Inventory) -> FeatureMap:
    features = FeatureMap(inventory)
    arrays = features.arrays
    if "action" in arrays:
        features.add_action(["action"])
        state = [name for name in arrays if re.fullmatch(r"state|robot[^/]*", name)]
        features.add_vector(STATE, [name for name in state if len(arrays[name].shape) <= 1 and arrays[name].numeric])
    else:
        poses = _hand_poses(arrays)
        for key in ("action", STATE):
            features.add_vector(key, list(poses), [name for names in poses.values() for name in names])
        features.notes.add("The store has no action array, so the hand's poses are the actions, as in UMI's training.")
    features.add_rest(lambda name: name)
    return features
