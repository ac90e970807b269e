"""gap = β · X^α, fitted as a straight line through (log X, log gap), with its uncertainty."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats
from demosmith.evaluation.intervals import Estimate, t_quantile, variance_of_score
from demosmith.numerics.distributions import f_tail

# If the F-test for lack of fit is significant at this level, the intervals are widened.
LACK_OF_FIT = 0.05


@dataclass(frozen=True)
class Point:
    """The mean `score` of the `trials` at one size. `variance` is that of log(gap), and None for one trial."""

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
class LogLogFit:
    """log gap = `coefficients` · (1, log X). `covariance` (2, 2) is None if the points cannot give it."""

    coefficients: Floats
    covariance: Floats | None
    freedom: float
    residual_variance: float

    @classmethod
    def of(cls, points: Sequence[Point]) -> "LogLogFit":
        """Ordinary least squares, as published. Single trials affect only the covariance."""
        design = np.column_stack([np.ones(len(points)), np.log([point.demos for point in points])])
        log_gaps = np.log([point.gap for point in points])
        weights = np.linalg.pinv(design)
        coefficients = weights @ log_gaps
        spare = len(points) - 2
        mean_square = float(np.sum((log_gaps - design @ coefficients) ** 2)) / max(spare, 1)
        if any(point.variance is None for point in points):
            return cls(coefficients, mean_square * weights @ weights.T if spare else None, spare, mean_square)
        variances = np.array([point.variance for point in points], float)
        shares = weights[1] ** 2 * variances
        freedom = shares.sum() ** 2 / np.sum(shares**2 / [point.trials - 1 for point in points])
        deviations = np.sqrt(variances)
        x = design / deviations[:, None]
        y = log_gaps / deviations
        misfit = float(np.sum((y - x @ np.linalg.lstsq(x, y, rcond=None)[0]) ** 2))
        if spare and f_tail(misfit / spare, spare, freedom) < LACK_OF_FIT:
            variances *= misfit / spare
        return cls(coefficients, weights * variances @ weights.T, freedom, mean_square)

    def combination(self, weights: Sequence[float]) -> Estimate:
        """`weights` · `coefficients`: (1, 0) gives log β, (0, 1) gives α, and (1, log X) the log gap at X."""
        value = float(self.coefficients @ weights)
        if self.covariance is None:
            return Estimate(value, None)
        margin = t_quantile(self.freedom) * math.sqrt(self.variance(weights))
        return Estimate(value, (value - margin, value + margin))

    def variance(self, weights: Sequence[float]) -> float:
        return 0.0 if self.covariance is None else max(float(np.array(weights) @ self.covariance @ weights), 0)

    def log_size_for(self, log_gap: float, variance: float) -> Estimate | None:
        """The log X at which the line reaches `log_gap`, whose `variance` is given, with Fieller's interval.

        That is all x with (a + b x − log_gap)² ≤ t² · Var(a + b x − log_gap). None unless α is significantly below 0.
        """
        slope = self.combination((0, 1))
        if self.covariance is None or slope.interval is None or slope.interval[1] >= 0:
            return None
        offset = np.array([self.coefficients[0] - log_gap, slope.value])
        form = np.outer(offset, offset) - t_quantile(self.freedom) ** 2 * (self.covariance + np.diag([variance, 0]))
        centre = -form[0, 1] / form[1, 1]
        margin = math.sqrt(max(centre**2 - form[0, 0] / form[1, 1], 0))
        return Estimate(float(-offset[0] / offset[1]), (float(centre - margin), float(centre + margin)))
