"""The edits file, which `review` writes and a person can type. `docs/review.md` describes it."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, Field, field_validator

from demosmith.arrays import group_by
from demosmith.corpus.base import Corpus
from demosmith.corpus.combined import combined_edits, episode_at, part_starts
from demosmith.corpus.edited import edited, edited_parts
from demosmith.corpus.edits import Edits
from demosmith.corpus.episode_lists import as_ranges, parse_episodes
from demosmith.corpus.identity import Identity, numbers_and_lengths
from demosmith.corpus.places import Place
from demosmith.corpus.selection import known_numbers
from demosmith.errors import UsageError
from demosmith.files.yaml_files import UserModel, read_yaml

FORMAT_VERSION = 1
FEWEST_FRAMES = 2
LONGEST_TASK = 2000  # characters


def _seconds(text: Any) -> Any:
    """`1,5`, `1.5 s` and `1:30` too. `end`, or nothing, is the episode's end."""
    if not isinstance(text, str):
        return text
    if (text := text.strip().lower()) in ("", "end", "null", "~"):
        return math.inf
    minutes, _, seconds = text.removesuffix("s").replace(",", ".").rpartition(":")
    return 0 if text == "start" else 60 * int(minutes or 0) + float(seconds)


Seconds = Annotated[float, BeforeValidator(_seconds), Field(ge=0)]


class _File(UserModel):
    format_version: Annotated[int, Field(le=FORMAT_VERSION)] = FORMAT_VERSION
    dataset: Identity | None = None
    exclude: Sequence[str] = ()
    keep: Sequence[str] = ()
    trim: Mapping[str, tuple[Seconds, Seconds]] = {}
    tasks: Mapping[str, Annotated[str, Field(min_length=1, max_length=LONGEST_TASK)]] = {}

    @field_validator("exclude", "keep", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given


def with_edits(corpus: Corpus, path: Place | None) -> Corpus:
    return edited(corpus, read_edits(path, corpus.parts)) if path else corpus


def beside_plan(parts: Sequence[Corpus], path: Place) -> list[Corpus]:
    """Datasets that have a plan's edits, with those of the file too. These may exclude and reword more."""
    edits = read_edits(path, parts)
    planned = combined_edits(parts)
    trimmed = sorted(edits.trim.keys() - edits.exclude)
    if other := [number for number in trimmed if planned.trim.get(number) != edits.trim.get(number)]:
        raise UsageError(
            f"{path} trims episode {other[0]} otherwise than the plan's edits did.\n"
            "Plan again with these --edits, or leave them out: a plan remembers its own."
        )
    return edited_parts(parts, Edits(edits.exclude, planned.trim, {**planned.tasks, **edits.tasks}))


def read_edits(file: Place, parts: Sequence[Corpus]) -> Edits:
    """The edits of these datasets, whose episodes are numbered from 0 if they are several."""
    path = Path(file).expanduser()
    if not os.path.lexists(path):
        raise UsageError(
            f"there is no {path}.\n`review` writes it at the first edit. With no edits, leave --edits out."
        )
    stored = read_yaml(path, _File, UsageError)
    parts = [part.recorded for part in parts]
    if stored.dataset and (difference := stored.dataset.difference(parts)):
        raise UsageError(
            f"{path} is of another dataset ({stored.dataset.name}): {difference}.\n"
            "An export has its edits in it already, and numbers its episodes anew."
        )
    known = frozenset(numbers_and_lengths(parts)[0].tolist())

    def episodes(listed: str) -> set[int]:
        return known_numbers((number for numbers in parse_episodes(listed) for number in numbers), known)

    def by_episode(name: str, entries: Mapping[str, Any]) -> dict[int, Any]:
        found: dict[int, Any] = {}
        for listed, value in entries.items():
            for episode in episodes(listed):
                if found.setdefault(episode, value) != value:
                    raise UsageError(f"episode {episode} is in two entries of {name}.\nKeep one.")
        return found

    try:
        exclude, keep = (frozenset().union(*map(episodes, listed)) for listed in (stored.exclude, stored.keep))
        trim = dict(_frames(parts, by_episode("trim", stored.trim)))
        return Edits(exclude, trim, by_episode("tasks", stored.tasks), keep - exclude)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error


def edits_text(edits: Edits, dataset: Identity, fps: float) -> str:
    """Seconds have enough digits to give the same frames again."""
    digits = max(math.ceil(math.log10(fps)) + 1, 1)
    by_text = group_by(sorted(edits.tasks), edits.tasks.__getitem__)
    content = {
        "format_version": FORMAT_VERSION,
        "dataset": dataset.model_dump(mode="json", exclude_defaults=True),
        "exclude": _listed(edits.exclude),
        "keep": _listed(edits.keep),
        "trim": {
            n: [round(own.start / fps, digits), round(own.stop / fps, digits)] for n, own in sorted(edits.trim.items())
        },
    }
    tasks = {"tasks": {as_ranges(episodes): text for text, episodes in by_text.items()}}
    style: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 120}
    return yaml.safe_dump(content, default_flow_style=None, **style) + yaml.safe_dump(tasks, **style)


def _listed(episodes: frozenset[int]) -> list[int | str]:
    return [int(item) if item.isdecimal() else item for item in as_ranges(episodes).split(",") if item]


def _frames(parts: Sequence[Corpus], seconds: Mapping[int, tuple[float, float]]) -> Iterator[tuple[int, range]]:
    """A trim that keeps everything is none."""
    starts = part_starts(parts)
    for number, (start, stop) in seconds.items():
        part, index = (parts[0], number) if len(parts) == 1 else episode_at(parts, starts, number)
        length = part.lengths[index]
        kept = range(*(round(min(time * part.fps, length)) for time in (start, stop)))
        if len(kept) < FEWEST_FRAMES:
            raise UsageError(
                f"episode {number} lasts {length / part.fps:.4g} s, and {start:g} to {stop:g} keeps nothing of it.\n"
                "Give the seconds to keep, such as [1.5, 20], or exclude it."
            )
        if len(kept) < length:
            yield number, kept
