"""The layouts of common robots, as the words that well-named channels would carry."""

import re
from dataclasses import dataclass

from demosmith.corpus import Vector
from demosmith.motion.channels.model import Part
from demosmith.motion.channels.names import Hint, read_name, read_names

Layout = tuple[tuple[int, str], ...]


@dataclass(frozen=True)
class Preset:
    """`robots` matches the dataset's robot type. A layout applies to a vector of its total width."""

    robots: str
    actions: tuple[Layout, ...]
    states: tuple[Layout, ...]


_SO_ARM = ((5, "joint position"), (1, "gripper"))
_ALOHA_ARM = ((6, "joint position"), (1, "gripper"))
_AGIBOT = ((14, "joint position"), (2, "gripper"), (2, "head position"), (2, "waist position"))
_DRIVE = ((1, "base linear velocity"), (1, "base angular velocity"))
_R1_ARM = ((7, "joint position"), (1, "gripper"))
_R1_JOINTS = ((7, "joint position"), (7, "joint velocity"))
_R1_HAND = ((3, "eef absolute"), (4, "eef quaternion"), (2, "gripper"), (2, "gripper velocity"))
_R1_TRUNK = ((4, "trunk position"), (4, "trunk velocity"))
_R1_BASE = ((2, "base linear velocity"), (1, "base angular velocity"))
_R1_2025_ARM = ((7, "joint position"), (14, "sin cos"), (7, "joint velocity"), *_R1_HAND)
_R1_2025 = (
    *((28, "joint position"), (56, "sin cos"), (28, "joint velocity"), (28, "effort")),
    *((3, "base position"), (6, "sin cos"), (1, "base position"), (2, "sin cos"), (6, "base velocity")),
    *(*_R1_2025_ARM, *_R1_2025_ARM, *_R1_TRUNK, (3, "base position"), (6, "sin cos"), *_R1_BASE),
)

PRESETS = (
    Preset(r"so.?10[01]|koch", (_SO_ARM, _SO_ARM * 2), (_SO_ARM, _SO_ARM * 2)),
    Preset(r"aloha|agilex|cobot.?magic", (_ALOHA_ARM * 2, _ALOHA_ARM * 2 + _DRIVE), (_ALOHA_ARM * 2,)),
    Preset(r"a2d|agibot|genie", (_AGIBOT + _DRIVE,), (_AGIBOT,)),
    Preset(
        r"r1.?pro",
        ((*_R1_BASE, _R1_TRUNK[0], *_R1_ARM * 2),),
        ((*_R1_BASE, *(*_R1_JOINTS, *_R1_HAND) * 2, *_R1_TRUNK), _R1_2025),
    ),
)


def read_hints(vector: Vector, robot: str, is_action: bool) -> list[Hint]:
    """What the names and metadata say. A preset fills in for names that do not even find the gripper."""
    hints = read_names(vector.names, vector.descriptions)
    if any(hint.part in (Part.HAND, Part.END_EFFECTOR) for hint in hints):
        return hints
    for preset in PRESETS:
        if re.search(preset.robots, robot, re.IGNORECASE):
            for layout in preset.actions if is_action else preset.states:
                words = [text for count, text in layout for _ in range(count)]
                if hints and len(words) == vector.slices[vector.columns[0]].stop:
                    return [*map(read_name, vector.names, words), *hints[len(words) :]]
    return hints
