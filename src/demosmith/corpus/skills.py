"""Skill segments: which skill an episode shows in which frames."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from demosmith.errors import MalformedError


@dataclass(frozen=True)
class Segment:
    """Frames from `start` up to `stop`, as annotated: the range may be empty, reversed or outside the episode."""

    start: int
    stop: int
    skill: str


def behavior_segments(annotation: Mapping[str, Any]) -> list[Segment]:
    """The segments in a BEHAVIOR-1K annotation file. A skill with several ranges gives one for each."""
    return [
        Segment(start, stop, _label(skill.get("skill_description")))
        for skill in _entries(_entries([annotation])[0].get("skill_annotation"))
        for start, stop in _ranges(skill.get("frame_duration"))
    ]


def listed_segments(entries: Any) -> list[Segment]:
    """The segments in AgiBot World's `action_config`, or in `instruction_segments`."""

    def first_of(entry: Mapping[str, Any], *names: str) -> Any:
        return next((entry[name] for name in names if entry.get(name) not in (None, "")), None)

    return [
        Segment(
            _frame(first_of(entry, "start_frame", "start_frame_index")),
            _frame(first_of(entry, "end_frame", "end_frame_index")),
            _label(first_of(entry, "skill", "track", "action_text", "instruction")),
        )
        for entry in _entries(entries)
    ]


def _ranges(duration: Any) -> Iterator[tuple[int, int]]:
    if isinstance(duration, list) and duration and all(isinstance(part, list) for part in duration):
        for part in duration:
            yield from _ranges(part)
    elif duration and not (isinstance(duration, list) and None in duration):
        if not isinstance(duration, list) or len(duration) != 2:
            raise MalformedError(f"the frame_duration {duration} is not a start and an end")
        yield _frame(duration[0]), _frame(duration[1])


def _entries(entries: Any) -> Sequence[Mapping[str, Any]]:
    if entries and not (isinstance(entries, list | tuple) and all(isinstance(entry, Mapping) for entry in entries)):
        raise MalformedError("its segments are not a list of objects")
    return entries or ()


def _frame(value: Any) -> int:
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise MalformedError(f"a segment starts or ends at {value!r}, which is no frame") from error


def _label(label: Any) -> str:
    if isinstance(label, list):
        return " + ".join(dict.fromkeys(_label(part) for part in label if part)) or "unlabelled"
    return str(label).strip().lower() if label else "unlabelled"
