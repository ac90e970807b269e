"""A policy learns from shrunken frames. Is it better evaluated on shrunken ones than on small native renders?"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.cells import CellRunner
from demosmith.lab.datasets import chunks_at
from demosmith.lab.diversity_studies.reporting import StudyReport, panel
from demosmith.lab.image_policy import ImagePolicy
from demosmith.lab.tabletop.camera import TabletopCamera
from demosmith.lab.tabletop.scenes import Scene, Setup
from demosmith.lab.tabletop.simulator import HAND, OPENING, PROGRESS, TabletopSim, demonstrate
from demosmith.lab.tabletop.tasks import TabletopTask

SEEDS = 5
TASK = TabletopTask(("pick", "place"), 0)
# In the ratio of BEHAVIOR-1K's 720 to 224.
SMALL = 32
RENDERS = {"native": 32, "shrunken": 103}
FRAMES_APART = 4


@dataclass(frozen=True)
class ResolutionSize:
    demos: int = 100
    updates: int = 2000
    rollouts: int = 60


QUICK = ResolutionSize(10, 100, 4)


@dataclass(frozen=True)
class RenderTrial:
    seed: int
    size: ResolutionSize
    trained_on: str

    def run(self) -> dict[str, Any]:
        rng = np.random.default_rng(self.seed)
        # The camera shows no heights, so there is one table and one object.
        scene = replace(Scene.draw(rng), table_height=0.0, objects=np.zeros((1, 4)))
        setups = [Setup.draw(TASK, scene, rng) for _ in range(self.size.demos)]
        starts = [Setup.draw(TASK, scene, rng) for _ in range(self.size.rollouts)]
        parts = []
        for demo in demonstrate(setups, (self.seed,)):
            frames = np.arange(rng.integers(FRAMES_APART), len(demo.actions), FRAMES_APART)
            parts.append((demo.observations[frames], chunks_at(demo.actions, frames)))
        observations, chunks = map(np.concatenate, zip(*parts, strict=True))
        with closing(TabletopCamera(RENDERS[self.trained_on])) as camera:
            pictures = camera.pictures(observations, SMALL)
        policy = ImagePolicy(pictures, _readings(observations), chunks, self.size.updates, self.seed)
        return {name: _score(policy, starts, side) for name, side in RENDERS.items()}


def _score(policy: ImagePolicy, starts: Sequence[Setup], side: int) -> float:
    with closing(TabletopCamera(side)) as camera:
        return TabletopSim(starts).roll_out(
            lambda state: policy.predict(camera.pictures(state, SMALL), _readings(state))
        )


def _readings(observations: Floats) -> Floats:
    """The policy's inputs besides the picture. Only the picture shows the object and the goal."""
    hand = (observations[:, HAND] - [0, 0, 0.1]) / 0.05
    return np.hstack([hand, observations[:, OPENING], observations[:, PROGRESS]]).astype(np.float32)


def study(seeds: Sequence[int], quick: bool, run: CellRunner) -> StudyReport:
    size = QUICK if quick else ResolutionSize()
    results = run([[RenderTrial(seed, size, name)] for seed in seeds for name in RENDERS])
    scores = {
        (f"evaluated on {evaluated}", trained): [results[RenderTrial(seed, size, trained)][evaluated] for seed in seeds]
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
    panels = [panel("Rendering", "trained on", paper, scores)]
    return StudyReport("resolution", question, seeds, differences, panels, {}, {})
