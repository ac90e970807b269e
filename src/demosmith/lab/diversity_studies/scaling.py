"""Does the gap to a perfect score fall as a power of the data, in pre-training and in fine-tuning?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demosmith.evaluation.scaling import Observation, scaling_of
from demosmith.lab.cells import Cell, Results
from demosmith.lab.diversity_studies.diversity import DEMOS, TABLETOP
from demosmith.lab.diversity_studies.reporting import StudyReport, panel
from demosmith.lab.tabletop.chores import HELD_OUT
from demosmith.lab.tabletop.learning import QUICK, Scale, workshop

SEEDS = 5
FRACTIONS = (0, 1 / 64, 1 / 16, 1 / 4, 1)
TUNING_DEMOS = (4, 8, 16, 32)
TUNED_FROM = FRACTIONS[2]
KINDS = {"raw": False, "debiased": True}


@dataclass(frozen=True)
class SizeTrial:
    seed: int
    scale: Scale
    fraction: float

    def run(self) -> dict[str, Any]:
        shop = workshop(self.seed, self.scale)
        policy, covers = shop.pretrained("episode", self.fraction, False) if self.fraction else (None, {"episodes": 0})
        tunings = (
            [(kind, demos) for kind in KINDS for demos in TUNING_DEMOS]
            if self.fraction == TUNED_FROM
            else [("raw", DEMOS)]
        )
        scores = {f"{kind} {demos}": shop.scores(policy, demos, KINDS[kind]) for kind, demos in tunings}
        return {"episodes": covers["episodes"]} | {
            name: float(np.mean([*own.values()])) for name, own in scores.items()
        }


def groups(seeds: Sequence[int], quick: bool) -> list[list[Cell]]:
    return [[SizeTrial(seed, QUICK if quick else Scale(), fraction) for fraction in FRACTIONS] for seed in seeds]


def report(seeds: Sequence[int], quick: bool, results: Results) -> StudyReport:
    def column(fraction: float, name: str) -> list[float]:
        return [results[SizeTrial(seed, QUICK if quick else Scale(), fraction)][name] for seed in seeds]

    pretraining = {("raw", round(np.mean(column(own, "episodes")))): column(own, f"raw {DEMOS}") for own in FRACTIONS}
    tuning = {(kind, demos): column(TUNED_FROM, f"{kind} {demos}") for kind in KINDS for demos in TUNING_DEMOS}
    experiments = {
        "Pre-training": (
            pretraining,
            "episodes",
            "28 with none, 47 at 100,000 episodes, 53 at 250,000 and 58 at a million; r = −0.99.",
        ),
        "Fine-tuning": (
            tuning,
            "demonstrations a task",
            "Exponents of −0.67 raw and −1.01 debiased on one task, and −0.36 and −0.38 on another.",
        ),
    }
    panels = []
    fits = {}
    for title, (scores, axis, paper) in experiments.items():
        panels.append(panel(title, axis, paper, {(kind, str(size)): own for (kind, size), own in scores.items()}))
        observations = [Observation(kind, size, score) for (kind, size), own in scores.items() for score in own]
        fits[title] = scaling_of(observations, stand_in=DEMOS * len(HELD_OUT))
    differences = [
        *TABLETOP,
        "Every size gets the same number of updates. Scores are means over the three conditions of the "
        "diversity study.",
        "As in the paper, the size of the fine-tuning set stands in for no pre-training. "
        "The fine-tuning sizes start from the policy that learnt a sixteenth of the corpus.",
    ]
    return StudyReport(
        "scaling", "Does the score follow a power law of the data?", seeds, differences, panels, {}, fits
    )
