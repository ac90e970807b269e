"""Where an episode's timestamps show that frames were dropped."""

import numpy as np
import pyarrow as pa

from demosmith.arrays import Floats
from demosmith.corpus.columns import column_values, has_column

# LeRobot's column, and what the readers of other formats call theirs.
TIMESTAMPS = ("timestamp", "timestamp_recorded")
# In frames. A mean period up to MAX_DRIFT is clock drift; one past MAX_PERIOD means another unit of time.
MAX_DRIFT = 1.15
MAX_PERIOD = 30
# A longer gap means that the clock was reset.
LONGEST_GAP_SECONDS = 10
# From this many frames on, a gap is long enough for the motion to show whether time passed.
MIN_CHECKED_GAP = 6


def spans_in(rows: pa.Table, fps: float) -> Floats | None:
    """The `frame_spans` of rows whose timestamps are in seconds, milli-, micro- or nanoseconds, or frames."""
    key = next((key for key in TIMESTAMPS if has_column(rows, key)), None)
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
    unit = next((unit for unit in units if period * fps / unit <= MAX_PERIOD), None)
    return frame_spans(times / unit, fps) if unit else None


def frame_spans(timestamps: Floats, fps: float) -> Floats | None:
    """How many frames each row lasts, or None if each lasts one.

    A row is late by timestamp × fps − its number. Jitter and rounding make a row late, and later rows catch up.
    After a dropped frame they never do, so only a rise in the least lateness from a row on counts.
    """
    lateness = timestamps * fps - np.arange(len(timestamps))
    if not np.isfinite(lateness).all():
        return None
    min_lateness = np.minimum.accumulate(lateness[::-1])[::-1]
    rises = np.diff(min_lateness)
    rises[rises > LONGEST_GAP_SECONDS * fps] = 0
    jitter = np.quantile(lateness - min_lateness, 0.9)
    gaps = rises > max(0.75, 1.25 * jitter)
    if gaps.all() or 1 + rises[~gaps].mean() > MAX_DRIFT:  # the whole episode ran at another rate
        spans = np.round(1 + rises, 2)
    else:
        spans = np.where(gaps, np.rint(1 + rises), 1)
    return np.append(spans, 1).astype(np.float32) if (spans > 1).any() else None


def without_false_gaps(spans: Floats, states: Floats) -> Floats | None:
    """Remove gaps across which a moving robot took one ordinary step: there the recorder was paused.

    A gap next to the first or last row is a stale timestamp, unless the robot moved further than that.
    """
    if not states.any() or len(spans) < 4:
        return spans
    steps = np.linalg.norm(np.diff(states, axis=0) / np.maximum(np.ptp(states, axis=0), 1e-12), axis=1)
    speeds = steps / spans[:-1]
    padded = np.pad(speeds, 1)
    beside = np.maximum(padded[:-2], padded[2:])
    moving = beside > 0.25 * np.median(speeds)
    moving[[0, -1]] = True
    is_false = moving & (spans[:-1] >= MIN_CHECKED_GAP) & (steps <= 2 * beside)
    spans = np.where(np.append(is_false, False), np.float32(1), spans)
    return spans if (spans > 1).any() else None
