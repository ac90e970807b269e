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
from demosmith.corpus.formats.arrays import ArrayCorpus, whole
from demosmith.corpus.formats.fields import stated_task
from demosmith.corpus.formats.hdf5_files import contents, open_hdf5, read_arrays, row_count, unknown_layout
from demosmith.corpus.formats.inventory import Inventory
from demosmith.corpus.formats.layout import SCENE, STATE, Layout
from demosmith.corpus.formats.pictures import stored_frames
from demosmith.corpus.formats.robosuite import Simulator, json_object, pose_names
from demosmith.corpus.reading import reading
from demosmith.corpus.vectors import Columns
from demosmith.errors import DatasetError, some_of

_OF_THE_ROBOT = re.compile(r"eef|joint|gripper|^ee_|qpos")
_SPLITS = ("train", "valid", "val", "validation", "test")
# robosuite 0.1 and RoboTurk store the parts of a command apart.
_COMMAND_PARTS = {
    "right_dpos": [f"right_eef_delta_{axis}" for axis in "xyz"],
    "right_dquat": [f"right_eef_delta_q{axis}" for axis in "xyzw"],
    "left_dpos": [f"left_eef_delta_{axis}" for axis in "xyz"],
    "left_dquat": [f"left_eef_delta_q{axis}" for axis in "xyzw"],
}
_GRIPPERS = "gripper_actuations"


@dataclass(frozen=True)
class _Demo:
    path: Path
    group: str
    simulator: Simulator


class RobomimicCorpus(ArrayCorpus):
    """One file's demonstrations keep their numbers. Those of several are numbered from 0, one file after another."""

    def __init__(self, root: Path, files: Sequence[Path], columns: Columns, fps: float | None) -> None:
        self._open = lru_cache(8)(open_hdf5)
        self._demos: dict[int, _Demo] = {}
        self._inventory = Inventory()
        self._lines: list[dict[str, Any]] = []
        self._fields: dict[int, dict[str, Any]] = {}
        self._left_out: dict[str, set[str]] = defaultdict(set)
        firsts = []
        for path in files:
            with reading(path):
                firsts.append(self._list_file(path, renumber=len(files) > 1))
        self._check_alike(firsts)
        simulators = [self._demos[index].simulator for index in firsts]
        layout = _layout(self._inventory, simulators[0])
        for reason, names in self._left_out.items():
            layout.leave_out(names, reason)
        robot = " + ".join(dict.fromkeys(simulator.robot for simulator in simulators if simulator.robot))
        rate = simulators[0].fps or fps
        super().__init__(root, "robomimic", rate, robot, self._lines, self._fields, layout, columns)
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
        (name,) = self._layout.sources[camera]
        pictures = map(np.squeeze, stored_frames(self._group(index)[name], frames))
        return map(self._demos[index].simulator.orientation.applied, pictures)

    def _list_file(self, path: Path, renumber: bool) -> int:
        """Add its demonstrations, and give the number of the first that has actions."""
        file = self._open(path)
        data = file.get("data")
        if not isinstance(data, h5py.Group):
            raise unknown_layout(path, file)
        groups = {
            int(found[1]): name
            for name in data
            if (found := re.fullmatch(r"demo_?(\d+)", name)) and isinstance(data.get(name), h5py.Group)
        }
        simulator = Simulator.of(data.attrs, path.stem)
        masks = _masks(file)
        sound = []
        for number, name in sorted(groups.items()):
            index = len(self._demos) if renumber else number
            self._demos[index] = _Demo(path, name, simulator)
            origin = {"source_file": path.name, "source_demo": name} if renumber else {}
            line = self._list_demo(index, data[name]) | _mask_fields(masks.get(name, [])) | origin
            self._lines.append(line)
            if line["length"]:
                sound.append(index)
        if not sound:
            raise unknown_layout(path, data[groups[min(groups)]] if groups else file)
        self._left_out["they describe the simulator or the recording session"] |= {*data.attrs} - {"total", "num_demos"}
        self._left_out["they belong to no demonstration"] |= {*file} - {"data", "mask"} | {*data} - {*groups.values()}
        return sound[0]

    def _list_demo(self, index: int, group: h5py.Group) -> dict[str, Any]:
        length = row_count(group, "actions") or row_count(group, "right_dpos")
        fields: dict[str, Any] = {}
        if length:
            arrays, fields = contents(group, length, ("next_obs", "num_samples", "model_file"))
            self._inventory.add(index, arrays)
            self._fields[index] = fields
        if "next_obs" in group:
            self._left_out["it repeats the next frame's observations"].add("next_obs")
        if "model_file" in group.attrs:
            self._left_out["they describe the simulator or the recording session"].add("model_file")
        # RoboCasa keeps each demonstration's instruction here.
        instruction = json_object(group.attrs.get("ep_meta")).get("lang")
        task = instruction or stated_task(fields) or self._demos[index].simulator.task
        return {"episode_index": index, "length": length, "tasks": [str(task)]}

    def _check_alike(self, firsts: Sequence[int]) -> None:
        """Files form one corpus if one robot made them at one rate, and none repeats another."""
        if len(firsts) == 1:
            return
        usual = self._outline(firsts[0])
        recorded: dict[tuple[str, bytes], Path] = {}
        for index in firsts:
            path = self.file(index)
            for what, value in self._outline(index).items():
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

    def _outline(self, index: int) -> dict[str, object]:
        simulator = self._demos[index].simulator
        arrays = self._inventory.episodes[index]
        width = sum(arrays[name].width for name in ("actions", *_COMMAND_PARTS) if name in arrays)
        return {
            "frame rate": simulator.fps or "unstated",
            "action": some_of(simulator.action_names(width), 14) or f"of {width} unnamed values",
        }


