"""Send many small records between processes. Pickling an array costs as much as copying ten thousand values."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.running.progress import Item


class Packed(list[Item]):
    """A list that pickles field by field, with each field's arrays joined into one. It unpickles as a plain list."""

    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        return _unpacked, (_pack(self),)


def _pack(items: Sequence[Any]) -> Callable[[], Iterable[Any]]:
    """A picklable function that gives the items back."""
    if len(set(map(type, items))) == 1:
        first = items[0]
        if is_dataclass(first) and fields(first):
            columns = [_pack([getattr(item, field.name) for item in items]) for field in fields(first)]
            return partial(_records, type(first), columns)
        if isinstance(first, np.ndarray) and {(item.dtype, item.ndim) for item in items} == {(first.dtype, 1)}:
            return partial(_parts, np.concatenate(items), list(map(len, items)))
    return partial(iter, list(items))


def _unpacked(packed: Callable[[], Iterable[Any]]) -> list[Any]:
    return list(packed())


def _records(kind: type, columns: Sequence[Callable[[], Iterable[Any]]]) -> Iterable[Any]:
    return map(kind, *(column() for column in columns))


def _parts(joined: NDArray[Any], lengths: Sequence[int]) -> Iterable[NDArray[Any]]:
    return (joined[start:stop] for start, stop in itertools.pairwise(itertools.accumulate(lengths, initial=0)))
