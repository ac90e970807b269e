"""Where an episode's timestamps show that frames were dropped."""

import numpy as np
import pyarrow as pa

from demosmith.arrays import Floats
from demosmith.corpus.columns import column_values

# LeRobot's column, and what the readers of other formats call theirs.
TIMESTAMPS = ("timestamp", "timestamp_recorded")
# A mean period up to this many frames is a clock that drifts. Past the second, the stamps are in another unit.
DRIFT = 1.15
SLOWEST = 30
# A longer gap is a clock that was set, and no time in which the robot moved.
LONGEST_GAP_SECONDS = 10
# From this many frames on, a gap is long enough for the motion to show whether time passed.
TELLING_GAP = 6


def spans_in(rows: pa.Table, fps: float) -> Floats | None:
    """The `frame_spans` of rows whose timestamps are in seconds, in a thousandth of those and so on, or in frames."""
    key = next((key for key in TIMESTAMPS if key in rows.column_names), None)
    if key is None or len(rows) < 2 or rows[key].null_count:
        return None
    stamps = column_values(rows[key])[:, 0]
    if stamps.dtype.kind not in "fiu":
        return None
    times = stamps.astype(np.float64) - float(stamps[0])
    if np.abs(times * fps - np.arange(len(times))).max() < 0.5:
        return None
    period = np.median(np.diff(times))
    units = [fps] if period == 1 and fps > 2 else [1, 1e3, 1e6, 1e9]
    unit = next((unit for unit in units if period * fps / unit <= SLOWEST), None)
    return frame_spans(times / unit, fps) if unit else None


def frame_spans(timestamps: Floats, fps: float) -> Floats | None:
    """How many frames each row lasts, or None if each lasts one.

    A row is late by timestamp × fps − its number. Jitter and rounding make a row late, and later rows catch up.
    After a dropped frame they never do, so only a rise in the least lateness from a row on counts.
    """
    lateness = timestamps * fps - np.arange(len(timestamps))
    if not np.isfinite(lateness).all():
        return None
    lasting = np.minimum.accumulate(lateness[::-1])[::-1]
    rises = np.diff(lasting)
    rises[rises > LONGEST_GAP_SECONDS * fps] = 0
    wobble = np.quantile(lateness - lasting, 0.9)
    gaps = rises > max(0.75, 1.25 * wobble)
    if gaps.all() or 1 + rises[~gaps].mean() > DRIFT:  # the whole episode ran at another rate
        spans = np.round(1 + rises, 2)
    else:
        spans = np.where(gaps, np.rint(1 + rises), 1)
    return np.append(spans, 1).astype(np.float32) if (spans > 1).any() else None


def without_false_gaps(spans: Floats, states: Floats) -> Floats | None:
    """A gap over which a moving robot took one ordinary step is a recorder that was paused, and holds no motion.

    One beside the first or the last row is a stale stamp, unless the robot moved further than that.
    """
    if not states.any() or len(spans) < 4:
        return spans
    steps = np.linalg.norm(np.diff(states, axis=0) / np.maximum(np.ptp(states, axis=0), 1e-12), axis=1)
    speeds = steps / spans[:-1]
    padded = np.pad(speeds, 1)
    beside = np.maximum(padded[:-2], padded[2:])
    telling = beside > 0.25 * np.median(speeds)
    telling[[0, -1]] = True
    false = telling & (spans[:-1] >= TELLING_GAP) & (steps <= 2 * beside)
    spans = np.where(np.append(false, False), np.float32(1), spans)
    return spans if (spans > 1).any() else None
