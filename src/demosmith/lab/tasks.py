"""The lab's tasks: a Meta-World scene, and the waypoints by which an operator solves it.

Meta-World's own experts fail when they are slowed down, so they cannot stand in for operators.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats

OPEN = -1.0
CLOSED = 1.0
# Everyone takes care near contact.
CAREFUL = 0.6
GRASP_FRAMES = 12
# Where the cup must be held, for how many frames and how near, to be filled.
SPOUT = np.array([0.0, 0.72, 0.2])
FILL_FRAMES = 30
SPOUT_RADIUS = 0.04


@dataclass(frozen=True)
class Move:
    """Go `to` a place, at a share `pace` of one's own speed, and `wait` there. A `via` point is only roughly met.

    With `carrying`, the place is meant for the object and not for the hand.
    """

    to: Floats
    grip: float
    pace: float = 1.0
    wait: int = 0
    via: bool = False
    carrying: bool = False


@dataclass(frozen=True)
class Task:
    """`script` takes the places of the object and the goal."""

    scene: str
    script: Callable[[Floats, Floats], Sequence[Move]]
    fills: bool = False


def _at(place: Floats, x: float = 0, y: float = 0, z: float = 0) -> Floats:
    return place + np.array([x, y, z])


def _level(place: Floats, z: float) -> Floats:
    return np.array([place[0], place[1], z])


def _pick(place: Floats, above: float = 0.1) -> list[Move]:
    return [
        Move(_at(place, z=above), OPEN, via=True),
        Move(place, OPEN, CAREFUL, wait=2),
        Move(place, CLOSED, wait=GRASP_FRAMES),
    ]


def _carry(*places: Floats) -> list[Move]:
    """Through all places but the last, which is approached with care."""
    through = [Move(place, CLOSED, via=True, carrying=True) for place in places[:-1]]
    return [*through, Move(places[-1], CLOSED, CAREFUL if through else 1, wait=6, carrying=True)]


def _pick_place(thing: Floats, goal: Floats) -> list[Move]:
    return [*_pick(_at(thing, x=-0.005, z=0.03)), *_carry(goal)]


def _push(thing: Floats, goal: Floats) -> list[Move]:
    return [*_pick(_at(thing, x=-0.005, z=0.03)), *_carry(_at(goal, y=0.02))]


def _peg_insert(thing: Floats, goal: Floats) -> list[Move]:
    return [*_pick(_at(thing, z=0.02)), *_carry(_at(goal, x=0.26, z=0.01), _at(goal, x=0.14, z=0.01))]


def _assembly(thing: Floats, goal: Floats) -> list[Move]:
    over = _at(goal, x=0.13, z=0.1)
    return [
        *_pick(_at(thing, x=-0.01, z=0.03)),
        *_carry(_level(thing, 0.15), over)[:-1],
        Move(over, CLOSED, wait=3, carrying=True),
        Move(_at(over, z=-0.14), CLOSED, CAREFUL, wait=6, carrying=True),
    ]


def _hammer(thing: Floats, goal: Floats) -> list[Move]:
    return [*_pick(_at(thing, x=-0.04, z=0.03)), *_carry(np.array([0.09, 0.5, 0.125]), np.array([0.09, 0.7, 0.125]))]


def _basketball(thing: Floats, goal: Floats) -> list[Move]:
    return [*_pick(_at(thing, z=0.02)), *_carry(_at(_level(goal, 0.3), y=-0.14), _level(goal, 0.31))]


def _checkpoints(thing: Floats, goal: Floats) -> list[Move]:
    return [*_pick(_at(thing, x=-0.005, z=0.03)), *_carry(_at(goal, y=-0.2, z=0.02), _at(goal, y=-0.02, z=0.02))]


def _bin(thing: Floats, goal: Floats) -> list[Move]:
    reachable = np.array([thing[0], np.clip(thing[1], 0.675, 0.725), thing[2] + 0.022])
    return [*_pick(reachable, 0.13), *_carry(_level(thing, 0.15), _level(goal, 0.15), _level(goal, 0.035))]


def _box(thing: Floats, goal: Floats) -> list[Move]:
    return [*_pick(_at(thing, z=0.035), 0.1), *_carry(_level(thing, 0.2), _level(goal, 0.2), _level(goal, 0.14))]


def _wall(thing: Floats, goal: Floats) -> list[Move]:
    return [*_pick(_at(thing, x=-0.005, z=0.03)), *_carry(_level(thing, 0.2), _level(goal, 0.2), goal)]


def _mug(thing: Floats, goal: Floats) -> list[Move]:
    return [*_pick(_at(thing, x=0.01, z=0.06), 0.12), *_carry(_level(goal, thing[2]))]


def _fill(thing: Floats, goal: Floats) -> list[Move]:
    return [
        *_pick(_at(thing, x=-0.005, z=0.03)),
        Move(SPOUT, CLOSED, wait=FILL_FRAMES + 2, carrying=True),
        *_carry(goal),
    ]


# Methods are developed on the first group. Published figures come from the second.
DEVELOPMENT = {
    "pick-place": Task("pick-place-v3", _pick_place),
    "push": Task("push-v3", _push),
    "peg-insert-side": Task("peg-insert-side-v3", _peg_insert),
    "assembly": Task("assembly-v3", _assembly),
}
HELD_OUT = {
    "hammer": Task("hammer-v3", _hammer),
    "basketball": Task("basketball-v3", _basketball),
    "shelf-place": Task("shelf-place-v3", _checkpoints),
    "bin-picking": Task("bin-picking-v3", _bin),
    "box-close": Task("box-close-v3", _box),
    "pick-place-wall": Task("pick-place-wall-v3", _wall),
    "coffee-push": Task("coffee-push-v3", _mug),
    "fill-and-place": Task("pick-place-v3", _fill, fills=True),
}
TASKS = DEVELOPMENT | HELD_OUT
