"""Whether values behave as steps or velocities do, judged without any reading of a position."""

from collections.abc import Sequence

import numpy as np

from demosmith.arrays import Floats
from demosmith.motion.channels.evidence import NEAR_ZERO, Signals

REST_SECONDS = 0.25
# Values are at rest while they change by less than this share of what they do in brisk motion.
AT_REST = 0.1


def behave_like_steps(signals: Signals, columns: Sequence[int], fps: float, called_positions: bool = False) -> bool:
    """For the values of one part of the robot, taken together. Those `called_positions` may have their home at zero."""
    interrupted = _return_to_zero(signals, columns)
    each_rests = all(rests_only_at_zero(signals, at, fps) for at in columns)
    stop_at_zero = each_rests or _stop_only_at_zero(signals, columns, fps)
    if stop_at_zero and (interrupted or not called_positions):
        return True
    to_and_fro = interrupted and len(columns) > 1 and all(map(signals.centred_on_zero, columns))
    return all(map(signals.starts_at_zero, columns)) and (to_and_fro or bool(grow_with_pace(signals, columns)))


def rests_only_at_zero(signals: Signals, column: int, fps: float) -> bool:
    """Whether one value comes to rest at zero and hardly anywhere else. A held key also rests at its own value."""
    window = max(round(REST_SECONDS * fps), 2)
    tracks = [track for track in _shares_of_peak(signals, [column]) if np.abs(track).max() > 3 * NEAR_ZERO]
    sizes, changes = _sizes_and_changes(tracks, window)
    at_zero, elsewhere = _count_rests(sizes[changes <= NEAR_ZERO])
    return at_zero > 0.05 * len(sizes) and (is_held_key(signals, column) or elsewhere <= 0.2 * at_zero)


def _stop_only_at_zero(signals: Signals, columns: Sequence[int], fps: float) -> bool:
    """Whether all the values are zero whenever none of them changes. Positions also stop elsewhere, as to grasp."""
    sizes, changes = _sizes_and_changes(_shares_of_peak(signals, columns), max(round(REST_SECONDS * fps), 2))
    if not len(sizes):
        return False
    at_zero, elsewhere = _count_rests(sizes[changes <= AT_REST * np.quantile(changes, 0.9)])
    return at_zero > 0.02 * len(sizes) and elsewhere <= 0.1 * at_zero


def is_held_key(signals: Signals, column: int) -> bool:
    """Whether it leaves zero in one jump, which no position can."""
    sizes = [np.abs(track[:, 0]) for track in _shares_of_peak(signals, [column])]
    departures = np.concatenate([size[1:][(size[:-1] <= NEAR_ZERO) & (size[1:] > NEAR_ZERO)] for size in sizes])
    return bool(len(departures) > 1 and np.median(departures) > 0.5)


def grow_with_pace(signals: Signals, columns: Sequence[int]) -> bool | None:
    """Whether the values are larger in quicker episodes. None if the episodes do not tell.

    Over one path, peak ∝ duration^slope, where the slope is −1 for steps and 0 for positions.
    """
    peaks = np.array([np.abs(track).max(axis=0).mean() for track in _shares_of_peak(signals, columns)])
    durations = np.array(list(map(len, signals.episodes)))
    if len(peaks) < 4 or not peaks.all() or np.log(durations).std() < 0.05:
        return None
    (slope, _), covariance = np.polyfit(np.log(durations), np.log(peaks), 1, cov=True)
    margin = 3 * np.sqrt(covariance[0, 0])
    return None if abs(slope + 0.5) < margin else bool(slope < -0.5)


def _return_to_zero(signals: Signals, columns: Sequence[int]) -> bool:
    """Whether all are at zero at once for much of the time between their first move and their last."""
    moves = (np.flatnonzero(np.abs(track).max(axis=1) > NEAR_ZERO) for track in _shares_of_peak(signals, columns))
    shares = [1 - len(frames) / (np.ptp(frames) + 1) for frames in moves if len(frames)]
    return bool(shares and np.median(shares) > 0.15)


def _shares_of_peak(signals: Signals, columns: Sequence[int]) -> list[Floats]:
    return [episode[:, columns] / np.maximum(signals.peaks[columns], 1e-300) for episode in signals.episodes]


def _sizes_and_changes(tracks: Sequence[Floats], window: int) -> tuple[Floats, Floats]:
    """For each frame, the largest value, and the largest change over the `window` that ends there."""
    sizes = [np.abs(track[window:]).max(axis=1) for track in tracks]
    changes = [np.abs(track[window:] - track[:-window]).max(axis=1) for track in tracks]
    return np.concatenate([[], *sizes]), np.concatenate([[], *changes])


def _count_rests(sizes: Floats) -> tuple[int, int]:
    """Those at zero, and those clearly elsewhere."""
    return int(np.sum(sizes <= NEAR_ZERO)), int(np.sum(sizes > 3 * NEAR_ZERO))
