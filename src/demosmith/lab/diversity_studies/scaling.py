"""Does the gap to a perfect score fall as a power of the data, in pre-training and in fine-tuning?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demosmith.evaluation.scaling import Observation, ScalingResult, scaling_of
from demosmith.lab.cells import CellRunner
from demosmith.lab.diversity_studies.diversity import DEMOS, TABLETOP_DIFFERENCES
from demosmith.lab.diversity_studies.reporting import StudyReport, panel
from demosmith.lab.tabletop.tasks import HELD_OUT
from demosmith.lab.tabletop.transfer import QUICK, TransferSize, shared_benchmark

SEEDS = 5
FRACTIONS = (0, 1 / 64, 1 / 16, 1 / 4, 1)
TUNING_DEMOS = (4, 8, 16, 32)
TUNED_FROM = FRACTIONS[2]
TUNINGS = [(kind, demos) for kind in ("raw", "debiased") for demos in TUNING_DEMOS]


@dataclass(frozen=True)
class ScalingTrial:
    seed: int
    size: TransferSize
    fraction: float

    def run(self) -> dict[str, Any]:
        benchmark = shared_benchmark(self.seed, self.size)
        policy, coverage = benchmark.pretrain("episode", self.fraction, False) if self.fraction else (None, {})
        result = {"episodes": coverage.get("episodes", 0)}
        for kind, demos in TUNINGS if self.fraction == TUNED_FROM else [("raw", DEMOS)]:
            scores = benchmark.scores(policy, demos, debiased=kind == "debiased")
            result[f"{kind} {demos}"] = float(np.mean(list(scores.values())))
        return result


def study(seeds: Sequence[int], quick: bool, run: CellRunner) -> StudyReport:
    size = QUICK if quick else TransferSize()
    results = run([[ScalingTrial(seed, size, fraction) for fraction in FRACTIONS] for seed in seeds])

    def by_seed(fraction: float, name: str) -> list[float]:
        return [results[ScalingTrial(seed, size, fraction)][name] for seed in seeds]

    episodes = {fraction: round(np.mean(by_seed(fraction, "episodes"))) for fraction in FRACTIONS}
    pretraining = {("raw", count): by_seed(fraction, f"raw {DEMOS}") for fraction, count in episodes.items()}
    tuning = {(kind, demos): by_seed(TUNED_FROM, f"{kind} {demos}") for kind, demos in TUNINGS}
    pretraining_paper = "28 with none, 47 at 100,000 episodes, 53 at 250,000 and 58 at a million; r = −0.99."
    tuning_paper = "Exponents of −0.67 raw and −1.01 debiased on one task, and −0.36 and −0.38 on another."
    panels = [
        panel("Pre-training", "episodes", pretraining_paper, pretraining),
        panel("Fine-tuning", "demonstrations a task", tuning_paper, tuning),
    ]
    fits = {"Pre-training": _power_law(pretraining), "Fine-tuning": _power_law(tuning)}
    differences = [
        *TABLETOP_DIFFERENCES,
        "Every size gets the same number of updates. Scores are means over the three conditions of the "
        "diversity study.",
        "As in the paper, the size of the fine-tuning set stands in for no pre-training. "
        "The fine-tuning sizes start from the policy that learnt a sixteenth of the corpus.",
    ]
    question = "Does the score follow a power law of the data?"
    return StudyReport("scaling", question, seeds, differences, panels, {}, fits)


def _power_law(scores: dict[tuple[str, int], list[float]]) -> ScalingResult:
    points = [Observation(kind, count, score) for (kind, count), by_seed in scores.items() for score in by_seed]
    return scaling_of(points, stand_in=DEMOS * len(HELD_OUT))
