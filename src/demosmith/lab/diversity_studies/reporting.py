"""What such a study reports: panels of scores over seeds, beside the paper's."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from demosmith.evaluation.intervals import Interval, mean_estimate
from demosmith.evaluation.scaling import ScalingResult
from demosmith.files.display import Shown

# A panel can show a difference only if some score lies between these.
FLOOR = 5
CEILING = 95


@dataclass(frozen=True)
class Score:
    """A score in points, with 95% intervals over seeds. `gain` is paired by seed with the panel's reference."""

    arm: str
    setting: str
    score: float
    interval: Interval
    gain: float | None
    gain_interval: Interval


@dataclass(frozen=True)
class Panel:
    """The scores of several treatments (arms) under the same settings. `paper` is the published result."""

    title: str
    axis: str
    reference: str
    paper: str
    scores: Sequence[Score]
    saturated: bool


@dataclass(frozen=True)
class StudyReport(Shown):
    """`differences` are between our set-up and the published one. `facts` are further tables, as rows of cells."""

    study: str
    question: str
    seeds: Sequence[int]
    differences: Sequence[str]
    panels: Sequence[Panel]
    facts: Mapping[str, Sequence[Mapping[str, Any]]]
    fits: Mapping[str, ScalingResult]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def panel(title: str, axis: str, paper: str, scores: Mapping[tuple[str, Any], Sequence[float]]) -> Panel:
    """`scores` maps an arm and a setting to each seed's score, from 0 to 1. The first arm is the reference."""
    reference = next(iter(scores))[0]
    rows = []
    for (arm, setting), by_seed in scores.items():
        mean = mean_estimate(100 * np.array(by_seed))
        interval = mean.interval and (max(mean.interval[0], 0), min(mean.interval[1], 100))
        gain = mean_estimate(100 * np.subtract(by_seed, scores[reference, setting]))
        paired = (None, None) if arm == reference else (gain.value, gain.interval)
        rows.append(Score(arm, str(setting), mean.value, interval, *paired))
    return Panel(title, axis, reference, paper, rows, not any(FLOOR < row.score < CEILING for row in rows))
