"""Scaling laws for groups of scores, and the questions that they can answer."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from demosmith.errors import UsageError, nearest
from demosmith.evaluation.intervals import Estimate, Interval
from demosmith.evaluation.power_law import Line, Point

# No answer lies further than this factor outside the sizes that were measured.
FURTHEST = 10
LARGEST_LOG = 40


@dataclass(frozen=True)
class Observation:
    """One trial, or the mean of one size."""

    group: str
    demos: float
    score: float


@dataclass(frozen=True)
class Fit:
    """The figures are None where a group has fewer than two sizes."""

    group: str
    points: Sequence[Point]
    alpha: float | None = None
    beta: float | None = None
    r: float | None = None
    alpha_interval: Interval = None
    beta_interval: Interval = None


@dataclass(frozen=True)
class Answer:
    """Either a `value` with its interval, or why it is `declined`."""

    question: str
    value: float | None = None
    interval: Interval = None
    declined: str | None = None


@dataclass(frozen=True)
class ScalingResult:
    """`demos_needed` are in demonstrations, and `advantages` in multiples of the data."""

    fits: Sequence[Fit]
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
    """`stand_in` replaces a size of 0. Every other group is held against the `baseline`, by default the first.

    The result's notes begin with the `notes` that are given.
    """
    notes = list(notes)
    groups = _points(observations, stand_in, notes)
    lines = {name: Line.through(points) for name, points in groups.items() if len(points) > 1}
    if not lines:
        raise UsageError(" ".join(["no group has scores at two sizes.", *notes]) + "\nMeasure at three sizes or more.")
    first = next((name for name in groups if baseline is None or name.casefold() == baseline.casefold()), None)
    if first is None:
        raise UsageError(f"there is no group called {baseline}.\nThe nearest are: {nearest(baseline or '', groups)}.")
    needed = [
        _reaching(
            f"demonstrations for a score of {target:g}" + f" ({name})" * (len(groups) > 1),
            points,
            lines.get(name),
            target,
        )
        for name, points in groups.items()
        for target in targets
    ]
    advantages = [_advantage(first, name, groups, lines) for name in groups if name != first and groups[name]]
    return ScalingResult(
        [_fit(name, points, lines.get(name)) for name, points in groups.items()], needed, advantages, notes
    )


def _points(observations: Iterable[Observation], stand_in: float | None, notes: list[str]) -> dict[str, list[Point]]:
    scores: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seen in observations:
        scores[seen.group][seen.demos].append(seen.score)
    groups: dict[str, list[Point]] = {name: [] for name in scores}
    for name, by_size in scores.items():
        where = f" of {name}" * (len(scores) > 1)
        for demos, own in sorted(by_size.items()):
            point = Point.of(demos or stand_in or 0, own)
            if not demos and stand_in:
                notes.append(f"The size of 0{where} has no logarithm, so {stand_in:g} stands in for it.")
            if not point.demos:
                notes.append(
                    f"The size of 0{where} has no logarithm, and is left out. "
                    "--stand-in gives it one; the paper takes the size of the fine-tuning set."
                )
            elif not point.gap:
                notes.append(
                    f"The score of 1 at {demos:g}{where} leaves no gap to take the logarithm of, and is left out."
                )
            elif any(point.demos == other.demos for other in groups[name]):
                raise UsageError(f"--stand-in {stand_in:g} is a size that the table has.\nGive another.")
            else:
                groups[name].append(point)
                if point.score == 1:
                    notes.append(
                        f"All {point.trials} trials at {demos:g}{where} were perfect, so their gap is taken as "
                        f"half a failure."
                    )
    return groups


def _fit(group: str, points: Sequence[Point], line: Line | None) -> Fit:
    if not line:
        return Fit(group, points)
    alpha = line.along(0, 1)
    beta = _exp(line.along(1, 0))
    logs = np.log([(point.demos, point.gap) for point in points]).T
    r = float(np.corrcoef(logs)[0, 1]) if np.ptp(logs[1]) else None
    return Fit(group, points, alpha.value, beta.value, r, alpha.interval, beta.interval)


def _reaching(question: str, points: Sequence[Point], line: Line | None, score: float, variance: float = 0) -> Answer:
    if score >= 1:
        return Answer(question, declined="a power law never reaches a perfect score")
    if not line or line.covariance is None:
        return Answer(question, declined="it takes three sizes, or the single trials of two, to tell the uncertainty")
    if not (reached := line.reaches(math.log(1 - score), variance)):
        return Answer(
            question, declined="the points do not show that more data helps: the interval of α is not below 0"
        )
    demos = _exp(reached)
    sizes = [point.demos for point in points]
    if not min(sizes) / FURTHEST <= demos.value <= max(sizes) * FURTHEST:
        return Answer(question, declined=f"that lies more than {FURTHEST} times outside the sizes that were measured")
    return Answer(question, demos.value, demos.interval)


def _advantage(baseline: str, other: str, groups: Mapping[str, Sequence[Point]], lines: Mapping[str, Line]) -> Answer:
    """At the other's largest size that the baseline also spans: how much data the baseline needs to do as well."""
    reach = max((point.demos for point in groups[baseline]), default=0)
    size = max(
        (point.demos for point in groups[other] if point.demos <= reach), default=min(p.demos for p in groups[other])
    )
    own = lines.get(other)
    theirs = lines.get(baseline)
    if own and own.covariance is not None:
        height = own.along(1, math.log(size)).value
        variance = own.variance_along(1, math.log(size))
    else:
        point = next(point for point in groups[other] if point.demos == size)
        height = math.log(point.gap)
        variance = point.variance or (theirs.scatter if theirs else 0)
    question = f"times the data that {baseline} needs to match {other} at {size:,.10g}"
    answer = _reaching(question, groups[baseline], theirs, 1 - math.exp(height), variance)
    if answer.value is None or answer.interval is None:
        return answer
    return Answer(question, answer.value / size, (answer.interval[0] / size, answer.interval[1] / size))


def _exp(logarithm: Estimate) -> Estimate:
    value, *ends = (math.exp(min(own, LARGEST_LOG)) for own in (logarithm.value, *(logarithm.interval or ())))
    return Estimate(value, (ends[0], ends[1]) if ends else None)
