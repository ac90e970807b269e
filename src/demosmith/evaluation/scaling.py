"""Scaling laws for groups of scores, and the questions that they can answer."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.errors import UsageError, nearest
from demosmith.evaluation.intervals import Estimate, Interval
from demosmith.evaluation.power_law import LogLogFit, Point
from demosmith.files.display import Shown

# No answer lies further than this factor outside the sizes that were measured.
MAX_EXTRAPOLATION = 10
MAX_LOG = 40
Points = Sequence[Point]


@dataclass(frozen=True)
class Observation:
    """One trial, or the mean of one size."""

    group: str
    demos: float
    score: float


@dataclass(frozen=True)
class PowerLaw:
    """gap = beta · demos^alpha. The figures are None if the group has fewer than two sizes."""

    group: str
    points: Points
    alpha: float | None = None
    beta: float | None = None
    r: float | None = None
    alpha_interval: Interval = None
    beta_interval: Interval = None

    def gap_at(self, demos: Floats) -> Floats:
        if self.alpha is None or self.beta is None:
            return demos * math.nan
        return self.beta * demos**self.alpha


@dataclass(frozen=True)
class Answer:
    """Either a `value` with its interval, or why it is `declined`."""

    question: str
    value: float | None = None
    interval: Interval = None
    declined: str | None = None


@dataclass(frozen=True)
class ScalingResult(Shown):
    """`demos_needed` are in demonstrations, and `advantages` in multiples of the data."""

    shown_by = "scaling"

    fits: Sequence[PowerLaw]
    demos_needed: Sequence[Answer]
    advantages: Sequence[Answer]
    notes: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def scaling_of(
    observations: Iterable[Observation],
    stand_in: float | None = None,
    targets: Sequence[float] = (),
    baseline: str | None = None,
    notes: Sequence[str] = (),
) -> ScalingResult:
    """Fit each group, and compare the others with the `baseline`, by default the first. `stand_in` replaces size 0."""
    notes = list(notes)
    scores: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for observation in observations:
        scores[observation.group][observation.demos].append(observation.score)
    groups = {name: _points(scores[name], f" of {name}" * (len(scores) > 1), stand_in, notes) for name in scores}
    lines = {name: LogLogFit.of(points) for name, points in groups.items() if len(points) > 1}
    if not lines:
        raise UsageError(" ".join(["no group has scores at two sizes.", *notes]) + "\nMeasure at three sizes or more.")
    first = next((name for name in groups if baseline is None or name.casefold() == baseline.casefold()), None)
    if first is None:
        raise UsageError(f"there is no group called {baseline}.\nThe nearest are: {nearest(baseline or '', groups)}.")
    needed = []
    for name, target in product(groups, targets):
        question = f"demonstrations for a score of {target:g}" + f" ({name})" * (len(groups) > 1)
        needed.append(_demos_needed(question, groups[name], lines.get(name), target))
    fits = [_power_law(name, points, lines.get(name)) for name, points in groups.items()]
    advantages = [_advantage(first, name, groups, lines) for name in groups if name != first and groups[name]]
    return ScalingResult(fits, needed, advantages, notes)


def _points(scores: Mapping[float, list[float]], where: str, stand_in: float | None, notes: list[str]) -> list[Point]:
    """A group's points that have logarithms. What is changed or left out is added to `notes`."""
    points: list[Point] = []
    for demos in sorted(scores):
        point = Point.of(demos or stand_in or 0, scores[demos])
        size = f"{demos:g}{where}"
        if not demos and stand_in:
            notes.append(f"The size of 0{where} has no logarithm, so {stand_in:g} stands in for it.")
        if not point.demos:
            remedy = "--stand-in gives it one; the paper takes the size of the fine-tuning set."
            notes.append(f"The size of 0{where} has no logarithm, and is left out. {remedy}")
        elif not point.gap:
            notes.append(f"The score of 1 at {size} leaves no gap to take the logarithm of, and is left out.")
        elif any(point.demos == other.demos for other in points):
            raise UsageError(f"--stand-in {stand_in:g} is a size that the table has.\nGive another.")
        else:
            points.append(point)
        if point.demos and point.gap and point.score == 1:
            notes.append(f"All {point.trials} trials at {size} were perfect, so their gap is taken as half a failure.")
    return points


def _power_law(group: str, points: Points, line: LogLogFit | None) -> PowerLaw:
    if not line:
        return PowerLaw(group, points)
    alpha = line.combination((0, 1))
    beta = _exp(line.combination((1, 0)))
    logs = np.log([(point.demos, point.gap) for point in points]).T
    r = float(np.corrcoef(logs)[0, 1]) if np.ptp(logs[1]) else None
    return PowerLaw(group, points, alpha.value, beta.value, r, alpha.interval, beta.interval)


def _demos_needed(question: str, points: Points, line: LogLogFit | None, score: float, variance: float = 0) -> Answer:
    decline = partial(Answer, question, None, None)
    if score >= 1:
        return decline("a power law never reaches a perfect score")
    if not line or line.covariance is None:
        return decline("it takes three sizes, or the single trials of two, to tell the uncertainty")
    if not (log_size := line.log_size_for(math.log(1 - score), variance)):
        return decline("the points do not show that more data helps: the interval of α is not below 0")
    demos = _exp(log_size)
    sizes = [point.demos for point in points]
    if not min(sizes) / MAX_EXTRAPOLATION <= demos.value <= max(sizes) * MAX_EXTRAPOLATION:
        return decline(f"that lies more than {MAX_EXTRAPOLATION} times outside the sizes that were measured")
    return Answer(question, demos.value, demos.interval)


def _advantage(baseline: str, other: str, groups: Mapping[str, Points], lines: Mapping[str, LogLogFit]) -> Answer:
    """How many times the data the baseline needs to match `other`, at the largest size of `other` that it spans."""
    largest = max((point.demos for point in groups[baseline]), default=0)
    points = {point.demos: point for point in groups[other]}
    size = max((demos for demos in points if demos <= largest), default=min(points))
    line = lines.get(other)
    baseline_line = lines.get(baseline)
    if line and line.covariance is not None:
        log_gap = line.combination((1, math.log(size))).value
        variance = line.variance((1, math.log(size)))
    else:
        log_gap = math.log(points[size].gap)
        variance = points[size].variance or (baseline_line.residual_variance if baseline_line else 0)
    question = f"times the data that {baseline} needs to match {other} at {size:,.10g}"
    answer = _demos_needed(question, groups[baseline], baseline_line, 1 - math.exp(log_gap), variance)
    if answer.value is None or answer.interval is None:
        return answer
    return Answer(question, answer.value / size, (answer.interval[0] / size, answer.interval[1] / size))


def _exp(log: Estimate) -> Estimate:
    value, *ends = (math.exp(min(x, MAX_LOG)) for x in (log.value, *(log.interval or ())))
    return Estimate(value, (ends[0], ends[1]) if ends else None)
