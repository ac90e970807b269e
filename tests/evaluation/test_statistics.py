"""Seeded simulations with known truth. `python -m benchmarks.coverage` prints the same figures from more runs."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from demosmith.evaluation.significance import detectable_difference, holm, paired_p_value, trials_needed
from tests.evaluation.simulations import INTERVALS, coverage, false_positives


@pytest.mark.parametrize("trials", [10, 100])
@pytest.mark.parametrize("kind", INTERVALS)
def test_intervals_cover_without_being_needlessly_wide(kind, trials):
    covered, width = coverage(kind, trials, runs=60)
    assert 0.93 <= covered <= 0.99
    assert width < (1.4 if trials == 10 else 1.15)


@pytest.mark.parametrize("trials", [10, 100])
@pytest.mark.parametrize("steps", [0, 4])
def test_the_test_holds_its_level(trials, steps):
    assert false_positives(trials, steps, runs=150) <= 0.055


@given(st.lists(st.integers(-6, 6), min_size=1, max_size=9))
def test_the_p_value_is_that_of_trying_every_sign(sixths):
    sums = np.array(list(itertools.product([-1, 1], repeat=len(sixths)))) @ sixths
    assert paired_p_value(np.array(sixths) / 6) == pytest.approx(np.mean(np.abs(sums) >= abs(sum(sixths))))


def test_on_successes_it_is_mcnemar():
    assert paired_p_value([1] * 30 + [-1] * 14 + [0] * 56) == pytest.approx(stats.binomtest(30, 44).pvalue)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize(("a", "b"), [(0.6, 0.8), (0.25, 0.75), (0.1, 0.9)])
def test_the_trials_needed_do_find_the_difference(a, b):
    count, rng = trials_needed(b - a, a * (1 - a) + b * (1 - b)), np.random.default_rng(0)
    found = [paired_p_value(rng.binomial(1, b, count) - rng.binomial(1, a, count)) < 0.05 for _ in range(600)]
    assert 0.76 < np.mean(found) < 0.93


def test_too_few_trials_detect_nothing():
    assert detectable_difference(5) is None
    assert detectable_difference(100) < 0.25 < 0.7 < detectable_difference(10)
