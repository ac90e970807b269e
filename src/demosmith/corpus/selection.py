"""Which episodes a job works on, and the files that list them."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from pydantic import BaseModel, StrictInt, ValidationError

from demosmith.corpus.base import Corpus
from demosmith.corpus.combined import combined_edits, part_starts, renumber
from demosmith.corpus.episode_lists import parse_episodes
from demosmith.corpus.identity import Identity, numbers_and_lengths
from demosmith.errors import DatasetError, UsageError, some_of
from demosmith.files.schemas import check_version
from demosmith.files.text import read_text

SUBSET_FORMAT_VERSION = 3
# A subset's file may name a table and several videos for each episode.
SPARE_BYTES = 5_000_000
BYTES_PER_EPISODE = 1000
MAX_NAMED = 8


@runtime_checkable
class ListsEpisodes(Protocol):
    """A result that stands for the file which it would write: a subset, or an audit's exclusions."""

    def episode_file(self) -> str: ...


Listing: TypeAlias = str | Path | ListsEpisodes
# Episode numbers, a file or a result that lists some, or any mix of these.
Selection: TypeAlias = Listing | Iterable["int | Selection"]


class SourceEpisodes(BaseModel):
    """The part of a file that is of one of several datasets, in that one's own numbers."""

    episodes: list[StrictInt]
    dataset: Identity


class _EpisodeFile(BaseModel):
    """The schema of subset and exclusion files. Version 1 lacks `dataset`, and 2 `sources`.

    A user's file has only `episodes`.
    """

    episodes: list[StrictInt]
    excluded: bool = False
    frames: int | None = None
    dataset: Identity | None = None
    sources: list[SourceEpisodes] = []


def select_episodes(
    corpora: Corpus | Sequence[Corpus],
    subset: Listing | None = None,
    episodes: Selection | None = None,
    exclude: Selection = (),
    cameras: Sequence[str] | None = None,
) -> list[int]:
    """The episodes that are in the `subset` file and among `episodes`, where these are given, less `exclude`.

    The episodes of several corpora are numbered from 0, one corpus after another. Lost ones, and those that edits
    exclude, are never chosen. If the job needs only some `cameras`, a loss in the others does not count.
    """
    parts = [part for corpus in ([corpora] if isinstance(corpora, Corpus) else corpora) for part in corpus.parts]
    lost = renumber(parts, [part.lost if cameras is None else part.lost_with(cameras) for part in parts])
    chosen = set(numbers_and_lengths(parts)[0].tolist()) | lost.keys()
    known = frozenset(chosen)
    for given in (subset or None, episodes):
        if given is not None:
            chosen &= known_numbers(_numbers(given, parts, to_keep=True), known)
    chosen -= known_numbers(_numbers(exclude, parts, to_keep=False), known) | combined_edits(parts).exclude
    if not chosen:
        raise UsageError("no episode is left.\nExclude fewer, or choose more.")
    if chosen <= lost.keys():
        raise DatasetError(
            f"every chosen episode is lost. Episode {min(chosen)}: {lost[min(chosen)]}\n"
            "Restore the files if you have a backup, or choose other episodes or --cameras."
        )
    return sorted(chosen - lost.keys())


def by_source(parts: Sequence[Corpus], episodes: Sequence[int]) -> list[list[int]]:
    """The episodes of several datasets, which are numbered from 0, under the numbers that they have in each."""
    if len(parts) == 1:
        return [list(episodes)]
    rows = np.sort(np.array(episodes, np.int64))
    starts = part_starts(parts)
    shares = np.split(rows, rows.searchsorted(starts[1:-1]))
    return [p.meta.episodes.indices[own - start].tolist() for p, own, start in zip(parts, shares, starts, strict=False)]


def stored_sources(parts: Sequence[Corpus], episodes: Sequence[int], reads_rows: bool = True) -> list[dict[str, Any]]:
    """What lets a file that was made for several datasets be used with any of them."""
    return [
        SourceEpisodes(episodes=own, dataset=Identity.of([part], reads_rows)).model_dump(mode="json")
        for part, own in zip(parts, by_source(parts, episodes), strict=True)
    ]


def exclusion_json(episodes: Sequence[int], dataset: Identity, sources: Sequence[dict[str, Any]]) -> str:
    content = {"format_version": SUBSET_FORMAT_VERSION, "excluded": True, "episodes": list(episodes)}
    return json.dumps(content | {"dataset": dataset.model_dump(mode="json"), "sources": sources}) + "\n"