def _layout(inventory: Inventory, simulator: Simulator) -> Layout:
    layout = Layout(inventory)
    arrays = layout.arrays
    if "actions" in arrays:
        layout.add_action(["actions"], simulator.action_names(arrays["actions"].width))
    else:
        parts = inventory.shared([*_COMMAND_PARTS, _GRIPPERS])
        grippers = [f"gripper_{place}" for place in range(arrays[_GRIPPERS].width if _GRIPPERS in parts else 0)]
        layout.add_action(parts, [name for part in parts for name in _COMMAND_PARTS.get(part, grippers)])
    flat = [
        name
        for name, array in arrays.items()
        if re.fullmatch(r"obs/[^/]+", name) and len(array.shape) <= 1 and array.dtype.kind in "fiu" and array.per_frame
    ]
    robot = [name for name in flat if _OF_THE_ROBOT.search(name.removeprefix("obs/")) and "_to_" not in name]
    # A copy of the last action is no part of the scene.
    others = [name for name in flat if name not in robot and "action" not in name]
    scene = [name for name in inventory.shared(flat) if name in others]
    for name in scene:
        layout.pad(name)
    layout.add_vector(STATE, [name for name in inventory.shared(flat) if name in robot])
    layout.add_vector(SCENE, scene)
    if "rewards" in arrays and arrays["rewards"].numeric:
        layout.add_column("next.reward", "rewards", np.result_type(np.float32, arrays["rewards"].dtype).name)
    layout.add_column("next.done", "dones", "bool")
    # LIBERO stores OpenGL's depth buffer, which has no unit.
    layout.add_rest(_key, None if simulator.libero else {"f": "m"})
    if "actions_abs" in layout.features and simulator.action_names(layout.width("actions_abs")):
        layout.features["actions_abs"]["names"] = pose_names(layout.width("actions_abs"), "absolute")
    return layout


def _key(name: str) -> str:
    return re.sub(r"^states\b", "simulator_state", re.sub(r"^obs/", "observation.", name))


def _masks(file: h5py.File) -> dict[str, list[str]]:
    """Demonstration → the masks that list it."""
    masks = defaultdict(list)
    group = file.get("mask")
    for name, members in group.items() if isinstance(group, h5py.Group) else ():
        for demo in whole(members).ravel() if isinstance(members, h5py.Dataset) else ():
            if isinstance(demo, bytes):
                masks[demo.decode(errors="replace")].append(name)
    return masks


def _mask_fields(masks: Sequence[str]) -> dict[str, Any]:
    """`better_valid` counts as `valid` where no plain split lists the demonstration. One that two list is held out."""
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
