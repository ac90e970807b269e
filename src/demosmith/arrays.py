"""Names for the array types in signatures, and a few small helpers."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Picture: TypeAlias = NDArray[np.uint8]
Item = TypeVar("Item")
Key = TypeVar("Key")


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def evenly(count: int, most: int) -> Ints:
    """At most `most` of `count` places, evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def distinct(values: NDArray[Any]) -> list[Any]:
    """In the order in which they turn up. Most often there is one."""
    return list(dict.fromkeys((values if np.count_nonzero(values != values[:1]) else values[:1]).tolist()))


def columns_of(values: Floats, columns: Sequence[int] | Ints) -> Floats:
    """`values[:, columns]`, in half the time."""
    return values.T.take(columns, axis=0).T


def dots(first: Floats, second: Floats) -> Floats:
    """Along the last axis."""
    return np.einsum("...k,...k->...", first, second)


def norms(vectors: Floats) -> Floats:
    """Along the last axis."""
    return np.sqrt(dots(vectors, vectors))


def correlations(first: Floats, second: Floats) -> Floats:
    """Along the first axis. It is 0 where either is constant."""
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    return dots(first.T, second.T).T / (norms(first.T) * norms(second.T) + 1e-30).T


def middle_of(a: Floats, b: Floats, c: Floats) -> Floats:
    """The median of three, which a spike of one frame does not move."""
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def sides_of(size: int | Ints | None) -> Iterable[int | None]:
    """The side of each picture in turn."""
    return size.tolist() if isinstance(size, np.ndarray) else itertools.repeat(size)
