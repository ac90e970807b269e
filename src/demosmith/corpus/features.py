"""Every format describes its columns as LeRobot does: a feature has a `dtype`, a `shape` and `names`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")
# GR00T's own datasets have further columns of these names that index into the list of tasks.
TASK_ANNOTATION = re.compile(
    r"annotation\.(\w+\.)*(task_description|task_name|validity|(coarse|fine)_action|language_instruction\w*)"
)
LANGUAGE_PERSISTENT = "language_persistent"


def is_numeric(feature: Mapping[str, Any]) -> bool:
    return str(feature["dtype"]).startswith(("float", "int", "uint", "bool"))


def camera_info(feature: Mapping[str, Any]) -> Mapping[str, Any]:
    return feature.get("info") or feature.get("video_info") or {}


def is_depth(key: str, feature: Mapping[str, Any]) -> bool:
    details = camera_info(feature)
    return bool(details.get("video.is_depth_map") or details.get("is_depth_map") or "depth" in key.lower())


def flat_names(names: Any) -> list[str]:
    if isinstance(names, Mapping):
        if all(isinstance(position, int) for position in names.values()):
            return sorted(names, key=names.__getitem__)
        names = list(names.values())
    if isinstance(names, list):
        return [name for item in names for name in flat_names(item)]
    return [] if names is None else [str(names)]


def vector_feature(names: Sequence[str], dtype: str = "float32") -> dict[str, Any]:
    return {"dtype": dtype, "shape": [len(names)], "names": list(names)}


def camera_feature(shape: Sequence[int]) -> dict[str, Any]:
    return {"dtype": "video", "shape": list(shape), "names": ["height", "width", "channels"]}
