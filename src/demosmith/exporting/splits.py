"""Keep the splits apart. `info.json` gives each as one range, so a split's episodes must follow each other."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from demosmith.corpus.catalog import Catalog
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.errors import counted, some_of
from demosmith.exporting.sources import Source

TRAIN = "train"


@dataclass(frozen=True)
class Arrangement:
    """`runs` are the export's episodes in order: the place of a source, and some of its episodes."""

    runs: Sequence[tuple[int, Sequence[int]]]
    splits: Mapping[str, str]

    @property
    def episodes(self) -> list[tuple[int, int]]:
        return [(at, index) for at, indices in self.runs for index in indices]


def arrange(sources: Sequence[Source], notes: list[str]) -> Arrangement:
    """The sources' own order, unless splits interleave in it."""
    splits_of = {
        (at, index): names
        for at, source in enumerate(sources)
        for index, names in _splits(source.corpus.meta, source.episodes, notes).items()
    }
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
    runs = [(at, [index for _, index in run]) for at, run in itertools.groupby(order, lambda episode: episode[0])]
    return Arrangement(runs, ranges or {})


def _held_out_note(ranges: Mapping[str, str], unassigned: int) -> str:
    stated = some_of(f"{name} {span}" for name, span in ranges.items())
    rest = f", with {counted(unassigned, 'episode')} in none" if unassigned else ""
    return (
        f"The splits are {stated}{rest}. lerobot loads all episodes, whatever the splits: "
        "choose the training ones with --dataset.episodes."
    )


def _splits(meta: Catalog, episodes: Sequence[int], notes: list[str]) -> dict[int, tuple[str, ...]]:
    """The splits that each episode is in, the smallest first. Its own field outranks the ranges of `info.json`."""
    fields = meta.episodes.items() if "split" in meta.episodes.names else ()
    named = {index: (name,) for index, record in fields if isinstance(name := record.fields.get("split"), str) and name}
    stated = meta.info.get("splits")
    stated = stated if isinstance(stated, dict) else {}
    members = {name: _members(span, int(meta.episodes.indices[-1]) + 1) for name, span in stated.items()}
    if len(stated) <= 1 and not named:
        only = next(iter(stated), TRAIN)
        own = members.get(only) or ()
        outside = [index for index in episodes if index not in own]
        if not outside or not any(index in own for index in meta.episodes):
            return dict.fromkeys(episodes, (only,))
        given = f"The only split in info.json, {only} {stated[only]}, omits the source's episodes {some_of(outside)}"
        rebuilt = len(meta.repairs.rebuilt) if isinstance(meta, Metadata) else 0
        if len(own) in (meta.info.get("total_episodes"), len(meta.episodes) - rebuilt):
            notes.append(f"{given}. They join it, since it has as many episodes as the metadata knows of.")
            return dict.fromkeys(episodes, (only,))
        notes.append(f"{given}, so they stay out of it. If they were just recorded later, correct that range.")
    if unclear := [name for name, own in members.items() if own is None]:
        notes.append(f"Splits that name no range or list of episodes are left out: {some_of(unclear)}.")
    known = sorted(((name, own) for name, own in members.items() if own is not None), key=lambda pair: len(pair[1]))
    return {index: named.get(index) or tuple(name for name, own in known if index in own) for index in episodes}


def _members(span: Any, end: int) -> Collection[int] | None:
    """Of `0:40`, `40:`, `0:3,7:9` or a list of numbers."""
    if isinstance(span, list):
        return set(span) if all(type(number) is int for number in span) else None
    members: set[int] = set()
    for part in str(span).replace(" ", "").split(","):
        if not (found := re.fullmatch(r"(\d{0,18}):(\d{0,18})", part)):
            return None
        members.update(range(int(found[1] or 0), min(int(found[2] or end), end)))
    return members


def _rank(names: tuple[str, ...]) -> tuple[bool, bool, tuple[str, ...]]:
    """Training comes first, and episodes that are in no split come last."""
    return not names, names[:1] != (TRAIN,), names


def _ranges(splits: Sequence[tuple[str, ...]]) -> dict[str, str] | None:
    """None if the episodes of a split do not follow each other."""
    places = defaultdict(list)
    for place, names in enumerate(splits):
        for name in names:
            places[name].append(place)
    if any(own[-1] - own[0] + 1 != len(own) for own in places.values()):
        return None
    return {name: f"{own[0]}:{own[-1] + 1}" for name, own in places.items()}
