"""The lab's tasks: a Meta-World scene, and the waypoints by which an operator solves it.

Meta-World's own experts fail when they are slowed down, so they cannot stand in for operators.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats

OPEN = -1.0
CLOSED = 1.0
CAREFUL = 0.6  # the pace near contact
GRASP_FRAMES = 12
# A cup is full after FILL_FRAMES within SPOUT_RADIUS of the SPOUT.
SPOUT = np.array([0.0, 0.72, 0.2])
FILL_FRAMES = 30
SPOUT_RADIUS = 0.04


@dataclass(frozen=True)
class Waypoint:
    """Move to `position` at `pace` times the operator's speed, then `wait` there for so many frames.

    A `via` point is only roughly met. With `carrying`, the position is the object's and not the hand's.
    """

    position: Floats
    grip: float
    pace: float = 1.0
    wait: int = 0
    via: bool = False
    carrying: bool = False


@dataclass(frozen=True)
class MetaWorldTask:
    """`script` maps the positions of the object and the goal to waypoints."""

    scene: str
    script: Callable[[Floats, Floats], Sequence[Waypoint]]
    fills: bool = False


def _shifted(position: Floats, x: float = 0, y: float = 0, z: float = 0) -> Floats:
    return position + np.array([x, y, z])


def _at_height(position: Floats, z: float) -> Floats:
    return np.array([position[0], position[1], z])


def _pick(position: Floats, above: float = 0.1) -> list[Waypoint]:
    return [
        Waypoint(_shifted(position, z=above), OPEN, via=True),
        Waypoint(position, OPEN, CAREFUL, wait=2),
        Waypoint(position, CLOSED, wait=GRASP_FRAMES),
    ]


def _carry(*positions: Floats) -> list[Waypoint]:
    """Pass through the positions, and approach the last one slowly."""
    vias = [Waypoint(position, CLOSED, via=True, carrying=True) for position in positions[:-1]]
    return [*vias, Waypoint(positions[-1], CLOSED, CAREFUL if vias else 1, wait=6, carrying=True)]


def _pick_place(obj: Floats, goal: Floats) -> list[Waypoint]:
    return [*_pick(_shifted(obj, x=-0.005, z=0.03)), *_carry(goal)]


def _push(obj: Floats, goal: Floats) -> list[Waypoint]:
    return [*_pick(_shifted(obj, x=-0.005, z=0.03)), *_carry(_shifted(goal, y=0.02))]


def _peg_insert(obj: Floats, goal: Floats) -> list[Waypoint]:
    return [*_pick(_shifted(obj, z=0.02)), *_carry(_shifted(goal, x=0.26, z=0.01), _shifted(goal, x=0.14, z=0.01))]


def _assembly(obj: Floats, goal: Floats) -> list[Waypoint]:
    over = _shifted(goal, x=0.13, z=0.1)
    return [
        *_pick(_shifted(obj, x=-0.01, z=0.03)),
        Waypoint(_at_height(obj, 0.15), CLOSED, via=True, carrying=True),
        Waypoint(over, CLOSED, wait=3, carrying=True),
        Waypoint(_shifted(over, z=-0.14), CLOSED, CAREFUL, wait=6, carrying=True),
    ]


def _hammer(obj: Floats, goal: Floats) -> list[Waypoint]:
    return [*_pick(_shifted(obj, x=-0.04, z=0.03)), *_carry(np.array([0.09, 0.5, 0.125]), np.array([0.09, 0.7, 0.125]))]


def _basketball(obj: Floats, goal: Floats) -> list[Waypoint]:
    return [*_pick(_shifted(obj, z=0.02)), *_carry(_shifted(_at_height(goal, 0.3), y=-0.14), _at_height(goal, 0.31))]


def _shelf_place(obj: Floats, goal: Floats) -> list[Waypoint]:
    return [
        *_pick(_shifted(obj, x=-0.005, z=0.03)),
        *_carry(_shifted(goal, y=-0.2, z=0.02), _shifted(goal, y=-0.02, z=0.02)),
    ]


def _bin(obj: Floats, goal: Floats) -> list[Waypoint]:
    reachable = np.array([obj[0], np.clip(obj[1], 0.675, 0.725), obj[2] + 0.022])
    return [*_pick(reachable, 0.13), *_carry(_at_height(obj, 0.15), _at_height(goal, 0.15), _at_height(goal, 0.035))]


def _box(obj: Floats, goal: Floats) -> list[Waypoint]:
    return [
        *_pick(_shifted(obj, z=0.035)),
        *_carry(_at_height(obj, 0.2), _at_height(goal, 0.2), _at_height(goal, 0.14)),
    ]


def _wall(obj: Floats, goal: Floats) -> list[Waypoint]:
    return [*_pick(_shifted(obj, x=-0.005, z=0.03)), *_carry(_at_height(obj, 0.2), _at_height(goal, 0.2), goal)]


def _mug(obj: Floats, goal: Floats) -> list[Waypoint]:
    return [*_pick(_shifted(obj, x=0.01, z=0.06), 0.12), *_carry(_at_height(goal, obj[2]))]


def _fill(obj: Floats, goal: Floats) -> list[Waypoint]:
    return [
        *_pick(_shifted(obj, x=-0.005, z=0.03)),
        Waypoint(SPOUT, CLOSED, wait=FILL_FRAMES + 2, carrying=True),
        *_carry(goal),
    ]


# Methods are developed on the first group. Published figures come from the second.
DEVELOPMENT = {
    "pick-place": MetaWorldTask("pick-place-v3", _pick_place),
    "push": MetaWorldTask("push-v3", _push),
    "peg-insert-side": MetaWorldTask("peg-insert-side-v3", _peg_insert),
    "assembly": MetaWorldTask("assembly-v3", _assembly),
}
HELD_OUT = {
    "hammer": MetaWorldTask("hammer-v3", _hammer),
    "basketball": MetaWorldTask("basketball-v3", _basketball),
    "shelf-place": MetaWorldTask("shelf-place-v3", _shelf_place),
    "bin-picking": MetaWorldTask("bin-picking-v3", _bin),
    "box-close": MetaWorldTask("box-close-v3", _box),
    "pick-place-wall": MetaWorldTask("pick-place-wall-v3", _wall),
    "coffee-push": MetaWorldTask("coffee-push-v3", _mug),
    "fill-and-place": MetaWorldTask("pick-place-v3", _fill, fills=True),
}
TASKS = DEVELOPMENT | HELD_OUT
