"""95% intervals for means, differences and correlations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from demosmith.numerics import distributions, order

CONFIDENCE = 0.95
# The weight of the pseudo-observation at each end of the range, summed over the groups.
SCORE_PADDING = 0.75
DIFFERENCE_PADDING = 0.25
Interval = tuple[float, float] | None


@dataclass(frozen=True)
class Estimate:
    """`interval` is None if there are too few observations."""

    value: float
    interval: Interval


def with_interval(value: float | None, interval: Interval, form: str) -> str:
    """Text such as `0.50 (0.31 to 0.69)`."""
    if value is None:
        return "–"
    # What rounds to zero gets no minus sign.
    middle, *ends = (format(x if float(format(x, form)) else 0.0, form) for x in (value, *(interval or ())))
    return middle + (f" ({ends[0]} to {ends[1]})" if ends else "")


def mean_estimate(values: ArrayLike) -> Estimate:
    """Student's interval: mean ± t(n − 1) · s / √n. Give it differences for a paired comparison."""
    values = np.asarray(values, float)
    mean = float(values.mean())
    if len(values) < 2:
        return Estimate(mean, None)
    margin = float(t_quantile(len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, (mean - margin, mean + margin))


def score_estimate(groups: Sequence[ArrayLike]) -> Estimate:
    """The mean over fixed groups, such as tasks, of each one's mean score. Scores lie from 0 to 1."""
    padding = SCORE_PADDING / len(groups)
    return _bounded_estimate([_Group.of(scores, (0, 1), padding) for scores in groups], len(groups), 0, 1)


def variance_of_score(scores: ArrayLike) -> float:
    """The variance of the mean score. It is above 0 even if all scores are equal."""
    return _Group.of(scores, (0, 1), SCORE_PADDING).variance_of_mean


def difference_estimate(paired: Sequence[ArrayLike], unpaired: Sequence[tuple[ArrayLike, ArrayLike]] = ()) -> Estimate:
    """The mean over fixed groups of b − a. A `paired` group gives its differences, and an `unpaired` one a and b."""
    count = len(paired) + len(unpaired)
    padding = DIFFERENCE_PADDING / count
    groups = [_Group.of(differences, (-1, 1), padding) for differences in paired]
    for a, b in unpaired:
        groups += [_Group.of(-np.asarray(a, float), (-1, 0), padding), _Group.of(b, (0, 1), padding)]
    return _bounded_estimate(groups, count, -1, 1)


def correlation_estimate(x: ArrayLike, y: ArrayLike, control: ArrayLike | None = None) -> Estimate | None:
    """Spearman's correlation, with the ranks of `control` partialled out. None if either variable is constant.

    The interval is Fisher's, with Bonett and Wright's variance (1 + ρ² / 2) / (n − 3).
    """
    ranks = np.column_stack([order.ranks(x), order.ranks(y)])
    explained = np.column_stack([np.ones(len(ranks)), *([] if control is None else [order.ranks(control)])])
    freedom = len(ranks) - 2 - explained.shape[1]
    if freedom < 1:
        return None
    residuals = ranks - explained @ np.linalg.lstsq(explained, ranks, rcond=None)[0]
    if residuals.std(axis=0).min() < 1e-9:
        return None
    rho = float(np.corrcoef(residuals.T)[0, 1])
    margin = distributions.normal_quantile((1 + CONFIDENCE) / 2) * np.sqrt((1 + rho**2 / 2) / freedom)
    low, high = np.tanh(np.arctanh(np.clip(rho, -0.999999, 0.999999)) + np.array([-margin, margin]))
    return Estimate(rho, (min(float(low), rho), max(float(high), rho)))


def t_quantile(freedom: float) -> float:
    return distributions.t_quantile(freedom, (1 + CONFIDENCE) / 2)


@dataclass(frozen=True)
class _Group:
    """A group's mean, plain and with a pseudo-observation at each end of the range, as Agresti and Coull add.

    The padding keeps a few equal values from giving a narrow interval. Partial credit needs less of it.
    """

    count: int
    mean: float
    padded_mean: float
    variance_of_mean: float

    @classmethod
    def of(cls, values: ArrayLike, ends: tuple[int, int], padding: float) -> "_Group":
        values = np.asarray(values, float)
        padding *= float(np.mean(values % 1 == 0)) ** 2 if np.ptp(values) > 1e-9 else 1
        padded = np.append(values, ends)
        weights = np.append(np.ones(len(values)), [padding, padding])
        mean = float(np.average(padded, weights=weights))
        variance = float(weights @ (padded - mean) ** 2) / (weights.sum() - 1) / weights.sum()
        return cls(len(values), float(values.mean()), mean, variance)


def _bounded_estimate(groups: Sequence[_Group], count: int, low: float, high: float) -> Estimate:
    value = sum(group.mean for group in groups) / count
    centre = sum(group.padded_mean for group in groups) / count
    # A single value gets the largest variance that a score can have, a fair coin's.
    variances = np.array([group.variance_of_mean if group.count > 1 else 0.25 for group in groups])
    freedom = variances.sum() ** 2 / np.sum(variances**2 / [group.count + 1 for group in groups])
    margin = float(t_quantile(freedom) * np.sqrt(variances.sum()) / count)
    return Estimate(value, (min(max(centre - margin, low), value), max(min(centre + margin, high), value)))
