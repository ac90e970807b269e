"""Skill segments: which skill an episode shows in which frames."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Segment:
    """Frames from `start` up to `stop`, as annotated: the range may be empty, reversed or outside the episode."""

    start: int
    stop: int
    skill: str


def behavior_segments(annotation: Mapping[str, Any]) -> list[Segment]:
    """Of a BEHAVIOR-1K annotation file. A skill with several ranges gives a segment for each."""
    return [
        Segment(start, stop, _label(skill.get("skill_description")))
        for skill in annotation.get("skill_annotation") or ()
        for start, stop in _ranges(skill.get("frame_duration"))
    ]


def listed_segments(entries: Any) -> list[Segment]:
    """Of AgiBot World's `action_config`, or of `instruction_segments`."""

    def either(entry: Mapping[str, Any], *names: str) -> Any:
        return next((entry[name] for name in names if entry.get(name) not in (None, "")), None)

    return [
        Segment(
            int(either(entry, "start_frame", "start_frame_index")),
            int(either(entry, "end_frame", "end_frame_index")),
            _label(either(entry, "skill", "track", "action_text", "instruction")),
        )
        for entry in entries or ()
    ]


def _ranges(duration: Any) -> Iterator[tuple[int, int]]:
    if isinstance(duration, list) and duration and all(isinstance(part, list) for part in duration):
        for part in duration:
            yield from _ranges(part)
    elif duration and None not in duration:
        start, stop = duration
        yield int(start), int(stop)


def _label(label: Any) -> str:
    if isinstance(label, list):
        return " + ".join(dict.fromkeys(_label(part) for part in label if part)) or "unlabelled"
    return str(label).strip().lower() if label else "unlabelled"
