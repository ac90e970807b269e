"""How large a subset is to be, and how much of an order fits."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.corpus import Corpus
from demosmith.corpus.files import episode_files, file_name, listing
from demosmith.errors import DatasetError, UsageError

_PREFIXES = "kmgtp"


@dataclass(frozen=True)
class Size:
    """The size of a subset, in one of five units."""

    fraction: float | None = None
    count: int | None = None
    hours: float | None = None
    bytes: int | None = None
    per_task: int | None = None

    def __post_init__(self) -> None:
        if len(self.given) > 1:
            raise UsageError(f"the size is given twice, by --{' and --'.join(self.given)}.\nGive one of them.")
        for name, value in self.given.items():
            if not 0 < value < math.inf or (name == "fraction" and value > 1):
                remedy = "Give a share of the episodes, such as 0.1." if name == "fraction" else "Give more than 0."
                raise UsageError(f"--{name} is {value:g}.\n{remedy}")

    @property
    def given(self) -> dict[str, float]:
        values = {field.name.replace("_", "-"): getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}


def parse_bytes(text: str) -> int:
    """`500GB`, `1.5 TiB` or `200m`."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?(?:e\d{1,2})?) ?(?:([kmgtp])(i?))?b?", text.strip().lower())
    if not match or not math.isfinite(float(match[1])):
        raise UsageError(f"--bytes is {text[:40]!r}.\nWrite it like 500GB or 1.5TB.")
    power = _PREFIXES.index(match[2]) + 1 if match[2] else 0
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


class Storage:
    """The files that episodes need, in any number of datasets. Those of several are named under their `sources`."""

    def __init__(self, datasets: Sequence["DatasetStorage"], sources: Sequence[str]) -> None:
        self._datasets = datasets
        self._folders = [f"{source}/" * (len(sources) > 1) for source in sources]
        self._starts = np.cumsum([0, *(dataset.episodes for dataset in datasets)])

    def names(self, rows: Ints) -> list[str]:
        """A dataset that is one file or store has its own name."""
        return [
            folder.rstrip("/") if folder and name == dataset.whole else folder + name
            for folder, (dataset, own) in zip(self._folders, self._by_dataset(rows), strict=True)
            for name in (dataset.names(own) if len(own) else ())
        ]

    def has(self, rows: Ints) -> bool:
        """Whether all their files are there, so that their size is known."""
        return all(dataset.has(own) for dataset, own in self._by_dataset(rows) if len(own))

    def bytes_of(self, rows: Ints) -> int:
        return sum(dataset.bytes_of(own) for dataset, own in self._by_dataset(rows) if len(own))

    @cached_property
    def costs(self) -> Floats:
        """The bytes that each episode's files would take if it were the only one."""
        return np.concatenate([sum(sizes[codes] for codes, sizes in dataset.sized) for dataset in self._datasets])

    def affordable(self, order: Ints, budget: int) -> tuple[Ints, int]:
        """The episodes that lie wholly in the files of the longest prefix within `budget`, and its length."""
        spent = np.zeros(len(order))
        complete_at = np.zeros(len(order), np.int64)
        for dataset, start in zip(self._datasets, self._starts, strict=False):
            places = np.flatnonzero((order >= start) & (order < start + dataset.episodes))
            spent[places[:1]] += dataset.shared_bytes
            for codes, sizes in dataset.sized:
                files, first, inverse = np.unique(codes[order[places] - start], return_index=True, return_inverse=True)
                spent[places[first]] += sizes[files]
                complete_at[places] = np.maximum(complete_at[places], places[first][inverse])
        count = int(np.searchsorted(np.cumsum(spent), budget, side="right"))
        return order[complete_at < count], count

    def _by_dataset(self, rows: Ints) -> Iterator[tuple["DatasetStorage", Ints]]:
        for dataset, start in zip(self._datasets, self._starts, strict=False):
            yield dataset, rows[(rows >= start) & (rows < start + dataset.episodes)] - start


class DatasetStorage:
    """The files that episodes need: their rows, the videos of some cameras, and the metadata of all."""

    def __init__(self, corpus: Corpus, cameras: Sequence[str]) -> None:
        self._corpus = corpus
        self.episodes = len(corpus.meta.episodes)
        self.whole = corpus.root.name
        self._kinds = episode_files(corpus, cameras)
        self._present = listing(corpus.root)
        self._shared = [name for name in sorted(self._present) if name.startswith(corpus.metadata_files)]

    def names(self, rows: Ints) -> list[str]:
        paths = (files.path(code) for files in self._kinds for code in np.unique(files.codes[rows]).tolist())
        return list(dict.fromkeys([*self._shared, *(file_name(self._corpus, path) for path in paths if path)]))

    def has(self, rows: Ints) -> bool:
        return all(name in self._present or name == self.whole for name in self.names(rows))

    def bytes_of(self, rows: Ints) -> int:
        return sum(self._size(name) for name in self.names(rows))

    @property
    def shared_bytes(self) -> int:
        return sum(map(self._size, self._shared))

    @cached_property
    def sized(self) -> list[tuple[Ints, Floats]]:
        return [
            (files.codes, np.array([self._size(self._name(files.path(code))) for code in range(files.count)], float))
            for files in self._kinds
        ]

    def _name(self, path: Path | None) -> str:
        return file_name(self._corpus, path) if path else ""

    def _size(self, name: str) -> int:
        if name == self.whole and name not in self._present:  # all episodes share one store
            return sum(size for size, _ in self._present.values())
        if name and name not in self._present:
            raise DatasetError(
                f"{self._corpus.root / name} is not there, so its size is unknown.\n"
                "Give the dataset's Hub id or URL in place of a part of it, or choose other --cameras."
            )
        return self._present[name][0] if name else 0
