"""Where an episode's timestamps show that frames were dropped."""

import numpy as np
import pyarrow as pa

from demosmith.arrays import Floats
from demosmith.corpus.columns import column_values

TIMESTAMP = "timestamp"
# A mean period up to this many frames is a clock that drifts. Past the second, the stamps are not in seconds.
DRIFT, OTHER_UNIT = 1.25, 8
# A longer gap is a clock that was set, and no time in which the robot moved.
LONGEST_GAP_SECONDS = 10


def spans_in(rows: pa.Table, fps: float) -> Floats | None:
    if TIMESTAMP not in rows.column_names or not pa.types.is_floating(_leaf(rows.schema.field(TIMESTAMP).type)):
        return None
    return frame_spans(column_values(rows[TIMESTAMP])[:, 0].astype(np.float64), fps)


def frame_spans(timestamps: Floats, fps: float) -> Floats | None:
    """How many frames each row lasts, or None if each lasts one.

    A row is late by timestamp × fps − its number. Jitter and rounding make a row late, and later rows catch up.
    After a dropped frame they never do, so only a rise in the least lateness from a row on counts.
    """
    lateness = timestamps * fps - np.arange(len(timestamps))
    if len(timestamps) < 2 or not np.isfinite(lateness).all() or np.ptp(lateness) < 0.5:
        return None
    lasting = np.minimum.accumulate(lateness[::-1])[::-1]
    rises = np.diff(lasting)
    counts_frames = (np.diff(timestamps) == 1).all()
    if counts_frames or 1 + np.median(rises) > OTHER_UNIT:
        return None
    rises[rises > LONGEST_GAP_SECONDS * fps] = 0
    wobble = np.quantile(lateness - lasting, 0.9)
    gaps = rises > max(0.75, 1.25 * wobble)
    if gaps.all() or 1 + rises[~gaps].mean() > DRIFT:  # the whole episode ran at another rate
        spans = np.round(1 + rises, 2)
    else:
        spans = np.where(gaps, np.rint(1 + rises), 1)
    return np.append(spans, 1).astype(np.float32) if (spans > 1).any() else None


def _leaf(kind: pa.DataType) -> pa.DataType:
    return getattr(kind, "value_type", kind)