def known_numbers(numbers: Iterable[int], known: frozenset[int]) -> set[int]:
    """Collect the numbers, and refuse unknown ones. Stop at the first few, so that a vast range is never expanded."""
    valid: set[int] = set()
    unknown: list[int] = []
    for number in numbers:
        if number in known:
            valid.add(number)
            continue
        unknown.append(number)
        if len(unknown) == MAX_NAMED:
            break
    if unknown:
        raise UsageError(
            f"the dataset has no episode {some_of(unknown)}{', and so on' if len(unknown) == MAX_NAMED else ''}.\n"
            f"Its {len(known)} episodes are numbered from {min(known)} to {max(known)}."
        )
    return valid


def _numbers(given: "int | Selection", parts: Sequence[Corpus], to_keep: bool) -> Iterator[int]:
    if isinstance(given, Integral) and not isinstance(given, bool):
        yield int(given)
    elif isinstance(given, str | Path):
        path = Path(given).expanduser()
        text = read_text(path, SPARE_BYTES + BYTES_PER_EPISODE * sum(len(part.meta.episodes) for part in parts))
        yield from _listed(text, path, parts, to_keep)
    elif isinstance(given, ListsEpisodes):
        yield from _listed(given.episode_file(), Path(f"the {type(given).__name__}"), parts, to_keep)
    elif isinstance(given, range):
        yield from given
    elif isinstance(given, Iterable):
        for item in given:
            yield from _numbers(item, parts, to_keep)
    else:
        raise UsageError(f"{given!r} is not an episode number.\nGive whole numbers, or the path of a file of them.")


def _listed(text: str, path: Path, parts: Sequence[Corpus], to_keep: bool) -> Iterable[int]:
    """Read a JSON object with a list of `episodes`, or plain numbers and ranges. Messages name the `path`."""
    try:
        if not text.lstrip().startswith("{"):
            return itertools.chain.from_iterable(parse_episodes(text))
        stored = _parse_json(text)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    if stored.excluded and to_keep:
        raise UsageError(f"{path} lists episodes to leave out.\nGive it with --exclude.")
    if (found := _in_sources(stored.sources, parts)) is not None:
        return found
    _check_same_dataset(path, stored, parts)
    return stored.episodes


def _in_sources(sources: Sequence[SourceEpisodes], parts: Sequence[Corpus]) -> list[int] | None:
    """The listed episodes, if each of the `parts` is one of the file's `sources`. Copies are told apart by name."""
    found: list[dict[int, str]] = []
    free = list(sources)
    for part in parts:
        free.sort(key=lambda source: source.dataset.name != part.root.name)
        if not (match := next((source for source in free if not source.dataset.difference([part])), None)):
            return None
        free.remove(match)
        found.append(dict.fromkeys(match.episodes, ""))
    return list(renumber(parts, found))


def _check_same_dataset(path: Path, stored: _EpisodeFile, parts: Sequence[Corpus]) -> None:
    numbers, lengths = numbers_and_lengths(parts)
    difference = stored.dataset.difference(parts) if stored.dataset else ""
    if not stored.dataset and stored.frames is not None:
        frames = lengths[np.isin(numbers, stored.episodes)].sum()
        if frames != stored.frames:
            difference = f"its episodes had {stored.frames} frames there, and have {frames} here"
    if difference:
        name = f" ({stored.dataset.name})" if stored.dataset else ""
        command = "audit --exclusions" if stored.excluded else "sample"
        raise UsageError(
            f"{path} is of another dataset{name}: {difference}.\n"
            f"An export numbers its episodes anew. Make a file for this one with `demosmith {command}`."
        )
    if stored.dataset and stored.dataset.episodes < len(numbers):
        covered = f"the first {stored.dataset.episodes:,} of these {len(numbers):,} episodes"
        parts[0].notes.add(f"{path.name} was made for {covered}.")


def _parse_json(text: str) -> _EpisodeFile:
    try:
        content = json.loads(text)
        if isinstance(version := content.get("format_version"), int):
            check_version("it", version, SUBSET_FORMAT_VERSION)
        return _EpisodeFile.model_validate(content)
    except ValidationError as error:
        field = error.errors()[0]["loc"][0]
        problem = 'it has no list of whole numbers under "episodes"' if field == "episodes" else f"its {field} is wrong"
        raise UsageError(f'{problem}.\nWrite it like {{"episodes": [0, 3]}}.') from error
    except (ValueError, RecursionError) as error:
        remedy = 'Write it like {"episodes": [0, 3]}, or 0,3,10-12.'
        raise UsageError(f"it is not valid JSON ({error}).\n{remedy}") from error
