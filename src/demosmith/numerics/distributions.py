"""The beta distribution, and Student's t and Fisher's F, which follow from it."""

import itertools
import math
from statistics import NormalDist

normal_quantile = NormalDist().inv_cdf
# Beyond this, t is normal to seven digits.
_MAX_FREEDOM = 1e8


def beta_quantile(a: float, b: float, share: float) -> float:
    return math.exp(_logs(_beta_log_odds(a, b, share))[0])


def t_quantile(freedom: float, share: float) -> float:
    """For a `share` above one half. t² / (freedom + t²) has the distribution Beta(1/2, freedom / 2)."""
    freedom = min(freedom, _MAX_FREEDOM)
    return math.sqrt(freedom) * math.exp(_beta_log_odds(0.5, freedom / 2, 2 * share - 1) / 2)


def f_tail(ratio: float, above: float, below: float) -> float:
    """The chance that F exceeds `ratio`, with so many degrees of freedom `above` and `below` the line."""
    return _beta(below / 2, above / 2, math.log(below / (above * ratio)))[0] if ratio > 0 else 1.0


def _beta_log_odds(a: float, b: float, share: float) -> float:
    """Newton's method, which halves its bracket where it would leave it. Log odds stay precise near 0 and 1."""
    low, high, guess = -700.0, 700.0, math.log(a / b)
    for _ in range(100):
        below, density = _beta(a, b, guess)
        low, high = (guess, high) if below < share else (low, guess)
        step = (share - below) / max(density, 1e-300)
        if abs(step) < 1e-10:
            return guess + step
        guess = guess + step if low < guess + step < high else (low + high) / 2
    return guess


def _beta(a: float, b: float, log_odds: float) -> tuple[float, float]:
    """I_x(a, b) at the x of these log odds, and its derivative by them."""
    log_x, log_rest = _logs(log_odds)
    density = math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * log_x + b * log_rest)
    if log_odds < math.log((a + 1) / (b + 1)):  # the fraction converges quickly on this side only
        return density / a / _fraction(a, b, math.exp(log_x)), density
    return 1 - density / b / _fraction(b, a, math.exp(log_rest)), density


def _logs(log_odds: float) -> tuple[float, float]:
    """log x and log (1 − x)."""
    shared = math.log1p(math.exp(-abs(log_odds)))
    return min(log_odds, 0) - shared, min(-log_odds, 0) - shared


def _fraction(a: float, b: float, x: float) -> float:
    """1 + d₁ / (1 + d₂ / (1 + …)) of DLMF 8.17.22, by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for n in itertools.count(1):
        m = n // 2
        term = x * (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) / ((a + n - 1) * (a + n))
        upper, lower = 1 + term / upper, 1 / (1 + term * lower)
        value *= upper * lower
        if not abs(upper * lower - 1) > 1e-14:
            break
    return value
