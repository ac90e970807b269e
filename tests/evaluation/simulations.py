"""Experiments whose true scores are known, on one grid."""

import numpy as np

from demosmith.evaluation.intervals import Estimate, difference_estimate, mean_estimate, score_estimate
from demosmith.evaluation.scaling import Observation, scaling_of
from demosmith.evaluation.significance import LEVEL, paired_p_value

TRUE_SCORES = np.linspace(0.05, 0.95, 10)


def scores(rng, truth, trials, steps=0, luck=None):
    """Successes and failures; or, with `steps`, partial credit. A start's `luck` is shared by both policies."""
    draws = rng.random((trials, max(2 * steps, 1)))
    if luck is not None:
        draws = np.where(rng.random(draws.shape) < 0.6, luck[:, None], draws)
    return (draws < truth).mean(axis=1)


def _score(steps, groups=1):
    def experiment(rng, truth, trials):
        truths = truth + min(truth, 1 - truth) * np.linspace(-0.5, 0.5, groups) * (groups > 1)
        return score_estimate([scores(rng, mean, trials, steps, rng.random(trials)) for mean in truths]), truth

    return experiment


def _difference(steps):
    def experiment(rng, truth, trials):
        luck, better = rng.random(trials), truth + 0.3 * (1 - truth)
        differences = scores(rng, better, trials, steps, luck) - scores(rng, truth, trials, steps, luck)
        return difference_estimate([differences]), better - truth

    return experiment


def _over_seeds(rng, truth, trials):
    return mean_estimate(rng.binomial(25, rng.beta(20 * truth, 20 * (1 - truth), trials)) / 25), truth


def _exponent(rng, truth, trials):
    """The grid sets the score at the smallest of four sizes, from 0.025 to 0.475."""
    laws = {size: 1 - (1 - truth / 2) * (size / 10) ** -0.3 for size in (10, 30, 100, 300)}
    observations = [Observation("", size, score) for size, law in laws.items() for score in scores(rng, law, trials)]
    (fit,) = scaling_of(observations).fits
    return Estimate(fit.alpha, fit.alpha_interval), -0.3


INTERVALS = {
    "success rate": _score(0),
    "score of four steps": _score(4),
    "mean over five tasks": _score(0, 5),
    "paired difference of successes": _difference(0),
    "paired difference of scores": _difference(4),
    "mean over seeds": _over_seeds,
    "scaling exponent": _exponent,
}


def coverage(kind, trials, runs):
    """The share of intervals that cover, and their width ÷ that of one which knows the estimate's true spread."""
    rng, covered, widths, ideals = np.random.default_rng(0), [], [], []
    for truth in TRUE_SCORES:
        estimates = [INTERVALS[kind](rng, truth, trials) for _ in range(runs)]
        covered += [estimate.interval[0] <= true <= estimate.interval[1] for estimate, true in estimates]
        widths.append(np.mean([np.ptp(estimate.interval) for estimate, _ in estimates]))
        ideals.append(2 * 1.96 * np.std([estimate.value for estimate, _ in estimates], ddof=1))
    return np.mean(covered), np.mean(widths) / np.mean(ideals)


def false_positives(trials, steps, runs):
    rng = np.random.default_rng(0)

    def rejects(truth):
        luck = rng.random(trials)
        return paired_p_value(scores(rng, truth, trials, steps, luck) - scores(rng, truth, trials, steps, luck)) < LEVEL

    return np.mean([rejects(truth) for truth in TRUE_SCORES for _ in range(runs)])
