"""The features that TensorFlow Datasets declares in features.json, and how it stores their values in a record."""

import math
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.corpus.formats.fields import plain_text
from demosmith.corpus.formats.inventory import TEXT, UNSUPPORTED, ArraySpec
from demosmith.corpus.formats.pictures import decode_image
from demosmith.errors import MalformedError

_MISMATCH = "a record does not hold what features.json declares"
_PACKED = ("bytes", "zlib")
_NUMBERS = ("bool", "float16", "float32", "float64", *(f"{sign}int{8 << n}" for sign in ("", "u") for n in range(4)))


@dataclass(frozen=True)
class RldsFeature:
    """`kind` is `tensor`, `image`, `text` or `other`. `shape` is that of one step."""

    kind: str
    shape: tuple[int, ...] = ()
    dtype: str = ""
    encoding: str = "none"

    @property
    def items_per_step(self) -> int:
        return 1 if self.kind == "image" or self.encoding in _PACKED else math.prod(self.shape)

    def spec(self, name: str, stored: Any, length: int) -> ArraySpec:
        if self.kind == "other":
            return ArraySpec((), UNSUPPORTED)
        shape = (len(stored) // self.items_per_step, *self.shape)
        if self.kind == "text":
            return ArraySpec.of(shape, UNSUPPORTED if plain_text(name, stored[0]) is None else TEXT, length)
        return ArraySpec.of(shape, np.dtype(self.dtype), length)

    def values(self, stored: Any) -> NDArray[Any]:
        """A record's stored items as an array of shape (steps, *shape)."""
        if self.kind == "image":
            return np.array([self._picture(step) for step in stored])
        if self.encoding in _PACKED and self.kind == "tensor":
            stored = np.frombuffer(b"".join(map(self._unpacked, stored)), self.dtype)
        if len(stored) % math.prod(self.shape) or isinstance(stored[0], bytes) != (self.kind == "text"):
            raise MalformedError(_MISMATCH)
        values = np.array(list(stored), object) if self.kind == "text" else np.array(stored).astype(self.dtype)
        return values.reshape(-1, *self.shape)

    def step(self, stored: Any, step: int) -> NDArray[Any]:
        return np.asarray(self.values(stored[step * self.items_per_step : (step + 1) * self.items_per_step])[0])

    def _picture(self, encoded: bytes) -> NDArray[Any]:
        """A float32 picture is a PNG whose four channels are the bytes of each value."""
        picture = decode_image(encoded)
        return picture.view("<f4") if self.dtype == "float32" else picture.astype(self.dtype)

    def _unpacked(self, step: bytes) -> bytes:
        size = math.prod(self.shape) * np.dtype(self.dtype).itemsize
        try:
            unpacked = zlib.decompressobj().decompress(step, size) if self.encoding == "zlib" else step
        except zlib.error as error:
            raise MalformedError(error) from error
        if len(unpacked) != size:
            raise MalformedError(_MISMATCH)
        return unpacked


def leaves_of(node: Mapping[str, Any], key: str = "") -> Iterator[tuple[str, RldsFeature]]:
    """The features in a node of features.json, by their paths."""
    if "featuresDict" in node:
        for name, child in node["featuresDict"].get("features", {}).items():
            yield from leaves_of(child, f"{key}/{name}" if key else name)
    elif "sequence" in node:
        yield from leaves_of(node["sequence"].get("feature", {}), key)
    elif "classLabel" in node:
        yield key, RldsFeature("tensor", (), "int64")
    else:
        yield key, _leaf(node)


def _leaf(node: Mapping[str, Any]) -> RldsFeature:
    kind = next((kind for kind in ("tensor", "image", "text") if kind in node), None)
    if kind is None:
        return RldsFeature("other")
    dimensions = node[kind].get("shape", {}).get("dimensions", ())
    shape = tuple(int(side) if str(side).isdecimal() else -1 for side in dimensions)
    dtype = node[kind].get("dtype", "string")
    if min(shape, default=1) < 1 or dtype not in (*_NUMBERS, "string"):
        return RldsFeature("other", shape)
    return RldsFeature("text" if dtype == "string" else kind, shape, dtype, node[kind].get("encoding", "none"))
