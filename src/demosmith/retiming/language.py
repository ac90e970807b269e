"""lerobot's language columns, whose rows are lists of entries, on a new clock."""

import numpy as np
import pyarrow as pa

from demosmith.retiming.clock import Clock


def moved_events(column: pa.ChunkedArray, clock: Clock) -> pa.Array:
    """Each event happens once, at its new frame."""
    lists = column.combine_chunks()
    frames = clock.new_frames(np.arange(len(lists)))
    before = np.concatenate([[0], np.cumsum(lists.value_lengths().fill_null(0))])
    offsets = before[np.searchsorted(frames, np.arange(len(clock) + 1))]
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), lists.flatten(), lists.type)


def moved_entries(column: pa.ChunkedArray, clock: Clock, fps: float, rate_ratio: float) -> pa.Array:
    """Each persistent entry carries the time at which it began, which is moved onto the new clock."""
    taken = column.combine_chunks().take(clock.nearest_frames)
    entries = taken.flatten()
    began = clock.frames_at(entries.field("timestamp").to_numpy(zero_copy_only=False) * fps)
    times = pa.array(clock.new_frames(began) / (fps * rate_ratio)).cast(entries.field("timestamp").type, safe=False)
    fields = [times if field.name == "timestamp" else entries.field(field.name) for field in entries.type]
    moved = pa.StructArray.from_arrays(fields, fields=list(entries.type))
    return pa.ListArray.from_arrays(taken.offsets, moved, taken.type)
