"""Which arrays the episodes of a dataset store, found without reading their values."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from demosmith.errors import some_of

TEXT = np.dtype(str)
UNSUPPORTED = np.dtype(object)


class Array(NamedTuple):
    """`shape` is that of one row. `spare` counts the rows beyond the episode's length: −1 is any fewer, 2 any more."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    spare: int = 0

    @classmethod
    def of(cls, shape: Sequence[int], dtype: np.dtype[Any], length: int) -> "Array":
        return cls(tuple(shape[1:]), dtype, max(-1, min(shape[0] - length, 2)))

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def numeric(self) -> bool:
        return self.dtype.kind in "fiub"

    @property
    def per_frame(self) -> bool:
        """Simulators may also store the observation that follows the last action."""
        return self.spare in (0, 1)


class Inventory:
    """Episodes that store alike arrays share one entry. Add all of them before asking anything."""

    def __init__(self) -> None:
        self._entries: dict[frozenset[tuple[str, Array]], Mapping[str, Array]] = {}
        self._counts: Counter[frozenset[tuple[str, Array]]] = Counter()
        self.episodes: dict[int, Mapping[str, Array]] = {}

    def add(self, index: int, arrays: Mapping[str, Array]) -> None:
        key = frozenset(arrays.items())
        self.episodes[index] = self._entries.setdefault(key, arrays)
        self._counts[key] += 1

    @cached_property
    def arrays(self) -> dict[str, Array]:
        """Each array as most episodes store it, in a type that holds the values of all."""
        return {name: _usual(forms) for name, forms in self._forms.items()}

    def share(self, name: str) -> float:
        """Of the episodes, those that have the array."""
        return self._forms[name].total() / len(self.episodes)

    def frame_width(self, name: str, arrays: Mapping[str, Array]) -> int:
        """How many values a frame an episode's `arrays` have under this name. 0 if they are not in step with it."""
        own = arrays.get(name)
        return own.width if own and own.spare in (0, self.arrays[name].spare) else 0

    def widths(self, name: str) -> set[int]:
        return {self.frame_width(name, arrays) for arrays in self._entries.values()}

    def shared(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that every episode has, apart from episodes that have none of them."""
        present = [name for name in names if name in self.arrays]
        entries = [arrays for arrays in self._entries.values() if arrays.keys() & present]
        return [name for name in present if all(name in arrays for arrays in entries)]

    @cached_property
    def _forms(self) -> dict[str, Counter[Array]]:
        forms: dict[str, Counter[Array]] = defaultdict(Counter)
        for key, arrays in self._entries.items():
            for name, array in arrays.items():
                forms[name][array] += self._counts[key]
        return dict(forms)


def _usual(forms: Counter[Array]) -> Array:
    usual = forms.most_common(1)[0][0]
    if not usual.numeric:
        return usual
    return usual._replace(dtype=np.result_type(*(form.dtype for form in forms if form.numeric)))


def found_arrays(shapes: Mapping[str, Sequence[int]]) -> str:
    """A sentence for a refusal."""
    described = (f"{name} ({' × '.join(map(str, shape)) or 'one value'})" for name, shape in shapes.items())
    return f"It holds {some_of(described, 30) or 'no array'}."
