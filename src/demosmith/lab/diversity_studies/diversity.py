"""Which tenth of a corpus is best to pre-train on, and at which stage does debiasing help?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demosmith.lab.cells import Cell, Results
from demosmith.lab.diversity_studies.reporting import StudyReport, panel
from demosmith.lab.tabletop.learning import CONDITIONS, QUICK, Scale, workshop

SEEDS = 5
DEMOS = 4
STRATEGIES = ("episode", "task", "scenario", "diverse")
# Whether pre-training and fine-tuning are debiased.
STAGES = {
    "neither": (False, False),
    "pre-training only": (True, False),
    "fine-tuning only": (False, True),
    "both": (True, True),
}
TABLETOP = (
    "The world is a simulated tabletop with a floating hand: objects follow rules, and nothing collides. "
    "The operators are simulated too.",
    "The policy is a small flow-matching MLP on state, not a vision-language model. It is told which object is "
    "meant. Objects' looks, surroundings and distractors are further inputs, where the paper has pixels.",
    "The corpus has 40 tasks, each in 5 of 40 scenes, and about 2,000 episodes; the paper's has a million.",
    "One policy is fine-tuned on three held-out tasks in one new scene. Its score is the share of steps done.",
)


@dataclass(frozen=True)
class SubsetTrial:
    """With no strategy, there is no pre-training."""

    seed: int
    scale: Scale
    strategy: str | None
    debiased: bool = False

    def run(self) -> dict[str, Any]:
        shop = workshop(self.seed, self.scale)
        policy, covers = (
            shop.pretrained(self.strategy, self.scale.subset, self.debiased) if self.strategy else (None, {})
        )
        return {
            "covers": covers,
            "raw": shop.scores(policy, DEMOS, False),
            "debiased": shop.scores(policy, DEMOS, True),
        }


def groups(seeds: Sequence[int], quick: bool) -> list[list[Cell]]:
    scale = QUICK if quick else Scale()
    return [
        [
            SubsetTrial(seed, scale, None),
            *(SubsetTrial(seed, scale, by, debiased) for by in STRATEGIES for debiased in (False, True)),
        ]
        for seed in seeds
    ]


def report(seeds: Sequence[int], quick: bool, results: Results) -> StudyReport:
    def cells(strategy: str | None, debiased: bool = False) -> list[Any]:
        return [results[SubsetTrial(seed, QUICK if quick else Scale(), strategy, debiased)] for seed in seeds]

    def scores(strategy: str | None, stage: str, conditions: Sequence[str]) -> list[float]:
        before, after = STAGES[stage]
        return [
            np.mean([cell["debiased" if after else "raw"][own] for own in conditions])
            for cell in cells(strategy, before)
        ]

    settings = {"all three": CONDITIONS} | {condition: [condition] for condition in CONDITIONS}
    subsets = panel(
        "Subsets of equal size",
        "condition",
        "Episode 46, task 36 and scenario 33. The episode subset led by 8 to 13 with new objects and surroundings, "
        "and by 9 to 13 under distraction, though it had fewer episodes with the target's skills (59% against 71%).",
        {
            (by or "no pre-training", name): scores(by, "neither", own)
            for by in (*STRATEGIES, None)
            for name, own in settings.items()
        },
    )
    stages = panel(
        "Debiasing at each stage, over all three conditions",
        "subset",
        "46 with neither, 49 with pre-training only and 53 with both. On one task, fine-tuning only took 83 to 93.",
        {(stage, by): scores(by, stage, CONDITIONS) for stage in STAGES for by in STRATEGIES},
    )
    covered = [
        {"subset": by}
        | {
            name: round(float(np.mean([cell["covers"][name] for cell in cells(by)])), 2)
            for name in cells(by)[0]["covers"]
        }
        for by in STRATEGIES
    ]
    question = "Which tenth of a corpus is best to pre-train on?"
    return StudyReport(
        "diversity", question, seeds, TABLETOP, [subsets, stages], {"What the subsets cover": covered}, {}
    )
