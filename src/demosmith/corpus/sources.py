"""Open any mix of datasets, or all that a folder holds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from demosmith.corpus.base import Corpus, choose_cameras
from demosmith.corpus.combined import CombinedCorpus, difference
from demosmith.corpus.mixture import Mixture
from demosmith.corpus.opening import FORMATS, check_rate, joined, open_corpus, recognise
from demosmith.corpus.places import Places, as_list, locate
from demosmith.corpus.reading import is_hidden
from demosmith.corpus.vectors import Columns
from demosmith.errors import DatasetError, DemosmithError, UsageError

# lerobot keeps datasets in OWNER/NAME.
DEPTH = 3
MAX_ENTRIES = 10_000


@dataclass(frozen=True)
class Sources:
    """`corpus` is a `Mixture` if its parts cannot form one. `skipped` says why something in a folder was not opened."""

    corpus: Corpus
    skipped: Mapping[str, str]

    @property
    def notes(self) -> list[str]:
        return skipped_notes(self.skipped)


def open_sources(
    dataset: Places, columns: Columns | None, fps: float | None, lenient: bool = False, checks_rate: bool = True
) -> Sources:
    """`fps` is for those that store none. A dataset that was named must open, and one that was found need not."""
    parts: list[Corpus] = []
    skipped = {}
    for given in map(locate, as_list(dataset)):
        found = list(_datasets_in(given, DEPTH)) if given.is_dir() and not _is_dataset(given) else []
        if not any(is_dataset for _, is_dataset in found):
            parts.append(open_corpus(given, columns, fps, lenient))
            continue
        for path, is_dataset in found:
            name = path.relative_to(given).as_posix()
            try:
                if is_dataset:
                    parts.append(open_corpus(path, columns, fps, lenient))
                else:
                    skipped[name] = "it holds no dataset in a known format."
            except DemosmithError as error:
                skipped[name] = " ".join(str(error).replace(f"{given}/", "").split())
    if not parts:
        name, cause = next(iter(skipped.items()))
        raise DatasetError(f"none of the datasets there can be opened. {name}: {cause}\nGive one, to see more.")
    if checks_rate and not any(part.fps == fps for part in parts):
        check_rate(parts[0], fps)
    is_mixed = any(difference(parts[0], part) for part in parts[1:])
    return Sources(joined(parts, Mixture if is_mixed else CombinedCorpus), skipped)


def skipped_notes(skipped: Mapping[str, str]) -> list[str]:
    return [f"Skipped {name}: {cause}" for name, cause in skipped.items()]


def comparable_groups(corpus: Corpus) -> list[Corpus]:
    """Of a mixture, the sources that can form one corpus and share a task are one group, and any other its own."""
    if not isinstance(corpus, Mixture):
        return [corpus]
    groups: list[list[Corpus]] = []
    for part in corpus.parts:
        tasks = set(part.meta.episode_tasks.names)
        alike = (g for g in groups if not difference(g[0], part) and tasks.intersection(g[0].meta.episode_tasks.names))
        if group := next(alike, None):
            group.append(part)
        else:
            groups.append([part])
    return list(map(joined, groups))


def cameras_named(corpus: Corpus, names: Sequence[str] | None) -> frozenset[str] | None:
    """The full names, in whichever sources have them."""
    if names is None:
        return None
    found: set[str] = set()
    for name in names:
        errors = []
        for part in corpus.parts:
            try:
                found.update(camera.name for camera in choose_cameras(part, [name]))
            except UsageError as error:
                errors.append(error)
        if len(errors) == len(corpus.parts):
            raise errors[0]
    return frozenset(found)


def _is_dataset(path: Path) -> bool:
    """A folder stands for the one file or store that it wraps, unless a dataset lies beside that."""
    if any(format.recognises(path) for format in FORMATS):
        return True
    if not (wrapped := recognise(path)):
        return False
    return not any(child != wrapped[1] and recognise(child) for child in _children(path))


def _datasets_in(folder: Path, depth: int) -> Iterator[tuple[Path, bool]]:
    """Each dataset, and each folder that holds none."""
    for child in _children(folder):
        if _is_dataset(child):
            yield child, True
        elif child.is_dir():
            inner = [found for found in _datasets_in(child, depth - 1) if found[1]] if depth > 1 else []
            yield from inner or [(child, False)]


def _children(folder: Path) -> list[Path]:
    return (
        sorted(path for path in folder.iterdir() if not is_hidden(path.name))[:MAX_ENTRIES] if folder.is_dir() else []
    )
