"""Names for the array types in signatures."""

import itertools
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Picture: TypeAlias = NDArray[np.uint8]


def sides_of(size: int | Ints | None) -> Iterable[int | None]:
    """The side of each picture in turn."""
    return size.tolist() if isinstance(size, np.ndarray) else itertools.repeat(size)
