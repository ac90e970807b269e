"""Between Arrow's columns and NumPy's arrays."""

import hashlib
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
        ragged = not pa.types.is_fixed_size_list(values.type) and len(values.value_lengths().unique()) > 1
        if values.null_count or ragged:
            raise MalformedError("its rows differ in width")
        values = values.flatten()
    return values.to_numpy(zero_copy_only=False).reshape(len(column), -1)


def column_like(values: NDArray[Any], model: pa.ChunkedArray) -> pa.Array:
    """(rows, width) values in the type and nesting of another column. Whole numbers are rounded."""
    inner = model.chunk(0)
    widths = []
    inner = inner.storage if isinstance(inner, pa.ExtensionArray) else inner
    while hasattr(inner.type, "value_type"):
        widths.append(len(inner[0]))
        inner = inner[0].values
    rounds = values.dtype.kind == "f" and not pa.types.is_floating(inner.type)
    column = pa.array(np.ravel(np.rint(values) if rounds else values)).cast(inner.type)
    for width in reversed(widths):
        column = pa.FixedSizeListArray.from_arrays(column, width)
    return column


def vector_column(values: NDArray[Any]) -> pa.Array:
    """(N, D) values as LeRobot stores them: lists of one length, or plain numbers if D is 1."""
    flat = pa.array(np.ravel(values))
    return flat if values.shape[1] == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])


def content_hash(values: NDArray[Any]) -> str:
    """A hash of the values as float32, so that it survives a change of format or of precision."""
    return hashlib.blake2b(np.ascontiguousarray(values, dtype="<f4").tobytes(), digest_size=12).hexdigest()
