"""The published rule, written as the paper states it: one frame, one length and one channel at a time."""

import math

import numpy as np


def rate(steps, start, length):
    """v(a[t : t + L]): the L1 norm of the chunk's displacements."""
    return np.abs(steps[start : start + length]).sum()


def best_length(steps, start, predicted, chunk, fastest=None):
    """`fastest(L)` says whether a length is slow enough for the robot. Ties go to the length nearest T."""
    lengths = [
        length
        for length in range(math.ceil(0.5 * chunk), math.floor(1.5 * chunk) + 1)
        if not fastest or fastest(length)
    ]
    # Rounded, so that the order of a sum cannot break a tie.
    errors = {length: round(abs(predicted - float(rate(steps, start, length))), 9) for length in lengths}
    return min(lengths, key=lambda length: (errors[length], abs(length - chunk), length))


def resampled_positions(actions, start, length, chunk):
    moments = np.linspace(start, start + length - 1, chunk)
    return np.column_stack([np.interp(moments, np.arange(len(actions)), channel) for channel in actions.T])


def resampled_deltas(actions, start, length, chunk):
    reached = np.vstack([np.zeros(actions.shape[1]), np.cumsum(actions, axis=0)])
    edges = np.linspace(start, start + length, chunk + 1)
    return np.column_stack([np.diff(np.interp(edges, np.arange(len(reached)), channel)) for channel in reached.T])


def displacements(positions):
    return np.vstack([np.diff(positions, axis=0), np.zeros(positions.shape[1])])
