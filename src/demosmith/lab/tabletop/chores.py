"""The tasks of the tabletop: a list of steps, each a place to be and a way to be there."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.tasks import CAREFUL, CLOSED, OPEN, Move

SKILLS = ("pick", "place", "pour", "wipe", "press", "show")
MAX_STEPS = 3
# How the hand must be at a step.
EMPTY = 0
HOLDING = 1
FIST = 2
ASIDE = 0.06  # metres
ABOVE = 0.07  # metres


@dataclass(frozen=True)
class Step:
    """Be at `place`, with the `hand` in a certain way, for `dwell` frames."""

    place: Floats
    hand: int
    dwell: int = 1


@dataclass(frozen=True)
class Chore:
    """Some `skills` in order. What is done at the goal is done to one side of it, at this `angle` in degrees."""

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
        """In place of language: the skill of each step, and the side."""
        skills = np.zeros((MAX_STEPS, len(SKILLS)))
        skills[range(len(self.skills)), list(map(SKILLS.index, self.skills))] = 1
        return np.append(skills, self.side[:2])

    def steps(self, thing: Floats, goal: Floats) -> list[Step]:
        """`thing` is where the object is grasped, and `goal` is at the same height."""
        aside = goal + ASIDE * self.side
        up = np.array([0, 0, 1.0])
        steps = {
            "pick": Step(thing, HOLDING),
            "place": Step(aside, EMPTY),
            "pour": Step(goal + ABOVE * up, HOLDING, dwell=6),
            "wipe": Step(goal - ASIDE * self.side, HOLDING),
            "show": Step(aside + 2 * ABOVE * up, HOLDING, dwell=3),
        }
        presses = iter([Step(thing, FIST), Step(aside, FIST)])
        return [next(presses) if skill == "press" else steps[skill] for skill in self.skills]

    def moves(self, thing: Floats, goal: Floats) -> Iterator[Move]:
        """How an operator does it."""
        before = None
        for skill, step in zip(self.skills, self.steps(thing, goal), strict=True):
            grip = OPEN if skill == "pick" else CLOSED
            if skill in ("pick", "press", "wipe") or (skill == "place" and before != "wipe"):
                yield Move(step.place + np.array([0, 0, ABOVE]), grip, via=True)
            yield Move(step.place, grip, 1 if skill in ("pour", "show") else CAREFUL, wait=step.dwell + 3)
            if skill in ("pick", "place"):
                yield Move(step.place, -grip, wait=6)
            before = skill


_ROUTINES = (
    ("pick", "place"),
    ("pick", "pour", "place"),
    ("pick", "wipe", "place"),
    ("press", "press"),
    ("pick", "show"),
)
PRETRAINING = [Chore(skills, angle) for skills in _ROUTINES for angle in range(0, 360, 45)]
# None of these is in the corpus: two go to new sides, and one joins known skills in a new order.
HELD_OUT = [Chore(("pick", "place"), 20), Chore(("pick", "pour", "place"), 200), Chore(("pick", "pour", "show"), 110)]
TARGET_SKILLS = ("pour", "place")
