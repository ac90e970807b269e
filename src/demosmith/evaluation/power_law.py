"""gap = β · X^α, fitted as a straight line through (log X, log gap), with its uncertainty."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from demosmith.arrays import Floats
from demosmith.evaluation.intervals import CONFIDENCE, Estimate, variance_of_score

# Points that scatter more than their trials explain, at this level, widen the intervals.
LACK_OF_FIT = 0.05


@dataclass(frozen=True)
class Point:
    """The mean `score` of so many `trials` at one size. `variance` is that of log(gap), where they tell it."""

    demos: float
    score: float
    trials: int
    gap: float
    variance: float | None

    @classmethod
    def of(cls, demos: float, scores: Sequence[float]) -> "Point":
        """If all of several trials are perfect, the gap is taken to be half a failure."""
        score = float(np.mean(scores))
        count = len(scores)
        if count == 1:
            return cls(demos, score, 1, 1 - score, None)
        gap = 1 - score or 0.5 / count
        return cls(demos, score, count, gap, variance_of_score(scores) / gap**2)


@dataclass(frozen=True)
class Line:
    """log gap = `coefficients` · (1, log X). `covariance` is theirs, if the points can tell it."""

    coefficients: Floats
    covariance: Floats | None
    freedom: float
    scatter: float

    @classmethod
    def through(cls, points: Sequence[Point]) -> "Line":
        """Ordinary least squares, as published. The trials, where they are given, only make the intervals."""
        design = np.column_stack([np.ones(len(points)), np.log([point.demos for point in points])])
        heights = np.log([point.gap for point in points])
        weights = np.linalg.pinv(design)
        coefficients = weights @ heights
        spare = len(points) - 2
        scatter = float(np.sum((heights - design @ coefficients) ** 2)) / max(spare, 1)
        if any(point.variance is None for point in points):
            return cls(coefficients, scatter * weights @ weights.T if spare else None, spare, scatter)
        variances = np.array([point.variance for point in points], float)
        shares = weights[1] ** 2 * variances
        freedom = shares.sum() ** 2 / np.sum(shares**2 / [point.trials - 1 for point in points])
        scaled = design / np.sqrt(variances)[:, None], heights / np.sqrt(variances)
        misfit = float(np.sum((scaled[1] - scaled[0] @ np.linalg.lstsq(*scaled, rcond=None)[0]) ** 2))
        if spare and stats.f.sf(misfit / spare, spare, freedom) < LACK_OF_FIT:
            variances *= misfit / spare
        return cls(coefficients, weights * variances @ weights.T, freedom, scatter)

    def along(self, intercept: float, slope: float) -> Estimate:
        """A combination of the coefficients: (0, 1) is α, and (1, log X) the log of the gap at X."""
        value = float(self.coefficients @ [intercept, slope])
        if self.covariance is None:
            return Estimate(value, None)
        margin = self._quantile * math.sqrt(self.variance_along(intercept, slope))
        return Estimate(value, (value - margin, value + margin))

    def variance_along(self, intercept: float, slope: float) -> float:
        direction = np.array([intercept, slope])
        return 0.0 if self.covariance is None else max(float(direction @ self.covariance @ direction), 0)

    def reaches(self, height: float, variance: float = 0) -> Estimate | None:
        """The log X at which the line is at a `height` of some `variance`, with Fieller's interval.

        That is all x with (a + b x − height)² ≤ t² · Var(a + b x − height). None unless the line surely falls.
        """
        slope = self.along(0, 1)
        if self.covariance is None or slope.interval is None or slope.interval[1] >= 0:
            return None
        offset = np.array([self.coefficients[0] - height, slope.value])
        form = np.outer(offset, offset) - self._quantile**2 * (self.covariance + np.diag([variance, 0]))
        centre = -form[0, 1] / form[1, 1]
        margin = math.sqrt(max(centre**2 - form[0, 0] / form[1, 1], 0))
        return Estimate(float(-offset[0] / offset[1]), (float(centre - margin), float(centre + margin)))

    @property
    def _quantile(self) -> float:
        return float(stats.t.ppf((1 + CONFIDENCE) / 2, self.freedom))
