"""AgiBot World as it is published: a folder for each episode, and a file of annotations for each task."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Ints
from demosmith.corpus.base import ReadOptions
from demosmith.corpus.formats.arrays import ArrayCorpus, read_array
from demosmith.corpus.formats.feature_map import CAMERA, STATE, FeatureMap
from demosmith.corpus.formats.hdf5_files import (
    list_episode_file,
    open_hdf5,
    read_arrays,
    row_count,
)
from demosmith.corpus.formats.inventory import ArraySpec, Inventory, Specs
from demosmith.corpus.formats.pictures import decode_image
from demosmith.corpus.reading import read_json, reading, reading_episode
from demosmith.corpus.video import SPARE_FRAMES, Clip, index_video
from demosmith.corpus.video_writing import stream_details
from demosmith.errors import DatasetError, MalformedError, frame_count_error, some_of

FPS = 30
_PARTS = ("joint/position", "effector/position", "end/position", "end/orientation", "head/position", "waist/position")
_BASE = "action/robot/velocity"
_GRIPPERS = "action/effector/position"
_ACTIONS = [*(f"action/{part}" for part in _PARTS), _BASE]
_STATES = [f"state/{part}" for part in _PARTS]
# These say at which frames a part was commanded.
_INDICES = [f"action/{part}/index" for part in ("joint", "effector", "end", "head", "waist", "robot")]
_DEPTH = "head_depth"
# A gripper's reading, in millimetres, under the commands 0 and 1.
_GRIPPER_READINGS = (35, 120)


class AgiBotCorpus(ArrayCorpus):
    metadata_files = ("task_info/",)

    format_name = "agibot"

    def __init__(self, root: Path, options: ReadOptions) -> None:
        files = sorted(root.glob("proprio_stats/*/*/proprio_stats.h5"))
        self._files = {int(file.parent.name): file for file in files if file.parent.name.isdecimal()}
        inventory = _list_episodes(root, self._files)
        features = FeatureMap(inventory)
        actions = [name for name in _ACTIONS if name in features.arrays]
        for key, arrays in (("action", actions), (STATE, inventory.shared(_STATES))):
            names = [f"{name}[{place}]" for name in arrays for place in range(features.width(name))]
            features.add_vector(key, arrays, names)
        features.add_rest(lambda name: re.sub(r"^state/", "observation.", name))
        self._add_cameras(root, features)
        if (root / "parameters").is_dir():
            features.leave_out(["parameters/"], "the cameras' calibration has no place in a LeRobot dataset")
        super().__init__(root, options, features, "a2d", FPS)
        if unlisted := some_of(line["episode_index"] for line in inventory.lines if line["action_config"] is None):
            self.notes.add(f"Episodes with no entry in their task's file, and so no scene or skills: {unlisted}.")

    def file(self, index: int) -> Path:
        return self._files[index]

    def video_file(self, index: int, camera: str) -> Path | None:
        if camera == CAMERA + _DEPTH:
            return None
        return _observations(self.root, self._files[index]) / "videos" / f"{camera.removeprefix(CAMERA)}_color.mp4"

    def clip(self, index: int, camera: str) -> Clip | None:
        path = self.video_file(index, camera)
        if path is None:
            return None
        rows = self.lengths[index]
        with reading_episode(path, index, camera):
            video = index_video(path)
        if not rows <= len(video) <= rows + SPARE_FRAMES:
            raise frame_count_error(index, camera, path, len(video), rows)
        return Clip(video, np.arange(rows))

    def _add_cameras(self, root: Path, features: FeatureMap) -> None:
        """Add every camera that some episode has. A damaged file is reported when its episode is read."""
        failures: dict[str, DatasetError] = {}
        for index in features.inventory.episodes:
            folder = _observations(root, self._files[index])
            for path in sorted((folder / "videos").glob("[!.]*_color.mp4")):
                camera = path.stem.removesuffix("_color")
                if CAMERA + camera not in features.declared:
                    try:
                        features.add_camera(camera, _picture_size(path, index, camera))
                    except DatasetError as error:
                        failures.setdefault(CAMERA + camera, error)
            if CAMERA + _DEPTH not in features.declared and (maps := _depth_files(folder)):
                with reading(maps[0]):
                    features.add_depth(_DEPTH, decode_image(maps[0].read_bytes()).shape[:2], (), "mm")
        for camera in failures.keys() - features.declared.keys():
            raise failures[camera]

    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        with open_hdf5(self._files[index]) as file:
            arrays = read_arrays(file, [name for name in names if name not in _ACTIONS])
            return arrays | {name: _every_frame(file, name, self.lengths[index]) for name in names if name in _ACTIONS}

    def _frames(self, index: int, camera: str, frames: Ints) -> Iterator[NDArray[Any]]:
        maps = _depth_files(_observations(self.root, self._files[index]))
        rows = self.lengths[index]
        if not rows <= len(maps) <= rows + SPARE_FRAMES:
            raise DatasetError(f"it has {len(maps)} depth pictures for {rows} rows.", episode=index, camera=camera)
        return (decode_image(maps[frame].read_bytes()) for frame in frames.tolist())


def _list_episodes(root: Path, files: Mapping[int, Path]) -> Inventory:
    inventory = Inventory()
    tasks = {task: _read_task(root, task) for task in {file.parents[1].name for file in files.values()}}
    entries = {entry["episode_id"]: entry for listed in tasks.values() for entry in listed}
    for index, path in files.items():
        length, arrays, fields = list_episode_file(path, _STATES[0], [*_ACTIONS, *_INDICES], _with_actions)
        task = path.parents[1].name
        name = str(next(iter(tasks[task]), {}).get("task_name", f"task {task}"))
        entry = entries.get(index, {})
        skills = (entry.get("label_info") or {}).get("action_config", []) if entry else None
        scene = entry.get("init_scene_text")
        inventory.add(index, length, name, arrays, fields, init_scene_text=scene, action_config=skills)
    if not inventory.episodes:
        problem = f"{root} has no readable proprio_stats/<task>/<episode>/proprio_stats.h5"
        raise DatasetError(f"{problem}.\nUnpack the archives first.")
    return inventory


def _read_task(root: Path, task: str) -> list[dict[str, Any]]:
    """The task's annotations, one entry an episode."""
    path = root / "task_info" / f"task_{task}.json"
    with reading(path):
        entries = read_json(path) if path.is_file() else []
        if not isinstance(entries, list) or not all(isinstance(e, dict) and "episode_id" in e for e in entries):
            raise MalformedError("it is no list of episodes, each with an episode_id")
        return [entry | {"episode_id": int(entry["episode_id"])} for entry in entries]


