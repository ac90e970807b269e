"""Move annotations that count frames onto an episode's new clock."""

import re
from typing import Any

import numpy as np

from demosmith.retiming.clock import Clock

# As AgiBot World, BEHAVIOR-1K and lerobot's subtask annotations name them.
_FRAME_FIELD = re.compile(
    r"(\w*_)?((start|end|begin)_frames?(_index|_idx)?|frame_(start|end|index|idx)|(frame|valid|task)_duration)"
)
_TIME_FIELD = re.compile(r"(\w*_)?(start|end)_times?")


def moved(value: Any, clock: Clock | None, fps: tuple[float, float], field: str = "") -> Any:
    """A copy of JSON-like data, with frame numbers and times in seconds on the new clock. `fps` is old and new."""
    if clock is None:
        return value
    if isinstance(value, dict):
        return {key: moved(item, clock, fps, str(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [moved(item, clock, fps, field) for item in value]
    if type(value) in (int, float) and 0 <= value < np.inf:
        if _FRAME_FIELD.fullmatch(field):
            return type(value)(clock.new_frames(np.array(round(value))))
        if _TIME_FIELD.fullmatch(field) and value * fps[0] <= len(clock.times) + 1:
            return float(clock.new_frames(np.array(round(value * fps[0])))) / fps[1]
    return value
