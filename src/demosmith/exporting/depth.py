"""Store depth that a source keeps as arrays.

It becomes pictures in the table, which keep every value. lerobot's depth video would round it to 12 bits.
"""

import io
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image

from demosmith.corpus.base import Corpus
from demosmith.corpus.lerobot.metadata import Metadata

_PICTURE = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def depth_arrays(corpus: Corpus) -> list[str]:
    """The cameras that `corpus.depth_maps` serves."""
    if isinstance(corpus.meta, Metadata):
        return []
    return [key for key, feature in corpus.meta.features.items() if details_of(feature).get("is_depth_map")]


def details_of(feature: Mapping[str, Any]) -> Mapping[str, Any]:
    return feature.get("info") or feature.get("video_info") or {}


def depth_column(maps: Iterable[NDArray[Any]], as_floats: bool) -> pa.ChunkedArray:
    """16-bit whole numbers become PNG, and other values TIFF in float32."""
    pictures = pa.array([{"bytes": _encoded(values, as_floats), "path": None} for values in maps], _PICTURE)
    return pictures if isinstance(pictures, pa.ChunkedArray) else pa.chunked_array([pictures])


def _encoded(values: NDArray[Any], as_floats: bool) -> bytes:
    stored = io.BytesIO()
    if values.dtype == np.uint16 and not as_floats:
        Image.fromarray(np.ascontiguousarray(values)).save(stored, "png", compress_level=3)
    else:
        Image.fromarray(np.ascontiguousarray(values, np.float32)).save(stored, "tiff", compression="tiff_adobe_deflate")
    return stored.getvalue()
