"""A policy learns from shrunken frames. Is it better evaluated on shrunken ones than on small native renders?"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.cells import Cell, Results
from demosmith.lab.datasets import CHUNK
from demosmith.lab.diversity_studies.reporting import StudyReport, panel
from demosmith.lab.image_policy import ImagePolicy
from demosmith.lab.tabletop.camera import Camera
from demosmith.lab.tabletop.chores import Chore
from demosmith.lab.tabletop.scenes import Scene, Setup
from demosmith.lab.tabletop.table import HAND, OPENING, PROGRESS, Table, demonstrate, roll_out

SEEDS = 5
CHORE = Chore(("pick", "place"), 0)
# In the ratio of BEHAVIOR-1K's 720 to 224.
SMALL = 32
RENDERS = {"native": 32, "shrunken": 103}
FRAMES_APART = 4


@dataclass(frozen=True)
class Scale:
    demos: int = 100
    updates: int = 2000
    rollouts: int = 60


QUICK = Scale(10, 100, 4)


@dataclass(frozen=True)
class RenderTrial:
    seed: int
    scale: Scale
    trained_on: str

    def run(self) -> dict[str, Any]:
        rng = np.random.default_rng(self.seed)
        # The camera shows no heights, so there is one table and one object.
        scene = replace(Scene.draw(rng), table_height=0.0, objects=np.zeros((1, 4)))
        setups, starts = (
            [Setup.draw(CHORE, scene, rng) for _ in range(count)] for count in (self.scale.demos, self.scale.rollouts)
        )
        parts = []
        for take in demonstrate(setups, (self.seed,)):
            frames = np.arange(rng.integers(FRAMES_APART), len(take.actions), FRAMES_APART)
            parts.append(
                (
                    take.observations[frames],
                    take.actions[np.minimum(frames[:, None] + np.arange(CHUNK), len(take.actions) - 1)],
                )
            )
        seen, chunks = map(np.concatenate, zip(*parts, strict=True))
        with closing(Camera(RENDERS[self.trained_on])) as camera:
            policy = ImagePolicy(camera.pictures(seen, SMALL), _readings(seen), chunks, self.scale.updates, self.seed)
        scores = {}
        for name, side in RENDERS.items():
            with closing(Camera(side)) as camera:
                scores[name] = roll_out(Table(starts), partial(_chunks, policy, camera))
        return scores


def _chunks(policy: ImagePolicy, camera: Camera, table: Table) -> Floats:
    return policy.chunks(camera.pictures(seen := table.observe(), SMALL), _readings(seen))


def _readings(seen: Floats) -> Floats:
    """All but where the object and the goal are, which only the picture shows."""
    return np.hstack([(seen[:, HAND] - [0, 0, 0.1]) / 0.05, seen[:, OPENING], seen[:, PROGRESS]]).astype(np.float32)


def groups(seeds: Sequence[int], quick: bool) -> list[list[Cell]]:
    return [[RenderTrial(seed, QUICK if quick else Scale(), name)] for seed in seeds for name in RENDERS]


def report(seeds: Sequence[int], quick: bool, results: Results) -> StudyReport:
    scores = {
        (f"evaluated on {evaluated}", trained): [
            results[RenderTrial(seed, QUICK if quick else Scale(), trained)][evaluated] for seed in seeds
        ]
        for evaluated in RENDERS
        for trained in reversed(RENDERS)
    }
    paper = (
        "The composition study of BEHAVIOR-1K suggests that shrinking wins by antialiasing, and says that nobody "
        "has tested it."
    )
    differences = (
        f"Frames are rendered at {RENDERS['shrunken']} or {SMALL} pixels a side, where BEHAVIOR-1K has 720 and 224.",
        "MuJoCo renders them in software with no multisampling. OmniGibson's renderer has antialiasing of its own.",
        "The object is about two pixels wide, so aliasing matters more than it would for a large one.",
        "The policy is a small convolutional one on one task. Training on native frames is a control that we added.",
    )
    question = "Is a policy better evaluated on shrunken frames than on small native ones?"
    return StudyReport(
        "resolution", question, seeds, differences, [panel("Rendering", "trained on", paper, scores)], {}, {}
    )
