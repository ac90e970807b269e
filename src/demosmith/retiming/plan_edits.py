"""The edits that a plan remembers, and how they find their episodes again in a copy of the dataset."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from demosmith.arrays import group_by
from demosmith.corpus import Corpus
from demosmith.corpus.columns import content_hash
from demosmith.corpus.edits import Edits
from demosmith.errors import DatasetError

Entries = Sequence[Mapping[str, Any]]


def stored_edits(corpus: Corpus, planned: Sequence[int]) -> list[dict[str, Any]]:
    """The trims and texts of the `planned` episodes, each with the length and the hash of its recorded actions."""
    entries = []
    for number in sorted((corpus.edits.trim.keys() | corpus.edits.tasks.keys()).intersection(planned)):
        part, index = corpus.locate(number)
        kept = corpus.edits.trim.get(number)
        entries.append(
            {
                "episode": number,
                "length": part.recorded.lengths[index],
                "actions_hash": content_hash(part.recorded.episode(index).actions),
                "frames": kept and [kept.start, kept.stop],
                "task": corpus.edits.tasks.get(number),
            }
        )
    return entries


def remembered_edits(entries: Entries, corpus: Corpus, episodes: int) -> Edits:
    """`episodes` is how many the plan's dataset had. In another, such as an export, they are found by their actions."""
    found = {entry["episode"]: entry for entry in entries}
    if len(corpus.lengths) != episodes or any(corpus.lengths.get(n) != entry["length"] for n, entry in found.items()):
        found = _by_content(entries, corpus)
    trim = {number: range(*entry["frames"]) for number, entry in found.items() if entry["frames"]}
    return Edits(trim=trim, tasks={number: entry["task"] for number, entry in found.items() if entry["task"]})


def _by_content(entries: Entries, corpus: Corpus) -> dict[int, Mapping[str, Any]]:
    @cache
    def hash_of(number: int) -> str:
        with suppress(DatasetError):  # only a part may have been downloaded
            return content_hash(corpus.episode(number).actions)
        return ""

    by_length = group_by(corpus.lengths, corpus.lengths.__getitem__)
    found: dict[int, Mapping[str, Any]] = {}
    for entry in entries:
        candidates = sorted(by_length.get(entry["length"], ()), key=lambda number: number != entry["episode"])
        same = (number for number in candidates if number not in found and hash_of(number) == entry["actions_hash"])
        if (number := next(same, None)) is not None:
            found[number] = entry
    return found
