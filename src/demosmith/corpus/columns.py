"""Between Arrow's columns and NumPy's arrays."""

import hashlib
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demosmith.errors import MalformedError


def column_values(column: pa.ChunkedArray) -> NDArray[Any]:
    """A column of numbers, or of nested lists of them, as (rows, width). Nulls become NaN."""
    values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    while hasattr(values.type, "value_type"):
        values = _flattened(values)
    return values.to_numpy(zero_copy_only=False).reshape(len(column), -1)


def _flattened(lists: pa.Array) -> pa.Array:
    """Arrow's own `flatten` takes several times as long for one episode."""
    if pa.types.is_fixed_size_list(lists.type):
        first, width = lists.offset * lists.type.list_size, lists.type.list_size
        ragged = False
    else:
        offsets = lists.offsets.to_numpy()
        widths = offsets[1:] - offsets[:-1]
        first, width = offsets[0], int(widths.max(initial=0))
        ragged = bool((widths != width).any())
    if lists.null_count or ragged:
        raise MalformedError("its rows differ in width")
    return lists.values.slice(first, len(lists) * width)


def has_column(rows: pa.Table, name: str) -> bool:
    return bool(rows.schema.get_field_index(name) >= 0)


def column_like(values: NDArray[Any], model: pa.ChunkedArray) -> pa.Array:
    """(rows, width) values in the type and nesting of another column. Whole numbers are rounded."""
    inner = model.chunk(0)
    widths = []
    inner = inner.storage if isinstance(inner, pa.ExtensionArray) else inner
    while hasattr(inner.type, "value_type"):
        widths.append(len(inner[0]))
        inner = inner[0].values
    rounds = values.dtype.kind == "f" and not pa.types.is_floating(inner.type)
    return nested(pa.array(np.ravel(np.rint(values) if rounds else values)).cast(inner.type), widths)


def vector_column(values: NDArray[Any]) -> pa.Array:
    """(N, D) values as LeRobot stores them: lists of one length, or plain numbers if D is 1."""
    return nested(pa.array(np.ravel(values)), [] if values.shape[1] == 1 else values.shape[1:])


def nested(flat: pa.Array, shape: Sequence[int]) -> pa.Array:
    """Group flat values into rows of this shape, as fixed-size lists."""
    return reduce(pa.FixedSizeListArray.from_arrays, reversed(shape), flat)


def content_hash(values: NDArray[Any]) -> str:
    """A hash of the values as float32, so that it survives a change of format or of precision."""
    return hashlib.blake2b(np.ascontiguousarray(values, dtype="<f4").tobytes(), digest_size=12).hexdigest()
