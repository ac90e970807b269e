"""AgiBot World as it is published: a folder for each episode, and a file of annotations for each task."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Ints
from demosmith.corpus.formats.arrays import ArrayCorpus, whole
from demosmith.corpus.formats.hdf5_files import READ_ERRORS, contents, open_hdf5, read_arrays, row_count
from demosmith.corpus.formats.inventory import Array, Inventory
from demosmith.corpus.formats.layout import CAMERA, STATE, Layout
from demosmith.corpus.formats.pictures import decoded
from demosmith.corpus.reading import read_json, reading, reading_episode
from demosmith.corpus.vectors import Columns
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

    def __init__(self, root: Path, columns: Columns) -> None:
        files = sorted(root.glob("proprio_stats/*/*/proprio_stats.h5"))
        self._files = {int(file.parent.name): file for file in files if file.parent.name.isdecimal()}
        inventory = Inventory()
        lengths = dict.fromkeys(self._files, 0)
        fields: dict[int, dict[str, Any]] = {}
        for index, path in self._files.items():
            # A file that cannot be read is reported when its episode is.
            with suppress(*READ_ERRORS), open_hdf5(path) as file:
                if length := row_count(file, _STATES[0]):
                    arrays, fields[index] = contents(file, length, [*_ACTIONS, *_INDICES])
                    inventory.add(index, arrays | _commanded(file))
                    lengths[index] = length
        if not inventory.episodes:
            raise DatasetError(
                f"{root} has no readable proprio_stats/<task>/<episode>/proprio_stats.h5.\nUnpack the archives first."
            )
        layout = Layout(inventory)
        actions = [name for name in _ACTIONS if name in layout.arrays]
        for key, names in (("action", actions), (STATE, inventory.shared(_STATES))):
            layout.add_vector(key, names, [f"{name}[{at}]" for name in names for at in range(layout.width(name))])
        layout.add_rest(lambda name: re.sub(r"^state/", "observation.", name))
        self._add_cameras(root, layout)
        if (root / "parameters").is_dir():
            layout.leave_out(["parameters/"], "the cameras' calibration has no place in a LeRobot dataset")
        entries = _entries(root, self._files)
        lines = [{"episode_index": index, "length": length, **entries[index]} for index, length in lengths.items()]
        super().__init__(root, "agibot", FPS, "a2d", lines, fields, layout, columns)
        if unlisted := [index for index, entry in entries.items() if entry["action_config"] is None]:
            self.notes.add(
                f"Episodes with no entry in their task's file, and so no scene or skills: {some_of(unlisted)}."
            )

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

    def _add_cameras(self, root: Path, layout: Layout) -> None:
        """Those of any episode. A file that does not open is reported when its episode is read."""
        failures: dict[str, DatasetError] = {}
        for index in layout.inventory.episodes:
            folder = _observations(root, self._files[index])
            for path in sorted((folder / "videos").glob("[!.]*_color.mp4")):
                camera = path.stem.removesuffix("_color")
                if CAMERA + camera not in layout.features:
                    try:
                        layout.add_camera(camera, _picture_size(path, index, camera))
                    except DatasetError as error:
                        failures.setdefault(CAMERA + camera, error)
            if CAMERA + _DEPTH not in layout.features and (maps := _depth_files(folder)):
                with reading(maps[0]):
                    layout.add_depth(_DEPTH, decoded(maps[0].read_bytes()).shape[:2], (), "mm")
        for camera in failures.keys() - layout.features.keys():
            raise failures[camera]

    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        with open_hdf5(self._files[index]) as file:
            arrays = read_arrays(file, [name for name in names if name not in _ACTIONS])
            return arrays | {name: _every_frame(file, name, self.lengths[index]) for name in names if name in _ACTIONS}

    def _frames(self, index: int, camera: str, frames: Ints) -> Iterator[NDArray[Any]]:
        maps = _depth_files(_observations(self.root, self._files[index]))
        if not self.lengths[index] <= len(maps) <= self.lengths[index] + SPARE_FRAMES:
            raise DatasetError(
                f"it has {len(maps)} depth pictures for {self.lengths[index]} rows.", episode=index, camera=camera
            )
        return (decoded(maps[frame].read_bytes()) for frame in frames.tolist())


def open_dataset(root: Path, columns: Columns, fps: float | None) -> AgiBotCorpus:
    return AgiBotCorpus(root, columns)


def _picture_size(path: Path, index: int, camera: str) -> list[int]:
    with reading_episode(path, index, camera):
        details = stream_details(path)
    return [details["video.height"], details["video.width"]]


def _commanded(file: h5py.File) -> dict[str, Array]:
    """The action's arrays, as `_every_frame` gives them."""
    stored = {name: file.get(name) for name in _ACTIONS}
    return {
        name: Array(array.shape[1:], array.dtype)
        for name, array in stored.items()
        if isinstance(array, h5py.Dataset) and array.size
    }


def _every_frame(file: h5py.File, name: str, length: int) -> NDArray[Any]:
    """A short action array holds only the frames at which its part was commanded."""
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
    return whole(file[name]) if row_count(file, name) else np.empty(0)


def _observations(root: Path, file: Path) -> Path:
    return root / "observations" / file.parents[1].name / file.parent.name


def _depth_files(observations: Path) -> list[Path]:
    return sorted((observations / "depth").glob(f"{_DEPTH}*.png"), key=lambda path: (len(path.name), path.name))


def _entries(root: Path, files: Mapping[int, Path]) -> dict[int, dict[str, Any]]:
    listed: dict[int, Mapping[str, Any]] = {}
    names: dict[str, str] = {}
    for task in {file.parents[1].name for file in files.values()}:
        path = root / "task_info" / f"task_{task}.json"
        with reading(path):
            own = read_json(path) if path.is_file() else []
            if not isinstance(own, list) or not all(isinstance(one, dict) and "episode_id" in one for one in own):
                raise MalformedError("it is no list of episodes, each with an episode_id")
            listed |= {int(entry["episode_id"]): entry for entry in own}
            names[task] = str(own[0].get("task_name", f"task {task}")) if own else f"task {task}"
    return {
        index: {
            "tasks": [names[file.parents[1].name]],
            "init_scene_text": listed.get(index, {}).get("init_scene_text"),
            "action_config": (listed[index].get("label_info") or {}).get("action_config", [])
            if index in listed
            else None,
        }
        for index, file in files.items()
    }
