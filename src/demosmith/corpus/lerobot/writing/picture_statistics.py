"""Statistics of a camera, from a few frames of each episode, in LeRobot's shape and scale."""

import io
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from PIL import Image

from demosmith.arrays import Floats, Ints, Picture
from demosmith.corpus.statistics import QUANTILES, Statistics, exact_statistics
from demosmith.corpus.video import Clip, decode_pictures

FRAMES_PER_EPISODE = 3
PIXELS_PER_SIDE = 100
MAX_DEPTH_VALUES = 2_000_000


def sampled_from_clip(clip: Clip) -> Iterator[Picture]:
    """A few pictures of a clip. They are keyframes, which decode without other frames."""
    wanted = clip.numbers[_spread(len(clip.numbers))]
    return decode_pictures(clip.video, np.unique([max(clip.video.keyframe_before(n), clip.numbers[0]) for n in wanted]))


def sampled_from_column(column: pa.ChunkedArray) -> Iterator[Picture]:
    return (np.asarray(image.convert("RGB")) for image in _sampled_images(column))


def _sampled_images(column: pa.ChunkedArray) -> Iterator[Image.Image]:
    return (Image.open(io.BytesIO(cell["bytes"])) for cell in column.take(_spread(len(column))).to_pylist())


def level_counts(pictures: Iterable[Picture]) -> Ints:
    """(3, 256): how often each colour has each level."""
    counts = np.zeros((3, 256), np.int64)
    for picture in pictures:
        stride = max(min(picture.shape[:2]) // PIXELS_PER_SIDE, 1)
        counts += [np.bincount(picture[::stride, ::stride, colour].ravel(), minlength=256) for colour in range(3)]
    return counts


def picture_statistics(counts: Ints, frames: int) -> Statistics:
    """`frames` is the weight that loaders give these figures when they pool episodes."""
    levels = np.arange(256) / 255
    shares = counts / counts.sum(axis=1, keepdims=True)
    mean = shares @ levels
    figures = {
        "min": levels[np.argmax(counts > 0, axis=1)],
        "max": levels[255 - np.argmax(counts[:, ::-1] > 0, axis=1)],
        "mean": mean,
        "std": np.sqrt(np.sum(shares * (levels - mean[:, None]) ** 2, axis=1)),
        **{name: levels[np.argmax(np.cumsum(shares, axis=1) >= share, axis=1)] for name, share in QUANTILES.items()},
    }
    return {**{name: value.reshape(3, 1, 1) for name, value in figures.items()}, "count": np.array([frames])}


class DepthSample:
    """A sample of the values of a depth camera that is stored in the table. It is thinned to bound memory."""

    def __init__(self) -> None:
        self._values: list[Floats] = []
        self._count = 0
        self._values_per_frame = 100.0
        self._random = np.random.default_rng(0)

    def add(self, column: pa.ChunkedArray) -> Statistics:
        """Add an episode to the sample, and return that episode's statistics."""
        values = np.concatenate([np.asarray(image, np.float32).ravel() for image in _sampled_images(column)])
        self._values.append(self._random.choice(values, self._random.poisson(len(column) * self._values_per_frame)))
        self._count += len(self._values[-1])
        if self._count > MAX_DEPTH_VALUES:
            self._values = [np.concatenate(self._values)[::2]]
            self._count = len(self._values[0])
            self._values_per_frame /= 2
        return _depth_statistics(values, len(column))

    def statistics(self, frames: int) -> Statistics:
        return _depth_statistics(np.concatenate(self._values), frames)


def _depth_statistics(values: Floats, frames: int) -> Statistics:
    figures = exact_statistics(values[:, None])
    return {**{name: value.reshape(1, 1, 1) for name, value in figures.items()}, "count": np.array([frames])}


def _spread(count: int) -> Ints:
    return ((np.arange(FRAMES_PER_EPISODE) + 0.5) * count / FRAMES_PER_EPISODE).astype(np.int64)
