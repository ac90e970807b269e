"""What the attributes of a robomimic, robosuite, LIBERO or Isaac Lab file say of its simulator."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

_POSE = ("x", "y", "z", "rx", "ry", "rz")


class Orientation(NamedTuple):
    """The steps in which a stored picture's rows and columns are read, and the note that says so."""

    row_step: int = 1
    column_step: int = 1
    note: str = ""

    def applied(self, picture: NDArray[Any]) -> NDArray[Any]:
        return picture[:: self.row_step, :: self.column_step]


_AS_OPENPI = "openpi's LIBERO evaluation"
_FLIPPED = Orientation(-1, 1, "The pictures are stored bottom row first, and are flipped upright.")
_LIBERO_UNSTATED = "This LIBERO file does not say which way up its pictures are, so they stay as they are stored."
_LIBERO_OPENGL = f"LIBERO stores its pictures upside down. They are turned by 180°, as {_AS_OPENPI} turns them."
_LIBERO_OPENCV = f"The pictures are mirrored, to match those that {_AS_OPENPI} gets by turning its own by 180°."


def _orientation(convention: str, libero: bool) -> Orientation:
    if not libero:
        return _FLIPPED if convention == "opengl" else Orientation()
    known = {"opengl": Orientation(-1, -1, _LIBERO_OPENGL), "opencv": Orientation(1, -1, _LIBERO_OPENCV)}
    return known.get(convention, Orientation(note=_LIBERO_UNSTATED))


@dataclass(frozen=True)
class Simulator:
    task: str
    fps: float | None
    robot: str
    controller: Any
    orientation: Orientation
    libero: bool

    @classmethod
    def of(cls, attributes: Mapping[str, Any], file_stem: str) -> "Simulator":
        arguments = json_object(attributes.get("env_args"))
        options = arguments.get("env_kwargs") or json_object(attributes.get("env_info"))
        problem = json_object(attributes.get("problem_info"))
        environment = _text(arguments.get("env_name") or attributes.get("env"))
        robots = options.get("robots") or ()
        libero = bool(problem) or "libero" in f"{environment} {attributes.get('env_name')}".lower()
        return cls(
            task=str(problem.get("language_instruction") or environment or file_stem),
            fps=options.get("control_freq"),
            robot=robots if isinstance(robots, str) else " + ".join(robots),
            controller=options.get("controller_configs"),
            orientation=_orientation(_text(attributes.get("macros_image_convention")), libero),
            libero=libero,
        )

    def action_names(self, width: int) -> list[str]:
        """robosuite's operational-space controller takes a pose and a gripper for each arm."""
        controller = self.controller
        if isinstance(controller, dict) and "body_parts" in controller:
            controller = controller["body_parts"].get("right")
        if not isinstance(controller, dict) or controller.get("type") != "OSC_POSE" or width not in (7, 14):
            return []
        relative = controller.get("control_delta", True) and controller.get("input_type", "delta") == "delta"
        return pose_names(width, "delta" if relative else "absolute")


def pose_names(width: int, mode: str) -> list[str]:
    names = [*(f"eef_{mode}_{axis}" for axis in _POSE), "gripper"]
    return [f"robot{arm}_{name}" for arm in range(width // 7) for name in names]


def json_object(attribute: Any) -> dict[str, Any]:
    """The JSON object in an attribute. Empty if the attribute is absent or holds something else."""
    with suppress(ValueError):
        if isinstance(parsed := json.loads(_text(attribute)), dict):
            return parsed
    return {}


def _text(attribute: Any) -> str:
    if isinstance(attribute, bytes):
        return attribute.decode(errors="replace")
    return attribute if isinstance(attribute, str) else ""
