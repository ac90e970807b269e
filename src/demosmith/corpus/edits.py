"""What a person has decided about single episodes: to leave them out, trim them, or give them another task text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from demosmith.compat import Self


@dataclass(frozen=True)
class Edits:
    """By episode. `trim` has the frames to keep. `keep` only marks those that were looked at and found good."""

    exclude: frozenset[int] = frozenset()
    trim: Mapping[int, range] = field(default_factory=dict)
    tasks: Mapping[int, str] = field(default_factory=dict)
    keep: frozenset[int] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.exclude or self.trim or self.tasks)

    def renumbered(self, number: Callable[[int], int | None]) -> Self:
        """Under other numbers, and without the episodes that get none."""

        def moved(values: Mapping[int, Any]) -> dict[int, Any]:
            return {new: value for old, value in values.items() if (new := number(old)) is not None}

        exclude, keep = (frozenset(moved(dict.fromkeys(own))) for own in (self.exclude, self.keep))
        return type(self)(exclude, moved(self.trim), moved(self.tasks), keep)

    @classmethod
    def union(cls, several: Sequence[Self]) -> Self:
        return cls(
            frozenset().union(*(edits.exclude for edits in several)),
            {episode: frames for edits in several for episode, frames in edits.trim.items()},
            {episode: text for edits in several for episode, text in edits.tasks.items()},
        )
