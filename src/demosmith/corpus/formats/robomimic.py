"""robomimic, robosuite and Isaac Lab: one HDF5 file, with a group for each demonstration."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
from numpy.typing import NDArray

from demosmith.arrays import Ints, Picture
from demosmith.corpus.formats.arrays import (
    CAMERA,
    SCENE,
    STATE,
    ArrayCorpus,
    camera_feature,
    is_colour,
    numbers_feature,
    stored_frames,
    unnamed,
    whole,
)
from demosmith.corpus.formats.hdf5_files import open_hdf5
from demosmith.corpus.reading import reading
from demosmith.corpus.vectors import WIDEST, Columns

_OF_THE_ROBOT = re.compile(r"eef|joint|gripper|^ee_|qpos")
_POSE = ("x", "y", "z", "rx", "ry", "rz")
_SINGLES = {
    "next.reward": ("rewards", "float32"),
    "next.done": ("dones", "bool"),
    "simulator_state": ("states", "float64"),
}


class RobomimicCorpus(ArrayCorpus):
    def __init__(self, path: Path, columns: Columns, fps: float | None) -> None:
        with reading(path):
            self._file = open_hdf5(path)
            data = self._file["data"]
            arguments = json.loads(data.attrs.get("env_args") or "{}")
            options = arguments.get("env_kwargs") or json.loads(data.attrs.get("env_info") or "{}")
            # LIBERO keeps its instruction here.
            instruction = json.loads(data.attrs.get("problem_info") or "{}").get("language_instruction")
            task = str(instruction or arguments.get("env_name") or data.attrs.get("env") or path.stem)
            self._groups = {int(found[1]): found[0] for name in data if (found := re.fullmatch(r"demo_(\d+)", name))}
            operators = _operators(self._file)
            lines: list[dict[str, Any]] = [
                {
                    "episode_index": index,
                    "length": len(data[name].get("actions", ())),
                    "tasks": [task],
                    **({"operator": operators.get(name)} if operators else {}),
                }
                for index, name in sorted(self._groups.items())
            ]
            first = next((data[self._groups[line["episode_index"]]] for line in lines if line["length"]), None)
            if first is None:
                raise ValueError("it has no demonstration with actions")
            sources, features = _layout(first, options.get("controller_configs") or {})
            robots = options.get("robots") or ()
        robot = robots if isinstance(robots, str) else " + ".join(robots)
        super().__init__(
            path, "robomimic", options.get("control_freq") or fps, robot, lines, sources, features, columns
        )

    def file(self, index: int) -> Path:
        return self.root

    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        return {name: whole(self._file["data"][self._groups[index]][name]) for name in names}

    def _stored_pictures(self, index: int, camera: str, frames: Ints) -> Iterator[Picture]:
        return stored_frames(self._file["data"][self._groups[index]][self._sources[camera][0]], frames)


def _layout(demo: h5py.Group, controller: Any) -> tuple[dict[str, list[str]], dict[str, dict[str, Any]]]:
    shapes = {
        f"obs/{name}": array.shape[1:] for name, array in demo.get("obs", {}).items() if isinstance(array, h5py.Dataset)
    }
    flat = {name: shape for name, shape in shapes.items() if len(shape) <= 1 and demo[name].dtype.kind in "fiu"}
    robot = {
        name: shape
        for name, shape in flat.items()
        if _OF_THE_ROBOT.search(name.removeprefix("obs/")) and "_to_" not in name
    }
    # The other observations include the last action, which would go stale when retimed.
    scene = {name: shape for name, shape in flat.items() if name not in robot and "action" not in name}
    action = numbers_feature({"actions": demo["actions"].shape[1:]})
    sources, features = (
        {"action": ["actions"]},
        {"action": {**action, "names": _action_names(controller, action["shape"][0])}},
    )
    for key, own in ((STATE, robot), (SCENE, scene)):
        if own:
            sources[key], features[key] = list(own), numbers_feature(own)
    for key, (name, dtype) in _SINGLES.items():
        array = demo.get(name)
        if (
            isinstance(array, h5py.Dataset)
            and len(array) == len(demo["actions"])
            and 0 < array.size <= WIDEST * len(array)
        ):
            sources[key], features[key] = [name], unnamed(numbers_feature({name: array.shape[1:]}, dtype=dtype))
    for name, shape in shapes.items():
        if is_colour(shape):
            key = CAMERA + name.removeprefix("obs/")
            sources[key], features[key] = [name], camera_feature(shape)
    return sources, features


def _action_names(controller: Any, width: int) -> list[str] | None:
    """robosuite's operational-space controller takes a pose and a gripper for each arm."""
    if isinstance(controller, dict) and "body_parts" in controller:
        controller = controller["body_parts"].get("right")
    if not isinstance(controller, dict) or controller.get("type") != "OSC_POSE" or width not in (7, 14):
        return None
    mode = (
        "delta"
        if controller.get("control_delta", True) and controller.get("input_type", "delta") == "delta"
        else "absolute"
    )
    return [
        f"robot{arm}_{name}"
        for arm in range(width // 7)
        for name in (*(f"eef_{mode}_{axis}" for axis in _POSE), "gripper")
    ]


def _operators(file: h5py.File) -> dict[str, str]:
    """Demonstration → its operator, from masks such as `better_operator_1`."""
    masks = [name for name in file.get("mask", ()) if re.fullmatch(r"(\w+_)?operator_?\d+", name)]
    return {demo.decode(): name for name in masks for demo in whole(file["mask"][name])}
