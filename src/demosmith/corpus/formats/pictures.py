"""Pictures and depth maps that are stored as arrays."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from demosmith.arrays import Ints, Picture

SHORTEST_SIDE = 9
LONGEST_SIDE = 8192
PICTURES_PER_READ = 64


def colour_size(shape: Sequence[int]) -> Sequence[int] | None:
    """The height and width, if this is a colour picture's shape: channels first, or last and perhaps with alpha."""
    if len(shape) != 3:
        return None
    return _size(shape[:2] if shape[2] in (3, 4) else shape[1:] if shape[0] == 3 else ())


def depth_size(shape: Sequence[int]) -> Sequence[int] | None:
    return _size([side for side in shape if side != 1])


def _size(sides: Sequence[int]) -> Sequence[int] | None:
    return sides if len(sides) == 2 and min(sides) >= SHORTEST_SIDE else None


def stored_frames(stored: Any, frames: Ints) -> Iterator[NDArray[Any]]:
    """Rows of an array, read a few at a time. Colour pictures come as RGB bytes, and all else as it is stored."""
    for batch in np.split(frames, np.flatnonzero(np.diff(frames // PICTURES_PER_READ)) + 1):
        distinct, repeats = np.unique(batch, return_inverse=True)
        rows = np.asarray(stored[distinct])
        yield from (_as_rgb(rows) if colour_size(rows.shape[1:]) else rows)[repeats]


def _as_rgb(pictures: NDArray[Any]) -> Picture:
    """Convert to RGB bytes. Floats range from 0 to 255, or to 1 if none is larger."""
    pictures = pictures[..., :3] if pictures.shape[3] in (3, 4) else np.moveaxis(pictures, 1, 3)
    if pictures.dtype.kind == "f":
        pictures = np.rint(pictures * (255 if pictures.max() <= 1 else 1)).clip(0, 255)
    return pictures.astype(np.uint8)


def decode_image(encoded: Any) -> NDArray[Any]:
    """A JPEG or PNG file's values, in their own type."""
    return np.asarray(Image.open(io.BytesIO(bytes(encoded))))


def depth_as_grey(depth: NDArray[Any]) -> Picture:
    """A depth map for display, in which the farthest point is white."""
    finite = np.nan_to_num(depth.astype(np.float32), posinf=0, neginf=0).clip(0)
    return (finite * (255 / (finite.max() or 1))).astype(np.uint8)
