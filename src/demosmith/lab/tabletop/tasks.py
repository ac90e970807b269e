"""The tasks of the tabletop: each is a sequence of skills, and each skill has a subgoal."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.tasks import CAREFUL, CLOSED, OPEN, Waypoint

SKILLS = ("pick", "place", "pour", "wipe", "press", "show")
MAX_SUBGOALS = 3
# What the gripper must be doing at a subgoal.
RELEASING = 0
HOLDING = 1
SHUT = 2
ASIDE = 0.06  # metres
ABOVE = 0.07  # metres


@dataclass(frozen=True)
class Subgoal:
    """Be at `position` with this `grip` for `dwell` frames."""

    position: Floats
    grip: int
    dwell: int = 1


@dataclass(frozen=True)
class TabletopTask:
    """`skills` in order. They act beside the goal, in the direction `angle` (degrees)."""

    skills: tuple[str, ...]
    angle: int

    @property
    def text(self) -> str:
        return f"{', '.join(self.skills)}, at {self.angle}° from the goal"

    @property
    def side(self) -> Floats:
        return np.array([np.cos(np.radians(self.angle)), np.sin(np.radians(self.angle)), 0])

    @property
    def instruction(self) -> Floats:
        """A vector in place of language: each skill (one-hot), and the direction."""
        skills = np.zeros((MAX_SUBGOALS, len(SKILLS)))
        skills[range(len(self.skills)), list(map(SKILLS.index, self.skills))] = 1
        return np.append(skills, self.side[:2])

    def subgoals(self, obj: Floats, goal: Floats) -> list[Subgoal]:
        """`obj` is where the object is grasped, and `goal` is at the same height."""
        aside = goal + ASIDE * self.side
        up = np.array([0, 0, 1.0])
        subgoals = {
            "pick": Subgoal(obj, HOLDING),
            "place": Subgoal(aside, RELEASING),
            "pour": Subgoal(goal + ABOVE * up, HOLDING, dwell=6),
            "wipe": Subgoal(goal - ASIDE * self.side, HOLDING),
            "show": Subgoal(aside + 2 * ABOVE * up, HOLDING, dwell=3),
        }
        presses = iter([Subgoal(obj, SHUT), Subgoal(aside, SHUT)])
        return [next(presses) if skill == "press" else subgoals[skill] for skill in self.skills]

    def waypoints(self, obj: Floats, goal: Floats) -> Iterator[Waypoint]:
        previous = None
        for skill, subgoal in zip(self.skills, self.subgoals(obj, goal), strict=True):
            grip = OPEN if skill == "pick" else CLOSED
            if skill in ("pick", "press", "wipe") or (skill == "place" and previous != "wipe"):
                yield Waypoint(subgoal.position + np.array([0, 0, ABOVE]), grip, via=True)
            yield Waypoint(subgoal.position, grip, 1 if skill in ("pour", "show") else CAREFUL, wait=subgoal.dwell + 3)
            if skill in ("pick", "place"):
                yield Waypoint(subgoal.position, -grip, wait=6)
            previous = skill


_SKILL_SEQUENCES = (
    ("pick", "place"),
    ("pick", "pour", "place"),
    ("pick", "wipe", "place"),
    ("press", "press"),
    ("pick", "show"),
)
PRETRAINING = [TabletopTask(skills, angle) for skills in _SKILL_SEQUENCES for angle in range(0, 360, 45)]
# None of these is in the corpus: two go to new sides, and one joins known skills in a new order.
HELD_OUT = [
    TabletopTask(("pick", "place"), 20),
    TabletopTask(("pick", "pour", "place"), 200),
    TabletopTask(("pick", "pour", "show"), 110),
]
TARGET_SKILLS = ("pour", "place")
