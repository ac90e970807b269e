"""Scenes, and the set-up of one episode in a scene."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.tabletop.chores import Chore

OBJECTS_PER_SCENE = 3
DISTRACTORS = 2
SCATTER = 0.05  # metres to each side of an object's usual spot
# An object is three colour values and a size. It is grasped this far above the table.
HALF_HEIGHTS = (0.015, 0.05)


@dataclass(frozen=True)
class Scene:
    """`surroundings` stand for the light and the background. `spots` are where the object and the goal usually lie."""

    surroundings: Floats
    table_height: float
    spots: Floats
    objects: Floats
    distractors: int

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        turn = rng.uniform(0, 2 * np.pi)
        apart = rng.uniform(0.06, 0.1) * np.array([np.cos(turn), np.sin(turn)])
        spots = rng.uniform(-0.05, 0.05, 2) + np.array([apart, -apart])
        objects = rng.uniform(-1, 1, (OBJECTS_PER_SCENE, 4))
        return cls(rng.uniform(-1, 1, 4), rng.uniform(0, 0.06), spots, objects, int(rng.integers(DISTRACTORS + 1)))


@dataclass(frozen=True)
class Setup:
    """Where everything starts. `looks` is all that is seen and does not move: the object, the surroundings, the table.

    `clutter` has a row for each distractor, its place and its looks, or zeros.
    """

    chore: Chore
    hand: Floats
    thing: Floats
    goal: Floats
    looks: Floats
    clutter: Floats

    @classmethod
    def draw(cls, chore: Chore, scene: Scene, rng: np.random.Generator) -> Self:
        chosen = scene.objects[rng.integers(len(scene.objects))]
        height = scene.table_height + np.interp(chosen[3], (-1, 1), HALF_HEIGHTS)
        thing, goal = (np.append(spot + rng.uniform(-SCATTER, SCATTER, 2), height) for spot in scene.spots)
        hand = np.array([0, 0, 0.2]) + rng.uniform(-0.03, 0.03, 3)
        clutter = rng.uniform(-1, 1, (DISTRACTORS, 6)) * (np.arange(DISTRACTORS) < scene.distractors)[:, None]
        return cls(
            chore, hand, thing, goal, np.concatenate([chosen, scene.surroundings, [scene.table_height / 0.06]]), clutter
        )
