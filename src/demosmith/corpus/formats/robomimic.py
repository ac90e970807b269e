"""robomimic, robosuite, LIBERO and Isaac Lab: HDF5 files with a group for each demonstration."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Ints
from demosmith.corpus.base import ReadOptions
from demosmith.corpus.formats.arrays import ArrayCorpus, read_array
from demosmith.corpus.formats.feature_map import STATE, FeatureMap
from demosmith.corpus.formats.fields import stated_task
from demosmith.corpus.formats.hdf5_files import list_arrays, open_hdf5, read_arrays, row_count, unknown_layout
from demosmith.corpus.formats.inventory import Inventory
from demosmith.corpus.formats.pictures import stored_frames
from demosmith.corpus.formats.robosuite import Simulator, json_object, pose_names
from demosmith.corpus.reading import reading
from demosmith.corpus.vectors import SCENE_COLUMN
from demosmith.errors import DatasetError, some_of

_ROBOT_STATE = re.compile(r"eef|joint|gripper|^ee_|qpos")
_SPLITS = ("train", "valid", "val", "validation", "test")
# robosuite 0.1 and RoboTurk store the parts of a command apart.
_COMMAND_PARTS = {
    "right_dpos": [f"right_eef_delta_{axis}" for axis in "xyz"],
    "right_dquat": [f"right_eef_delta_q{axis}" for axis in "xyzw"],
    "left_dpos": [f"left_eef_delta_{axis}" for axis in "xyz"],
    "left_dquat": [f"left_eef_delta_q{axis}" for axis in "xyzw"],
}
_GRIPPERS = "gripper_actuations"
_SIMULATOR_DETAILS = "they describe the simulator or the recording session"


@dataclass(frozen=True)
class _Demo:
    path: Path
    group: str
    simulator: Simulator


class RobomimicCorpus(ArrayCorpus):
    """One file's demonstrations keep their numbers. Those of several are numbered from 0, one file after another."""

    format_name = "robomimic"

    def __init__(self, root: Path, files: Sequence[Path], options: ReadOptions) -> None:
        self._open = lru_cache(8)(open_hdf5)
        self._demos: dict[int, _Demo] = {}
        self._inventory = Inventory()
        self._left_out: dict[str, set[str]] = defaultdict(set)
        firsts = []
        for path in files:
            with reading(path):
                firsts.append(self._list_file(path, renumber=len(files) > 1))
        self._check_alike(firsts)
        simulators = [self._demos[index].simulator for index in firsts]
        features = _map_features(self._inventory, simulators[0])
        for reason, names in self._left_out.items():
            features.leave_out(names, reason)
        robot = " + ".join(dict.fromkeys(simulator.robot for simulator in simulators if simulator.robot))
        super().__init__(root, options, features, robot, simulators[0].fps or 0)
        if self.cameras:
            self.notes |= {simulator.orientation.note for simulator in simulators} - {""}

    def file(self, index: int) -> Path:
        return self._demos[index].path

    def _group(self, index: int) -> h5py.Group:
        demo = self._demos[index]
        return self._open(demo.path)["data"][demo.group]

    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        return read_arrays(self._group(index), names)

    def _frames(self, index: int, camera: str, frames: Ints) -> Iterator[NDArray[Any]]:
        (name,) = self._map.sources[camera]
        pictures = map(np.squeeze, stored_frames(self._group(index)[name], frames))
        return map(self._demos[index].simulator.orientation.applied, pictures)

    def _list_file(self, path: Path, renumber: bool) -> int:
        """List the file's demonstrations, and return the number of the first that has actions."""
        file = self._open(path)
        data = file.get("data")
        if not isinstance(data, h5py.Group):
            raise unknown_layout(path, file)
        matches = filter(None, (re.fullmatch(r"demo_?(\d+)", name) for name in data))
        groups = {int(match[1]): match[0] for match in matches if isinstance(data.get(match[0]), h5py.Group)}
        simulator = Simulator.of(data.attrs, path.stem)
        masks = _masks(file)
        with_actions = []
        for number, name in sorted(groups.items()):
            index = len(self._demos) if renumber else number
            self._demos[index] = _Demo(path, name, simulator)
            origin = {"source_file": path.name, "source_demo": name} if renumber else {}
            if self._list_demo(index, data[name], _mask_fields(masks.get(name, [])) | origin):
                with_actions.append(index)
        if not with_actions:
            raise unknown_layout(path, data[groups[min(groups)]] if groups else file)
        self._left_out[_SIMULATOR_DETAILS] |= {*data.attrs} - {"total", "num_demos"}
        self._left_out["they belong to no demonstration"] |= {*file} - {"data", "mask"} | {*data} - {*groups.values()}
        return with_actions[0]

    def _list_demo(self, index: int, group: h5py.Group, line: Mapping[str, Any]) -> int:
        """List a demonstration, and return its length."""
        length = row_count(group, "actions") or row_count(group, "right_dpos")
        arrays, fields = list_arrays(group, length, ("next_obs", "num_samples", "model_file")) if length else ({}, {})
        if "next_obs" in group:
            self._left_out["it repeats the next frame's observations"].add("next_obs")
        if "model_file" in group.attrs:
            self._left_out[_SIMULATOR_DETAILS].add("model_file")
        # RoboCasa keeps each demonstration's instruction here.
        instruction = json_object(group.attrs.get("ep_meta")).get("lang")
        task = instruction or stated_task(fields) or self._demos[index].simulator.task
        self._inventory.add(index, length, str(task), arrays, fields, **line)
        return length

    def _check_alike(self, firsts: Sequence[int]) -> None:
        """Refuse files that differ in frame rate or action, or that repeat each other."""
        if len(firsts) == 1:
            return
        usual = self._rate_and_action(firsts[0])
        recorded: dict[tuple[str, bytes], Path] = {}
        for index in firsts:
            path = self.file(index)
            for what, value in self._rate_and_action(index).items():
                if value != usual[what]:
                    raise DatasetError(
                        f"the files cannot form one corpus: {self.file(firsts[0])} has the {what} {usual[what]}, and "
                        f"{path} has {value}.\nGive one file, or put those that belong together in a folder."
                    )
            with reading(path):
                arrays = self._arrays(index, ["actions", "states"])
            for values in (values for values in arrays.values() if np.any(values != values[:1])):
                other = recorded.setdefault((self._demos[index].simulator.task, values.tobytes()), path)
                if other != path:
                    raise DatasetError(f"{other} and {path} hold the same demonstrations.\nGive one of these files.")

    def _rate_and_action(self, index: int) -> dict[str, object]:
        simulator = self._demos[index].simulator
        arrays = self._inventory.episodes[index]
        width = sum(arrays[name].width for name in ("actions", *_COMMAND_PARTS) if name in arrays)
        action = some_of(simulator.action_names(width), 14) or f"of {width} unnamed values"
        return {"frame rate": simulator.fps or "unstated", "action": action}


