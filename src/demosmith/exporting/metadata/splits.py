"""Keep the splits apart. `info.json` gives each as one range, so a split's episodes must follow each other."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from demosmith.errors import counted, some_of
from demosmith.exporting.sources.lerobot import rebuilt_episodes
from demosmith.exporting.sources.source import Source

TRAIN = "train"


def order_by_split(sources: Sequence[Source], notes: list[str]) -> tuple[list[tuple[Source, int]], dict[str, str]]:
    """The export's (source, episode) pairs and its splits' ranges. The order changes only if splits interleave."""
    splits_of = {(source, index): names for source in sources for index, names in _splits(source, notes).items()}
    order = list(splits_of)
    ranges = _ranges([splits_of[episode] for episode in order])
    if ranges is None:
        order.sort(key=lambda episode: _rank(splits_of[episode]))
        notes.append("The episodes are put in the order of their splits. meta/demosmith.json has their old numbers.")
        ranges = _ranges([splits_of[episode] for episode in order])
    if ranges is None:
        ranges = _ranges([splits_of[episode][:1] for episode in order])
        notes.append("The splits overlap in a way that ranges cannot state, so each episode keeps only its smallest.")
    if len({splits_of[episode] for episode in order}) > 1:
        notes.append(_held_out_note(ranges or {}, sum(not names for names in splits_of.values())))
    return order, ranges or {}


def _held_out_note(ranges: Mapping[str, str], unassigned: int) -> str:
    stated = some_of(f"{name} {span}" for name, span in ranges.items())
    rest = f", with {counted(unassigned, 'episode')} in none" if unassigned else ""
    return (
        f"The splits are {stated}{rest}. lerobot loads all episodes, whatever the splits: "
        "choose the training ones with --dataset.episodes."
    )


def _splits(source: Source, notes: list[str]) -> dict[int, tuple[str, ...]]:
    """The splits that each episode is in, smallest first. Its `split` field overrules the ranges of `info.json`."""
    meta = source.corpus.meta
    fields = meta.episodes.items() if "split" in meta.episodes.names else ()
    named = {index: (name,) for index, record in fields if isinstance(name := record.fields.get("split"), str) and name}
    stated = meta.info.get("splits")
    stated = stated if isinstance(stated, dict) else {}
    members = {name: _members(span, int(meta.episodes.indices[-1]) + 1) for name, span in stated.items()}
    if len(stated) <= 1 and not named:
        name = next(iter(stated), TRAIN)
        if _covers_all(source, name, stated.get(name), members.get(name) or (), notes):
            return dict.fromkeys(source.episodes, (name,))
    if unclear := [name for name, indices in members.items() if indices is None]:
        notes.append(f"Splits that name no range or list of episodes are left out: {some_of(unclear)}.")
    known = {name: indices for name, indices in members.items() if indices is not None}
    by_size = sorted(known, key=lambda name: len(known[name]))
    return {
        index: named.get(index) or tuple(name for name in by_size if index in known[name]) for index in source.episodes
    }


def _covers_all(source: Source, name: str, span: Any, members: Collection[int], notes: list[str]) -> bool:
    """Whether a source's only split is meant to hold every episode, even if its range is out of date."""
    meta = source.corpus.meta
    outside = [index for index in source.episodes if index not in members]
    if not outside or not any(index in members for index in meta.episodes):
        return True
    omission = f"The only split in info.json, {name} {span}, omits the source's episodes {some_of(outside)}"
    if len(members) in (meta.info.get("total_episodes"), len(meta.episodes) - rebuilt_episodes(source.corpus)):
        notes.append(f"{omission}. They join it, since it has as many episodes as the metadata knows of.")
        return True
    notes.append(f"{omission}, so they stay out of it. If they were just recorded later, correct that range.")
    return False


def _members(span: Any, end: int) -> Collection[int] | None:
    """The episodes in `0:40`, `40:`, `0:3,7:9` or a list of numbers. None for any other form."""
    if isinstance(span, list):
        return set(span) if all(type(number) is int for number in span) else None
    members: set[int] = set()
    for part in str(span).replace(" ", "").split(","):
        if not (bounds := re.fullmatch(r"(\d{0,18}):(\d{0,18})", part)):
            return None
        members.update(range(int(bounds[1] or 0), min(int(bounds[2] or end), end)))
    return members


def _rank(names: tuple[str, ...]) -> tuple[bool, bool, tuple[str, ...]]:
    """Training comes first, and episodes that are in no split come last."""
    return not names, names[:1] != (TRAIN,), names


def _ranges(splits: Sequence[tuple[str, ...]]) -> dict[str, str] | None:
    """Each split's `start:stop`, from each episode's splits. None if a split's episodes are not consecutive."""
    positions = defaultdict(list)
    for position, names in enumerate(splits):
        for name in names:
            positions[name].append(position)
    if any(numbers[-1] - numbers[0] + 1 != len(numbers) for numbers in positions.values()):
        return None
    return {name: f"{numbers[0]}:{numbers[-1] + 1}" for name, numbers in positions.items()}
