"""What a channel's name says about it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from demosmith.motion.channels.model import Kind, Part
from demosmith.motion.rotations import Form

_VELOCITY = {"vel", "velocity", "velocities", "qvel", "speed", "twist", "vx", "vy", "vz", "dq"}
_DELTA = {"delta", "deltas", "relative", "rel", "diff", "dx", "dy", "dz", "drx", "dry", "drz"}
_DELTA |= {"droll", "dpitch", "dyaw", "dpos", "dquat"}
_ABSOLUTE = {"absolute", "abs"}
_POSITION = {"pos", "position", "positions", "qpos"}
_SENSOR = {"effort", "torque", "force", "wrench", "current", "load", "temperature", "acc", "acceleration"}
_CLOCK = {"time", "timestamp", "stamp", "clock"}
_SENSOR |= {"tactile", "voltage", "sin", "cos", *_CLOCK}
_EVENT = {"reward", "rewards", "done", "dones", "terminal", "terminated", "truncated", "first", "last", "success"}
_COMMAND = {"action", "actions", "cmd", "command", "commands"}
_FILLER = {"action", "actions", "state", "states", "observation", "obs", "target", "cmd", "command"}

_FINGERS = {"finger", "fingers", "thumb", "pinky", "jaw", "claw", "suction"}
_HAND = {"gripper", "grippers", "grip", "grasp", "hand", "effector"}
_END_EFFECTOR = {"ee", "eef", "end", "endpose", "tcp", "cartesian", "tool"}
_BASE = {"base", "chassis", "wheel", "odom", "navigate"}
_BODY = {"head", "neck", "waist", "torso", "trunk", "leg", "hip", "knee", "ankle", "spine"}
_SCENE = {"environment", "object", "obj", "block", "cube", "extrinsic", "conveyor", "belt"}
_JOINT = {"waist", "joint", "joints", "shoulder", "elbow", "forearm", "wrist", "motor", "j"}

_LINEAR_AXES = {f"{prefix}{axis}" for prefix in ("", "d", "v") for axis in "xyz"}
_EULER = {"euler", "rpy", "roll", "pitch", "yaw", "droll", "dpitch", "dyaw"}
_AXIS_ANGLE = {"rotvec", "axisangle", "wx", "wy", "wz"}
_QUATERNION = {"quat", "quaternion", "qx", "qy", "qz", "qw"}
_TURN = {"rot", "rotation", "ori", "orientation", "angular", "theta", "rx", "ry", "rz", "drx", "dry", "drz"}
_ANGULAR = _EULER | _AXIS_ANGLE | _QUATERNION | _TURN
# Words that name no other thing than the robot.
_NEUTRAL = {"left", "right", "l", "r", "robot", "arm", "linear", "lin", "ang", "next", "dict", *_LINEAR_AXES, *_ANGULAR}


@dataclass(frozen=True)
class Hint:
    """`kind` and `part` are None where the name is silent. Names with equal `subject` mean one joint."""

    subject: str
    kind: Kind | None
    part: Part | None
    linear: bool
    angular: bool
    form: Form | None
    scalar_part: bool
    clock: bool = False

    @property
    def is_angle(self) -> bool:
        return self.angular or self.part in (Part.ARM, Part.BODY)


def read_names(names: Sequence[str], descriptions: Sequence[str]) -> list[Hint]:
    """The names of one vector. A speed counts as a velocity only if it is the robot's: not so `fan_speed`."""
    hints = list(map(read_name, names, descriptions))
    with_position = {hint.subject for hint in hints if hint.kind is not Kind.VELOCITY}
    for column, hint in enumerate(hints):
        words = {*_words(names[column]), *_words(descriptions[column])} - _FILLER - _VELOCITY - _NEUTRAL
        not_the_robots = hint.part is None and hint.subject not in with_position and not all(map(str.isdecimal, words))
        if hint.kind is Kind.VELOCITY and (not_the_robots or hint.part is Part.SCENE):
            hints[column] = replace(hint, kind=None)
    return hints


def is_command(column: str) -> bool:
    """Whether a column holds what the robot was told in that frame, and not what was observed."""
    words = set(_words(column))
    return bool(words & _COMMAND and not words & {"obs", "observation", "prev", "previous", "last"})


def says_event(column: str) -> bool:
    return bool(_EVENT.intersection(_words(column)))


def read_name(name: str, description: str = "") -> Hint:
    name_words = _words(name)
    words = {*name_words, *_words(description)}
    subject = " ".join(word for word in name_words if word not in _FILLER | _VELOCITY | _DELTA | _POSITION)
    part = _part(words)
    free = not words & _JOINT and part not in (Part.HAND, Part.BODY)
    angular = free and bool(words & _ANGULAR or {"axis", "angle"} <= words)
    linear = free and not angular and bool(words & _LINEAR_AXES)
    if part is None and (subject or "".join(name_words)) in _LINEAR_AXES | _ANGULAR:
        part = Part.END_EFFECTOR
    form = _form(words) if angular else None
    scalar_part = bool(words & {"w", "qw"})
    clock = bool(words & _CLOCK)
    return Hint(subject, _kind(words, part), part, linear, angular, form, scalar_part, clock)


def _words(text: str) -> list[str]:
    """`kLeftHand_joint1.pos` → k, left, hand, joint, 1, pos."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+", text)]


def _kind(words: set[str], part: Part | None) -> Kind | None:
    if words & _SENSOR and not words & _POSITION:
        return Kind.UNKNOWN
    if words & _VELOCITY:
        return Kind.VELOCITY
    if words & _DELTA:
        return Kind.DELTA
    if part is Part.HAND:
        return Kind.GRIPPER
    # `eef_pos` names deltas as often as positions, whereas `joint.pos` is a position.
    spatial = words & (_END_EFFECTOR | _LINEAR_AXES)
    return Kind.POSITION if words & _ABSOLUTE or (words & _POSITION and not spatial) else None


def _part(words: set[str]) -> Part | None:
    if words & _SCENE:
        return Part.SCENE
    if words & _FINGERS:
        return Part.HAND
    if words & _HAND:
        placed = words & (_LINEAR_AXES | _ANGULAR | {"pose"}) or {"end", "effector"} <= words
        gripping = words & (_HAND - {"effector"}) and words & _END_EFFECTOR and not words & _LINEAR_AXES
        return Part.END_EFFECTOR if placed and not gripping and not words & _JOINT else Part.HAND
    if words & _END_EFFECTOR:
        return Part.END_EFFECTOR
    if words & _BODY and not ("waist" in words and words & {"left", "right"}):  # ALOHA's first joint
        return Part.BODY
    if words & _JOINT:
        return Part.ARM
    driven = words & _VELOCITY and (words & ({"robot", "linear", "theta"} | {"x", "y", "angular"}))
    return Part.BASE if words & _BASE or (driven and "arm" not in words) else None


def _form(words: set[str]) -> Form | None:
    if words & _QUATERNION:
        return Form.QUATERNION
    if words & _AXIS_ANGLE or {"axis", "angle"} <= words:
        return Form.AXIS_ANGLE
    return Form.EULER if words & _EULER else None
