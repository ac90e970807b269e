"""What each trainer's loader expects of a dataset. `export --for` writes that, and `audit --for` checks it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from demosmith.corpus.base import Corpus
from demosmith.corpus.features import is_depth, is_numeric
from demosmith.corpus.vectors import MODALITY_FILE, SCENE_COLUMN
from demosmith.errors import UsageError

Features = Mapping[str, Mapping[str, Any]]

_CAMERA_PREFIX = re.compile(r"^(observations?[./])?((images?|rgb|videos?)[./])*")
ON_THE_ARM = re.compile(r"wrist|hand|gripper|(^|[^a-z])(arm|eef?)($|[^a-z])", re.IGNORECASE)
GO1_CAMERAS: Mapping[str, Callable[[str], object]] = {
    "cam_head_color": lambda name: not ON_THE_ARM.search(name),
    "cam_hand_right_color": lambda name: ON_THE_ARM.search(name) and "right" in name.lower(),
    "cam_hand_left_color": ON_THE_ARM.search,
}


@dataclass(frozen=True)
class Target:
    """The first of the `versions` is written by default. `name_cameras` gives the new name of each colour camera.

    With a `codec`, it reads only videos, and only those. `relative` is whether it reads relative statistics.
    """

    name: str
    title: str
    versions: tuple[str, ...]
    action: str
    state: str
    name_cameras: Callable[[Sequence[str]], list[str]]
    codec: str | None = None
    relative: bool = False

    def columns(
        self, corpus: Corpus, features: Features, name: Callable[[str], str] = str
    ) -> dict[str, tuple[str, ...]]:
        """Each column that it needs and the dataset lacks → the columns that, side by side, make it.

        `name` says what one of the dataset's columns is called in `features`.
        """
        if self is GROOT and (corpus.root / MODALITY_FILE).is_file():
            return {}  # that file names the columns
        # openpi's configuration for ALOHA has LeRobot's names.
        target = LEROBOT if self is OPENPI and "aloha" in corpus.robot.lower() else self
        cameras = colour_cameras(features)
        wanted = {
            target.action: tuple(map(name, corpus.action.columns)),
            target.state: tuple(
                name(key) for key in corpus.state.columns if key != SCENE_COLUMN and name(key) in features
            ),
            **{new: (old,) for new, old in zip(_distinct(target.name_cameras(cameras)), cameras, strict=True)},
        }
        return {new: old for new, old in wanted.items() if old and old != (new,)}

    def unloadable(self, features: Features) -> list[str]:
        """Its image encoders take no depth, and v2 loaders only numbers, texts and pictures."""
        cameras = [key for key, feature in features.items() if feature["dtype"] in ("video", "image")]
        plain = [key for key, feature in features.items() if is_numeric(feature) or feature["dtype"] == "string"]
        others = [] if self.versions[0] == "v3.0" else [key for key in features if key not in (*cameras, *plain)]
        return [*(key for key in cameras if is_depth(key, features[key])), *others]


def colour_cameras(features: Features) -> list[str]:
    return [key for key, f in features.items() if f["dtype"] in ("video", "image") and not is_depth(key, f)]


def short_name(camera: str) -> str:
    return re.sub(r"\W", "_", _CAMERA_PREFIX.sub("", camera)) or "image"


def _lerobot_names(cameras: Sequence[str]) -> list[str]:
    """Its policies are given only the columns that begin with `observation.`."""
    return [key if key.startswith("observation.image") else f"observation.images.{short_name(key)}" for key in cameras]


def _in_slots(slots: Mapping[str, Callable[[str], object]], cameras: Sequence[str]) -> list[str]:
    """A slot takes the camera of its own name, or else the first free one that suits it. Others fill what is left."""
    names = {camera: short_name(camera) for camera in cameras if short_name(camera) in slots}
    for slot, suits in slots.items():
        free = [camera for camera in cameras if camera not in names and suits(short_name(camera))]
        if free and slot not in names.values():
            names[free[0]] = slot
    unnamed = [camera for camera in cameras if camera not in names]
    names |= dict(zip(unnamed, [slot for slot in slots if slot not in names.values()], strict=False))
    return [names.get(camera, short_name(camera)) for camera in cameras]


def _openpi_names(cameras: Sequence[str]) -> list[str]:
    return _in_slots({"image": lambda name: not ON_THE_ARM.search(name), "wrist_image": ON_THE_ARM.search}, cameras)


def _go1_names(cameras: Sequence[str]) -> list[str]:
    return _in_slots(GO1_CAMERAS, cameras)


def _distinct(names: Sequence[str]) -> list[str]:
    return [f"{name}_{at + 1}" if name in names[:at] else name for at, name in enumerate(names)]


LEROBOT = Target("lerobot", "lerobot", ("v3.0", "v2.1"), "action", "observation.state", _lerobot_names, relative=True)
OPENPI = Target("openpi", "openpi", ("v2.1",), "actions", "state", _openpi_names)
# Its older loader decodes with decord, which has no AV1.
GROOT = replace(LEROBOT, name="groot", title="GR00T", versions=("v2.1",), codec="h264")
GO1 = Target("go1", "GO-1", ("v2.1",), "action", "state", _go1_names)
TARGETS = {target.name: target for target in (LEROBOT, OPENPI, GROOT, GO1)}


def find_target(name: str | None) -> Target | None:
    if name is None:
        return None
    spelt = re.sub(r"[-_ ]", "", name.lower()).replace("00", "oo")
    if spelt not in TARGETS:
        raise UsageError(f"--for is {name}.\nChoose one of: {', '.join(TARGETS)}.")
    return TARGETS[spelt]
