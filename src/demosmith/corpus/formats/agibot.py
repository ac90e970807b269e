"""AgiBot World as it is published: a folder for each episode, and a file of annotations for each task."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from demosmith.corpus.formats.arrays import CAMERA, STATE, ArrayCorpus, camera_feature, numbers_feature, whole
from demosmith.corpus.formats.hdf5_files import open_hdf5
from demosmith.corpus.reading import read_json, reading
from demosmith.corpus.vectors import Columns
from demosmith.corpus.video import SPARE_FRAMES, Clip, index_video, reading_video, wrong_frame_count
from demosmith.corpus.video_writing import stream_details
from demosmith.errors import DatasetError, some_of

FPS = 30
_PARTS = ("joint/position", "effector/position", "end/position", "end/orientation", "head/position", "waist/position")
_ACTIONS, _STATES = [f"action/{part}" for part in (*_PARTS, "robot/velocity")], [f"state/{part}" for part in _PARTS]


class AgiBotCorpus(ArrayCorpus):
    metadata_files = ("task_info/",)

    def __init__(self, root: Path, columns: Columns) -> None:
        files = [
            file for file in sorted(root.glob("proprio_stats/*/*/proprio_stats.h5")) if file.parent.name.isdecimal()
        ]
        self._files = {int(file.parent.name): file for file in files}
        lengths = {index: _length(file) for index, file in self._files.items()}
        sound = next((index for index, length in lengths.items() if length), None)
        if sound is None:
            raise DatasetError(
                f"{root} has no readable proprio_stats/<task>/<episode>/proprio_stats.h5.\nUnpack the archives first."
            )
        with reading(self._files[sound]), open_hdf5(self._files[sound]) as file:
            actions, states = (
                {name: file[name].shape[1:] for name in names if len(file.get(name, ()))}
                for names in (_ACTIONS, _STATES)
            )
        sources = {"action": list(actions), STATE: list(states)}
        features = {
            key: numbers_feature(shapes, _names(shapes)) for key, shapes in (("action", actions), (STATE, states))
        }
        for path in sorted(_videos(root, self._files[sound]).glob("*_color.mp4")):
            with reading_video(path, sound, path.stem):
                details = stream_details(path)
            features[CAMERA + path.stem.removesuffix("_color")] = camera_feature(
                [details["video.height"], details["video.width"], 3]
            )
        entries = _entries(root, self._files)
        lines = [{"episode_index": index, "length": length, **entries[index]} for index, length in lengths.items()]
        super().__init__(root, "agibot", FPS, "a2d", lines, sources, features, columns)
        if unlisted := [index for index, entry in entries.items() if entry["action_config"] is None]:
            self.notes.add(
                f"Episodes with no entry in their task's file, and so no scene or skills: {some_of(unlisted)}."
            )

    def file(self, index: int) -> Path:
        return self._files[index]

    def video_file(self, index: int, camera: str) -> Path:
        return _videos(self.root, self._files[index]) / f"{camera.removeprefix(CAMERA)}_color.mp4"

    def clip(self, index: int, camera: str) -> Clip:
        path, rows = self.video_file(index, camera), self.lengths[index]
        with reading_video(path, index, camera):
            video = index_video(path)
        if not rows <= len(video) <= rows + SPARE_FRAMES:
            raise wrong_frame_count(index, camera, len(video), rows)
        return Clip(video, np.arange(rows))

    def _arrays(self, index: int, names: Sequence[str]) -> Mapping[str, NDArray[Any]]:
        with open_hdf5(self._files[index]) as file:
            return {name: _every_frame(file, name, self.lengths[index]) for name in names}


def open_dataset(root: Path, columns: Columns, fps: float | None) -> AgiBotCorpus:
    return AgiBotCorpus(root, columns)


def _every_frame(file: h5py.File, name: str, length: int) -> NDArray[Any]:
    """A short action array holds only the frames at which its part was commanded."""
    values = whole(file[name])
    if len(values) >= length or not name.startswith("action/"):
        return values
    part = name.split("/")[1]
    frames = (
        whole(file[f"action/{part}/index"])
        if len(file.get(f"action/{part}/index", ())) or not len(values)
        else whole(file["action/joint/index"])
    )
    if part == "robot":  # a base that is not commanded stands still
        filled = np.zeros((length, 2))
    elif part == "effector" and len(values):  # its state is in millimetres, so the last command holds instead
        return values[np.maximum(np.searchsorted(frames, np.arange(length), side="right") - 1, 0)]
    else:
        filled = whole(file[name.replace("action/", "state/")]).astype(float)
    if len(values):
        filled[frames] = values
    return filled


def _names(shapes: Mapping[str, Sequence[int]]) -> list[str]:
    return [f"{name}[{place}]" for name, shape in shapes.items() for place in range(int(np.prod(shape)))]


def _length(path: Path) -> int:
    """0 for a file that cannot be read. That is reported when its episode is."""
    with suppress(OSError, KeyError, TypeError), open_hdf5(path) as file:
        return len(file[_STATES[0]])
    return 0


def _videos(root: Path, file: Path) -> Path:
    return root / "observations" / file.parents[1].name / file.parent.name / "videos"


def _entries(root: Path, files: Mapping[int, Path]) -> dict[int, dict[str, Any]]:
    listed: dict[int, Mapping[str, Any]] = {}
    names: dict[str, str] = {}
    for task in {file.parents[1].name for file in files.values()}:
        path = root / "task_info" / f"task_{task}.json"
        with reading(path):
            own = read_json(path) if path.is_file() else []
            listed |= {int(entry["episode_id"]): entry for entry in own}
            names[task] = str(own[0]["task_name"]) if own else f"task {task}"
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