def _picture_size(path: Path, index: int, camera: str) -> list[int]:
    with reading_episode(path, index, camera):
        details = stream_details(path)
    return [details["video.height"], details["video.width"]]


def _with_actions(file: h5py.File, arrays: Specs) -> Specs:
    """Add the action's arrays, with a row a frame as `_every_frame` returns them."""
    stored = {name: file[name] for name in _ACTIONS if isinstance(file.get(name), h5py.Dataset)}
    return arrays | {name: ArraySpec(array.shape[1:], array.dtype) for name, array in stored.items() if array.size}


def _every_frame(file: h5py.File, name: str, length: int) -> NDArray[Any]:
    """An action array with a row a frame. A short one stores only the frames at which its part was commanded."""
    values = _stored(file, name)
    if len(values) >= length:
        return values
    frames = _stored(file, f"{name.rpartition('/')[0]}/index")
    if not len(frames):
        frames = _stored(file, _INDICES[0])
    if len(values) and (len(frames) != len(values) or not 0 <= frames.min() <= frames.max() < length):
        raise MalformedError(f"the index of {name} does not give a frame for each of its rows")
    if name == _GRIPPERS and len(values):  # its state is in millimetres, so the last command holds instead
        return values[np.maximum(np.searchsorted(frames, np.arange(length), side="right") - 1, 0)]
    filled = _uncommanded(file, name, length)
    if len(values) and len(filled) == length:
        filled[frames.astype(int)] = values
    return filled


def _uncommanded(file: h5py.File, name: str, length: int) -> NDArray[Any]:
    """The commands that keep a part as it is."""
    if name == _BASE:
        return np.zeros((length, 2))
    readings = _stored(file, name.replace("action/", "state/")).astype(float)
    in_millimetres = name == _GRIPPERS and readings.shape[1:] == (2,) and readings.max() > 1
    return np.asarray(np.interp(readings, _GRIPPER_READINGS, (0, 1))) if in_millimetres else readings


def _stored(file: h5py.File, name: str) -> NDArray[Any]:
    return read_array(file[name]) if row_count(file, name) else np.empty(0)


def _observations(root: Path, file: Path) -> Path:
    return root / "observations" / file.parents[1].name / file.parent.name


def _depth_files(observations: Path) -> list[Path]:
    return sorted((observations / "depth").glob(f"{_DEPTH}*.png"), key=lambda path: (len(path.name), path.name))
