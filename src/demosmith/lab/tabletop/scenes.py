"""Scenes, and the set-up of one episode in a scene."""

from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats
from demosmith.compat import Self
from demosmith.lab.tabletop.tasks import TabletopTask

OBJECTS_PER_SCENE = 3
DISTRACTORS = 2
SCATTER = 0.05  # metres to each side of an object's usual position
# An object is three colour values and a size. It is grasped this far above the table.
HALF_HEIGHTS = (0.015, 0.05)


@dataclass(frozen=True)
class Scene:
    """`surroundings` stand for light and background. `centres` are the usual positions of the object and the goal."""

    surroundings: Floats
    table_height: float
    centres: Floats
    objects: Floats
    distractors: int

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        angle = rng.uniform(0, 2 * np.pi)
        offset = rng.uniform(0.06, 0.1) * np.array([np.cos(angle), np.sin(angle)])
        centres = rng.uniform(-0.05, 0.05, 2) + np.array([offset, -offset])
        objects = rng.uniform(-1, 1, (OBJECTS_PER_SCENE, 4))
        return cls(rng.uniform(-1, 1, 4), rng.uniform(0, 0.06), centres, objects, int(rng.integers(DISTRACTORS + 1)))


@dataclass(frozen=True, eq=False)
class Setup:
    """An episode's initial state. `appearance` describes the object, surroundings, table and distractors."""

    task: TabletopTask
    hand: Floats
    obj: Floats
    goal: Floats
    appearance: Floats

    @classmethod
    def draw(cls, task: TabletopTask, scene: Scene, rng: np.random.Generator) -> Self:
        chosen = scene.objects[rng.integers(len(scene.objects))]
        height = scene.table_height + np.interp(chosen[3], (-1, 1), HALF_HEIGHTS)
        obj, goal = (np.append(centre + rng.uniform(-SCATTER, SCATTER, 2), height) for centre in scene.centres)
        hand = np.array([0, 0, 0.2]) + rng.uniform(-0.03, 0.03, 3)
        # A distractor is a position and an appearance, or zeros if it is absent.
        clutter = rng.uniform(-1, 1, (DISTRACTORS, 6)) * (np.arange(DISTRACTORS) < scene.distractors)[:, None]
        appearance = np.concatenate([chosen, scene.surroundings, [scene.table_height / 0.06], clutter.ravel()])
        return cls(task, hand, obj, goal, appearance)
