"""A plan's `model.npz`: NumPy arrays, and in `outline` the JSON that arranges them. Nothing in it can run."""

import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from demosmith.corpus import Columns
from demosmith.errors import PlanError
from demosmith.files.schemas import check_version, stored_keys
from demosmith.motion.activity import MotionReader, SecondaryGroup
from demosmith.motion.channels.model import CHANNEL_KEYS, Channel, Channels
from demosmith.motion.rate import RateMetric, UnitGroup
from demosmith.pace.alignment import Peers, Route
from demosmith.pace.limits import Limits
from demosmith.pace.model import PaceModel, TaskModel
from demosmith.pace.rate_model.keyframes import FeatureRegressor
from demosmith.pace.rate_model.mlp import Mlp
from demosmith.pace.rate_model.model import RateModel
from demosmith.pace.rate_model.pose import PoseReader
from demosmith.pace.rate_model.shrinkage import Shrinkage
from demosmith.pace.robot import RobotProfile
from demosmith.pace.scene import Scene, SceneValue
from demosmith.retiming.controller import RESPONSE_KEYS, Response
from demosmith.retiming.plan import Plan
from demosmith.retiming.plan_format import HEADER_FILE, MODEL_FILE
from demosmith.retiming.settings import SETTINGS_KEYS, Settings

FORMAT_VERSION = 2
_DAMAGE = (OSError, ValueError, KeyError, TypeError, AttributeError, EOFError, zipfile.BadZipFile, zlib.error)


SCHEMA: dict[type, dict[str, str]] = {
    PaceModel: stored_keys("tasks path_groups", yardstick="robot", rates="rate_model"),
    TaskModel: stored_keys("peers speed parameters"),
    Peers: stored_keys("episodes routes"),
    Route: stored_keys("places positions directions hands distances moving speed skills", lingering="still"),
    RobotProfile: stored_keys("settings motions poses limits lag scene responses strays"),
    Response: RESPONSE_KEYS,
    Settings: SETTINGS_KEYS,
    MotionReader: stored_keys("fps", gauge="metric", bystanders="secondary_groups"),
    RateMetric: stored_keys("channels groups scales"),
    SecondaryGroup: stored_keys("group span busy_above"),
    UnitGroup: stored_keys("in_state columns part"),
    Channels: stored_keys("columns action state other"),
    Columns: stored_keys("action state"),
    Channel: CHANNEL_KEYS | {"name": "name"},
    PoseReader: stored_keys("channels in_state centre scales"),
    Limits: stored_keys("channels up down"),
    Scene: stored_keys("values reach"),
    SceneValue: stored_keys("column place span frames threshold process"),
    RateModel: stored_keys(
        "inputs",
        codes="task_codes",
        students="cameras",
        heads="networks",
        pose_heads="pose_networks",
        reliance="shrinkage",
    ),
    FeatureRegressor: stored_keys("sketches weights gamma centre projection"),
    Mlp: stored_keys("weights biases mean scale"),
    Shrinkage: stored_keys("between within task_means"),
}


def save_model(model: PaceModel, folder: Path) -> None:
    arrays: dict[str, Any] = {}

    def encoded(value: Any) -> Any:
        if isinstance(value, Peers):  # in another dataset, a peer's number means another episode
            value = replace(value, episodes=(-1,) * len(value.episodes))
        if type(value) in SCHEMA:
            return {key: encoded(getattr(value, name)) for key, name in SCHEMA[type(value)].items()}
        if isinstance(value, np.ndarray):
            arrays[name := f"array_{len(arrays)}"] = value
            return {"$array": name}
        if isinstance(value, Mapping):
            return [[key, encoded(item)] for key, item in value.items()]
        if isinstance(value, list | tuple):
            return list(map(encoded, value))
        return value.item() if isinstance(value, np.generic) else value

    text = json.dumps({"format_version": FORMAT_VERSION, "content": encoded(model)})
    np.savez(folder / MODEL_FILE, outline=np.frombuffer(text.encode(), np.uint8), **arrays)


def load_model(place: Path) -> PaceModel:
    """From a plan's folder, or from a copy of its model file."""
    path = place / MODEL_FILE if place.is_dir() else place
    if (place / HEADER_FILE).is_file():
        Plan(place)  # it refuses a plan whose channels were corrected since
    try:
        with np.load(path) as arrays:
            outline = json.loads(arrays["outline"].tobytes())
            check_version(path, outline["format_version"], FORMAT_VERSION, PlanError)
            if outline["format_version"] == 1:
                _upgrade_version_1(outline["content"])
            return _decoded(PaceModel, outline["content"], arrays)
    except _DAMAGE as error:
        raise PlanError(f"{path} is missing, or is no saved model.\nPass a plan's folder to --model.") from error


def _decoded(hint: Any, value: Any, arrays: Mapping[str, Any]) -> Any:
    if value is None:
        return None
    if isinstance(value, dict) and "$array" in value:
        return arrays[value["$array"]]
    if get_origin(hint) in (UnionType, Union):
        return _decoded(next(option for option in get_args(hint) if option is not NoneType), value, arrays)
    if hint in SCHEMA:
        hints = get_type_hints(hint)
        attributes = {SCHEMA[hint][key]: item for key, item in value.items()}
        return hint(**{name: _decoded(hints[name], item, arrays) for name, item in attributes.items()})
    if get_origin(hint) is Mapping:
        return {key: _decoded(get_args(hint)[1], item, arrays) for key, item in value}
    if get_origin(hint) in (tuple, Sequence):
        return tuple(_decoded(get_args(hint)[0], item, arrays) for item in value)
    return hint(value) if isinstance(hint, type) and issubclass(hint, Enum) else value


def _upgrade_version_1(content: dict[str, Any]) -> None:
    """It knew no scene, responses or path groups, and kept the parameters of all methods."""
    content["path_groups"] = []
    content["yardstick"] |= {"scene": {"values": [], "reach": 1.0}, "responses": [], "strays": False}
    speed = content.pop("speed")
    for _, task in content["tasks"]:
        task["parameters"] = [["speed", speed], *([key, task.pop(key)] for key in ("duration", "exponent", "balance"))]
