"""Filters along time, which is the first axis. They are fastest on arrays that are stored channel by channel."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Floats, Ints, Mask

# Smoothing is one matrix product over blocks of this many frames.
_BLOCK = 16


def runs(mask: Mask) -> list[slice]:
    """Each stretch of true values."""
    bounded = padded(mask, 1, 1)
    edges = (bounded[1:] != bounded[:-1]).nonzero()[0].tolist()
    return list(map(slice, edges[::2], edges[1::2]))


def padded(values: NDArray[Any], before: int, after: int) -> NDArray[Any]:
    """With so many frames of zeros at each end."""
    result = np.zeros((before + len(values) + after, *values.shape[1:]), values.dtype, order="F")
    result[before : before + len(values)] = values
    return result


def rows_at(values: NDArray[Any], frames: Ints) -> NDArray[Any]:
    """`values[frames]`, still stored channel by channel."""
    return values.T.take(frames, axis=-1).T


def running_sum(values: NDArray[Any]) -> Floats:
    """(N + 1, ...): the sum of the frames before each one."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]), order="F")
    np.add.accumulate(values, out=sums[1:])
    return sums


def over_windows(extreme: np.ufunc, values: NDArray[Any], size: int) -> NDArray[Any]:
    """(N − size + 1, ...): `np.maximum` or `np.minimum` of each whole window, found by doubling its size."""
    covered = 1
    while covered < size:
        shift = min(covered, size - covered)
        values = extreme(values[shift:], values[:-shift])
        covered += shift
    return values


def running_max(values: NDArray[Any], before: int, after: int) -> NDArray[Any]:
    """The largest of each value, so many `before` it and so many `after` it. None may be negative."""
    return over_windows(np.maximum, padded(values, before, after), before + after + 1)


def smoothed(values: Floats, frames: float, deviations: float = 3) -> Floats:
    """By a Gaussian whose deviation is this many `frames`, cut after so many `deviations`. The ends are mirrored."""
    if not values.size:
        return values
    weights = _gaussian_block(max(frames, 0.6), deviations)
    windows = values.T.take(_block_frames(len(values), len(weights)), axis=-1)
    blocks = windows.reshape(-1, len(weights)) @ weights
    return blocks.reshape(*windows.shape[:-2], -1)[..., : len(values)].T.astype(values.dtype, order="F")


@lru_cache(32)
def _gaussian_block(frames: float, deviations: float) -> Floats:
    """(block + 2 radius, block): the weight of each frame of a window, for each frame of its block."""
    radius = int(deviations * frames + 0.5)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / frames) ** 2)
    return np.column_stack([padded(kernel / kernel.sum(), at, _BLOCK - 1 - at) for at in range(_BLOCK)])


@lru_cache(8)
def _block_frames(count: int, window: int) -> Ints:
    """(blocks, window): the frames around each block."""
    mirrored = np.concatenate([np.arange(count), np.arange(count)[::-1]])
    frames = np.arange(0, count, _BLOCK)[:, None] + (np.arange(window) - (window - _BLOCK) // 2)
    return mirrored.take(frames, mode="wrap")
