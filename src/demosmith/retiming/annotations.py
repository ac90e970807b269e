"""Annotations in the metadata: which belong to an episode, and where they fall on its new clock."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from demosmith.corpus import Catalog
from demosmith.errors import some_of
from demosmith.retiming.clock import Clock

# As AgiBot World, BEHAVIOR-1K and lerobot's subtask annotations name them.
_FRAME_FIELD = re.compile(
    r"(\w*_)?((start|end|begin)_frames?(_index|_idx)?|frame_(start|end|index|idx)|(frame|valid|task)_duration)"
)
_TIME_FIELD = re.compile(r"(\w*_)?(start|end)_times?")
# One frame or a list of them, as in `success_frame` and `keyframes`. A coordinate frame is none.
_MOMENT_FIELD = re.compile(r"(\w*_)?(key)?frames?(_(index|indices|indexes|idx|numbers?))?")
_COORDINATE_FRAME = re.compile(r"(\w*_)?(ref|reference|coordinate|base|world|camera|tool|eef?|control|action)_frame")
_LENGTH_FIELD = re.compile(r"(\w*_)?(frames|(time)?steps|(frame|step)_count|length|len)")
_IDENTIFIER = re.compile(r"(\w*_)?(ids?|episode|(episode|task|subtask|skill)_(index|idx)|success)|stored_width_.*")
# GR00T's `sub_tasks` have a plain `start` and `end`, which elsewhere may count anything.
_SEGMENTS = re.compile(r"sub_?task|step|segment|skill|phase|stage", re.IGNORECASE)
_BOUNDS = ("start", "end", "stop")
_BOUND_FIELD = re.compile(r"(^|_)(start|begin|end|stop)(_|$)")
_OF_EPISODES = re.compile(r"episode|^instruction_segments$|^high_level_instruction$", re.IGNORECASE)
_OF_PARTS = re.compile(r"motor|servo|joint|axis|camera|sensor|class|categor", re.IGNORECASE)


class Annotations:
    """Retimes one source's annotations, and remembers the unchanged fields that may also count frames or seconds."""

    def __init__(self, old_fps: float, new_fps: float) -> None:
        self._old_fps = old_fps
        self._new_fps = new_fps
        self._unchanged: dict[str, None] = {}

    def moved(self, value: Any, clock: Clock | None, field: str = "", parent: str = "", listed: bool = False) -> Any:
        """A copy of JSON-like data, with frame numbers and times in seconds on the new clock.

        `field` is the value's key, or its list's key if it is `listed`. `parent` is the key one level up.
        """
        if clock is None:
            return value
        if isinstance(value, dict):
            return {key: self.moved(item, clock, str(key), field) for key, item in value.items()}
        if isinstance(value, list):
            pairs = ((item, self.moved(item, clock, field, parent, listed=True)) for item in value)
            return [new for old, new in pairs if not (clock.trims and _is_empty(new) and not _is_empty(old))]
        if type(value) not in (int, float) or not 0 <= value < np.inf:
            return value
        name = _snake_case(field)
        if (new := self._retimed_number(value, clock, name, parent, listed)) is not None:
            return new
        if 0 < value <= len(clock.times) and (name.endswith("frame_id") or not _IDENTIFIER.fullmatch(name)):
            self._unchanged[field or parent] = None
        return value

    def notes(self) -> Iterator[str]:
        if self._unchanged:
            yield (
                "These annotations keep their values, so any that count frames or seconds are on the source's clock: "
                f"{some_of(self._unchanged, 20)}. A name that ends in _frame, start_time or end_time is moved."
            )

    def _retimed_number(self, value: float, clock: Clock, name: str, parent: str, listed: bool) -> float | None:
        """The retimed number, or None if the name does not say that it is a frame, a time or a length."""
        length = len(clock.times)
        is_bound = name in _BOUNDS and bool(_SEGMENTS.search(parent))
        may_be_seconds = _TIME_FIELD.fullmatch(name) or (is_bound and isinstance(value, float))
        if may_be_seconds and value * self._old_fps <= clock.recorded_length + 1:
            return float(clock.new_frames(clock.frames_at(np.array(value * self._old_fps)))) / self._new_fps
        if is_bound or _FRAME_FIELD.fullmatch(name):
            return type(value)(clock.new_frames(np.array(min(round(value), length))))
        is_moment = _MOMENT_FIELD.fullmatch(name) and not _COORDINATE_FRAME.fullmatch(name)
        is_moment = is_moment and (listed or not name.endswith("frames"))  # a single `frames` is a count
        if value == length and (is_moment or _LENGTH_FIELD.fullmatch(name)):
            return type(value)(len(clock))
        if is_moment and value < length and value == round(value):
            return type(value)(min(int(clock.new_frames(np.array(round(value)))), len(clock) - 1))
        return None


def _is_empty(segment: Any) -> bool:
    """Whether it is a segment that ends where it starts."""
    if not isinstance(segment, dict):
        return False
    bounds = [value for key, value in segment.items() if _BOUND_FIELD.search(_snake_case(str(key)))]
    bounds = segment.get("frame_duration") or bounds
    return isinstance(bounds, list) and len(bounds) == 2 and bounds[0] == bounds[1]


@lru_cache(1024)
def _snake_case(name: str) -> str:
    return re.sub(r"\W+|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def is_by_episode(name: str, value: Any, meta: Catalog) -> bool:
    """Whether a map's keys are episode numbers: its name says so, or its keys are exactly the dataset's episodes."""
    if not may_be_by_episode(name, value):
        return False
    return bool(_OF_EPISODES.search(name)) or sorted(map(int, value)) == meta.episodes.indices.tolist()


def may_be_by_episode(name: str, value: Any) -> bool:
    numbered = isinstance(value, dict) and bool(value) and all(key.isdecimal() for key in value)
    return numbered and bool(_OF_EPISODES.search(name) or not _OF_PARTS.search(name))