def _map_features(inventory: Inventory, simulator: Simulator) -> FeatureMap:
    features = FeatureMap(inventory)
    arrays = features.arrays
    if "actions" in arrays:
        features.add_action(["actions"], simulator.action_names(arrays["actions"].width))
    else:
        parts = inventory.shared([*_COMMAND_PARTS, _GRIPPERS])
        grippers = [f"gripper_{place}" for place in range(arrays[_GRIPPERS].width if _GRIPPERS in parts else 0)]
        features.add_action(parts, [name for part in parts for name in _COMMAND_PARTS.get(part, grippers)])
    _add_states(features)
    if "rewards" in arrays and arrays["rewards"].numeric:
        features.add_column("next.reward", "rewards", np.result_type(np.float32, arrays["rewards"].dtype).name)
    features.add_column("next.done", "dones", "bool")
    # LIBERO stores OpenGL's depth buffer, which has no unit.
    features.add_rest(_key, None if simulator.libero else {"f": "m"})
    if "actions_abs" in features.declared and simulator.action_names(features.width("actions_abs")):
        features.declared["actions_abs"]["names"] = pose_names(features.width("actions_abs"), "absolute")
    return features


def _add_states(features: FeatureMap) -> None:
    """Split the flat numeric observations that all episodes have into the robot's state and the scene's."""
    flat = [name for name, array in features.arrays.items() if len(array.shape) <= 1 and array.per_frame]
    numeric = [name for name in flat if re.fullmatch(r"obs/[^/]+", name) and features.arrays[name].dtype.kind in "fiu"]
    shared = features.inventory.shared(numeric)
    robot = [name for name in shared if _ROBOT_STATE.search(name.removeprefix("obs/")) and "_to_" not in name]
    # A copy of the last action is no part of the scene.
    scene = [name for name in shared if name not in robot and "action" not in name]
    for name in scene:
        features.pad(name)
    features.add_vector(STATE, robot)
    features.add_vector(SCENE_COLUMN, scene)


def _key(name: str) -> str:
    return re.sub(r"^states\b", "simulator_state", re.sub(r"^obs/", "observation.", name))


def _masks(file: h5py.File) -> dict[str, list[str]]:
    """Demonstration → the masks that list it."""
    masks = defaultdict(list)
    group = file.get("mask")
    for name, members in group.items() if isinstance(group, h5py.Group) else ():
        for demo in read_array(members).ravel() if isinstance(members, h5py.Dataset) else ():
            if isinstance(demo, bytes):
                masks[demo.decode(errors="replace")].append(name)
    return masks


def _mask_fields(masks: Sequence[str]) -> dict[str, Any]:
    """A demonstration's operator, split and other masks.

    `better_valid` counts as `valid` where no plain split lists it. One that two splits list is held out.
    """
    fields: dict[str, Any] = {}
    for name in masks:
        if re.fullmatch(r"(\w+_)?operator_?\d+", name):
            fields["operator"] = name
    words = {word for name in masks for word in re.split(r"[-_]", name.lower())}
    if splits := [name for name in _SPLITS if name in masks] or [name for name in _SPLITS if name in words]:
        fields["split"] = splits[-1]
    if others := [name for name in masks if name not in fields.values()]:
        fields["masks"] = others
    return fields
