"""Which tenth of a corpus is best to pre-train on, and at which stage does debiasing help?"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from demosmith.lab.cells import CellRunner
from demosmith.lab.diversity_studies.reporting import StudyReport, panel
from demosmith.lab.tabletop.transfer import CONDITIONS, QUICK, TransferSize, shared_benchmark

SEEDS = 5
DEMOS = 4
STRATEGIES = ("episode", "task", "scenario", "diverse")
# Whether pre-training is debiased, and the fine-tuning data.
STAGES = {
    "neither": (False, "raw"),
    "pre-training only": (True, "raw"),
    "fine-tuning only": (False, "debiased"),
    "both": (True, "debiased"),
}
TABLETOP_DIFFERENCES = (
    "The world is a simulated tabletop with a floating hand: objects follow rules, and nothing collides. "
    "The operators are simulated too.",
    "The policy is a small flow-matching MLP on state, not a vision-language model. It is told which object is "
    "meant. Objects' looks, surroundings and distractors are further inputs, where the paper has pixels.",
    "The corpus has 40 tasks, each in 5 of 40 scenes, and about 2,000 episodes; the paper's has a million.",
    "One policy is fine-tuned on three held-out tasks in one new scene. Its score is the share of steps done.",
)


@dataclass(frozen=True)
class SubsetTrial:
    """Pre-train on the subset that `strategy` draws, if there is one. Then fine-tune, raw and debiased."""

    seed: int
    size: TransferSize
    strategy: str | None
    debiased: bool = False

    def run(self) -> dict[str, Any]:
        benchmark = shared_benchmark(self.seed, self.size)
        fraction = self.size.subset_fraction
        policy, coverage = benchmark.pretrain(self.strategy, fraction, self.debiased) if self.strategy else (None, {})
        raw = benchmark.scores(policy, DEMOS, debiased=False)
        return {"covers": coverage, "raw": raw, "debiased": benchmark.scores(policy, DEMOS, debiased=True)}


def study(seeds: Sequence[int], quick: bool, run: CellRunner) -> StudyReport:
    size = QUICK if quick else TransferSize()
    pretrainings = [(None, False), *product(STRATEGIES, (False, True))]
    results = run([[SubsetTrial(seed, size, by, debiased) for by, debiased in pretrainings] for seed in seeds])

    def scores(strategy: str | None, stage: str, conditions: Sequence[str]) -> list[float]:
        debiased, tuning = STAGES[stage]
        by_seed = [results[SubsetTrial(seed, size, strategy, debiased)][tuning] for seed in seeds]
        return [np.mean([score[condition] for condition in conditions]) for score in by_seed]

    def mean_coverage(strategy: str) -> dict[str, float]:
        by_seed = [results[SubsetTrial(seed, size, strategy)]["covers"] for seed in seeds]
        return {name: round(float(np.mean([coverage[name] for coverage in by_seed])), 2) for name in by_seed[0]}

    settings = {"all three": CONDITIONS} | {condition: [condition] for condition in CONDITIONS}
    subsets = panel(
        "Subsets of equal size",
        "condition",
        "Episode 46, task 36 and scenario 33. The episode subset led by 8 to 13 with new objects and surroundings, "
        "and by 9 to 13 under distraction, though it had fewer episodes with the target's skills (59% against 71%).",
        {
            (by or "no pre-training", name): scores(by, "neither", conditions)
            for by in (*STRATEGIES, None)
            for name, conditions in settings.items()
        },
    )
    stages = panel(
        "Debiasing at each stage, over all three conditions",
        "subset",
        "46 with neither, 49 with pre-training only and 53 with both. On one task, fine-tuning only took 83 to 93.",
        {(stage, by): scores(by, stage, CONDITIONS) for stage in STAGES for by in STRATEGIES},
    )
    facts = {"What the subsets cover": [{"subset": by, **mean_coverage(by)} for by in STRATEGIES]}
    question = "Which tenth of a corpus is best to pre-train on?"
    return StudyReport("diversity", question, seeds, TABLETOP_DIFFERENCES, [subsets, stages], facts, {})
