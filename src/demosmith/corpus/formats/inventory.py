"""The episodes of a dataset and the arrays that they store, listed without reading the values."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from demosmith.errors import DatasetError, some_of

TEXT = np.dtype(str)
UNSUPPORTED = np.dtype(object)


class ArraySpec(NamedTuple):
    """`shape` is that of one row. `extra_rows` is the rows less the episode's length, clipped to [−1, 2]."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    extra_rows: int = 0

    @classmethod
    def of(cls, shape: Sequence[int], dtype: np.dtype[Any], length: int) -> "ArraySpec":
        return cls(tuple(shape[1:]), dtype, max(-1, min(shape[0] - length, 2)))

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def numeric(self) -> bool:
        return self.dtype.kind in "fiub"

    @property
    def per_frame(self) -> bool:
        """Whether it has a row a frame. Simulators may add the observation that follows the last action."""
        return self.extra_rows in (0, 1)


Specs: TypeAlias = dict[str, ArraySpec]


class Inventory:
    """`lines` are as in LeRobot's list of episodes, and `fields` are what else the files say of each episode.

    Episodes whose arrays are alike share one entry. Add all episodes before asking anything.
    """

    def __init__(self) -> None:
        self._entries: dict[frozenset[tuple[str, ArraySpec]], Specs] = {}
        self._counts: Counter[frozenset[tuple[str, ArraySpec]]] = Counter()
        self.episodes: dict[int, Specs] = {}
        self.lines: list[dict[str, Any]] = []
        self.fields: dict[int, Mapping[str, Any]] = {}

    def add(self, index: int, length: int, task: str, arrays: Specs, fields: Mapping[str, Any], **line: Any) -> None:
        """List an episode. One that cannot be read has no `arrays`, and is reported when a job reads it."""
        self.lines.append({"episode_index": index, "length": length, "tasks": [task], **line})
        self.fields[index] = fields
        if arrays:
            self.add_arrays(index, arrays)

    def add_arrays(self, index: int, arrays: Specs) -> None:
        key = frozenset(arrays.items())
        self.episodes[index] = self._entries.setdefault(key, arrays)
        self._counts[key] += 1

    @cached_property
    def arrays(self) -> dict[str, ArraySpec]:
        """Each array as most episodes store it, in a type that holds the values of all."""
        return {name: _usual(specs) for name, specs in self._specs.items()}

    def share(self, name: str) -> float:
        """The share of the episodes that have the array."""
        return self._specs[name].total() / len(self.episodes)

    def width(self, index: int, name: str) -> int:
        """The values a frame that an episode stores under this name. 0 if its rows do not match its frames."""
        return self._width(self.episodes.get(index, {}), name)

    def _width(self, arrays: Specs, name: str) -> int:
        spec = arrays.get(name)
        return spec.width if spec and spec.extra_rows in (0, self.arrays[name].extra_rows) else 0

    def widths(self, name: str) -> set[int]:
        return {self._width(arrays, name) for arrays in self._entries.values()}

    def shared(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that every episode has, apart from episodes that have none of them."""
        present = [name for name in names if name in self.arrays]
        entries = [arrays for arrays in self._entries.values() if arrays.keys() & present]
        return [name for name in present if all(name in arrays for arrays in entries)]

    @cached_property
    def _specs(self) -> dict[str, Counter[ArraySpec]]:
        specs: dict[str, Counter[ArraySpec]] = defaultdict(Counter)
        for key, arrays in self._entries.items():
            for name, array in arrays.items():
                specs[name][array] += self._counts[key]
        return dict(specs)


def _usual(specs: Counter[ArraySpec]) -> ArraySpec:
    usual = specs.most_common(1)[0][0]
    if not usual.numeric:
        return usual
    return usual._replace(dtype=np.result_type(*(spec.dtype for spec in specs if spec.numeric)))


def layout_error(problem: str, shapes: Mapping[str, Sequence[int]], remedy: str) -> DatasetError:
    """The error for a file with unexpected arrays, which lists those that it has."""
    described = (f"{name} ({' × '.join(map(str, shape)) or 'one value'})" for name, shape in shapes.items())
    return DatasetError(f"{problem}. It holds {some_of(described, 30) or 'no array'}.\n{remedy}")
