"""Fit how each joint responds to its commands, and test the fit on episodes which it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from demosmith.arrays import Floats
from demosmith.corpus import Episode
from demosmith.motion.channels import Channels, Kind, Part, Rule
from demosmith.motion.rate import all_steps
from demosmith.numerics.least_squares import non_negative_fit
from demosmith.numerics.series import smoothed

LONGEST_RESPONSE = 1.0  # seconds
MAX_FRAMES = 20_000
# Smoothing keeps the sensors' noise out of the fit, and out of its score.
SMOOTHING_SECONDS = 0.06
# On held-out episodes, a fit may leave this share of the error of a robot that obeys at once, and of the motion.
TRACKING_ERROR_LEFT = 0.7
MOTION_LEFT = 0.4
# A robot that is within this share of its commands needs no fit to be predicted.
OBEDIENT = 0.25


@dataclass(frozen=True)
class ResponseFit:
    """measured step[t] ∝ Σ taps[k] · commanded step[t − k], with taps ≥ 0 that add up to 1.

    The errors are shares of the held-out motion: the fit's, and that of a robot which obeys at once.
    """

    taps: Floats
    error: float
    tracking_error: float

    @property
    def is_useful(self) -> bool:
        return self.error < min(TRACKING_ERROR_LEFT * self.tracking_error, MOTION_LEFT)

    @property
    def is_unpredictable(self) -> bool:
        return not self.is_useful and self.tracking_error > OBEDIENT


def fit_responses(channels: Channels, sample: Sequence[Episode], fps: float) -> dict[int, ResponseFit]:
    """For each column of the action that could be solved."""
    taps = round(LONGEST_RESPONSE * fps) + 1
    sample = [episode for episode in sample if len(episode) > 2 * taps]
    if len(sample) < 2:
        return {}
    steps = [[smoothed(part, SMOOTHING_SECONDS * fps) for part in all_steps(e, channels)] for e in sample]
    stride = sum(map(len, sample)) // MAX_FRAMES + 1
    responses = {}
    for column, reading in channels.pairs().items():
        counts = channels.action[column].kind.relative and not (sample[0].actions[:, column] % 1).any()
        if counts or not _is_solvable(channels, column, reading):
            continue
        # The start is left out, where the robot may still be on its way from elsewhere.
        histories = [sliding_window_view(commanded[:-1, column], taps)[::stride, ::-1] for commanded, _ in steps]
        outcomes = [measured[taps - 1 : -1 : stride, reading] for _, measured in steps]
        halves = [(np.vstack(histories[half::2]), np.concatenate(outcomes[half::2])) for half in range(2)]
        error, tracking_error, motion = np.hypot(_held_out(*halves), _held_out(*halves[::-1]))
        response = _fit(np.vstack(histories), np.concatenate(outcomes))
        if response.any():
            shape = np.trim_zeros(response, "b") / response.sum()
            responses[column] = ResponseFit(shape, float(error / motion), float(tracking_error / motion))
    return responses


def _is_solvable(channels: Channels, column: int, reading: int) -> bool:
    """A hand's command is a force as much as a position, and rotations do not add up."""
    command, measured = channels.action[column], channels.state[reading]
    if command.part is Part.HAND or command.form or command.jump or command.quantum:
        return False
    return command.rule in (Rule.BLENDED, Rule.STEP, Rule.RATE) and measured.kind is Kind.POSITION


def _fit(histories: Floats, outcomes: Floats) -> Floats:
    """Taps of one sign. An axis may be reversed."""
    sign = np.sign(histories.sum(axis=1) @ outcomes)
    return sign * non_negative_fit(histories, sign * outcomes)


def _held_out(seen: tuple[Floats, Floats], unseen: tuple[Floats, Floats]) -> Floats:
    """The errors of three predictions: the fit, a robot that obeys at once, and one that never moves."""
    response = _fit(*seen)
    histories, outcomes = unseen
    return np.linalg.norm(
        [outcomes - histories @ response, outcomes - histories[:, 0] * response.sum(), outcomes], axis=1
    )
