"""Annotations in the metadata: which belong to an episode, and where they fall on its new clock."""

import re
from typing import Any

import numpy as np

from demosmith.corpus.catalog import Catalog
from demosmith.retiming.clock import Clock

# As AgiBot World, BEHAVIOR-1K and lerobot's subtask annotations name them.
_FRAME_FIELD = re.compile(
    r"(\w*_)?((start|end|begin)_frames?(_index|_idx)?|frame_(start|end|index|idx)|(frame|valid|task)_duration)"
)
_TIME_FIELD = re.compile(r"(\w*_)?(start|end)_times?")
# GR00T's `sub_tasks` have a plain `start` and `end`, which elsewhere may count anything.
_SEGMENTS = re.compile(r"sub_?(task|step)|segment|skill|phase|stage", re.IGNORECASE)
_BOUNDS = ("start", "end", "stop")
_OF_EPISODES = re.compile(r"episode|^instruction_segments$|^high_level_instruction$", re.IGNORECASE)
_OF_PARTS = re.compile(r"motor|servo|joint|axis|camera|sensor|class|categor", re.IGNORECASE)


def moved(value: Any, clock: Clock | None, fps: tuple[float, float], field: str = "", owner: str = "") -> Any:
    """A copy of JSON-like data, with frame numbers and times in seconds on the new clock. `fps` is old and new.

    The value is called `field`, and lies in something that is called `owner`.
    """
    if clock is None:
        return value
    if isinstance(value, dict):
        return {key: moved(item, clock, fps, str(key), field) for key, item in value.items()}
    if isinstance(value, list):
        return [moved(item, clock, fps, field, owner) for item in value]
    if type(value) not in (int, float) or not 0 <= value < np.inf:
        return value
    is_bound = field in _BOUNDS and bool(_SEGMENTS.search(owner))
    may_be_seconds = _TIME_FIELD.fullmatch(field) or (is_bound and isinstance(value, float))
    if may_be_seconds and value * fps[0] <= clock.recorded_length + 1:
        return float(clock.new_frames(clock.frames_at(np.array(value * fps[0])))) / fps[1]
    if is_bound or _FRAME_FIELD.fullmatch(field):
        return type(value)(clock.new_frames(np.array(min(round(value), len(clock.times)))))
    return value


def is_by_episode(name: str, value: Any, meta: Catalog) -> bool:
    """Whether a map's keys are episode numbers. Its name must say so, or it must list just the dataset's episodes."""
    if not may_be_by_episode(name, value):
        return False
    return bool(_OF_EPISODES.search(name)) or sorted(map(int, value)) == meta.episodes.indices.tolist()


def may_be_by_episode(name: str, value: Any) -> bool:
    numbered = isinstance(value, dict) and bool(value) and all(key.isdecimal() for key in value)
    return numbered and bool(_OF_EPISODES.search(name) or not _OF_PARTS.search(name))
