"""Choose the few pictures that the encoder sees, and infer its features for the others from thumbnails."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from demosmith.arrays import Floats, Ints, Picture
from demosmith.compat import Self
from demosmith.numerics.clustering import principal_axes
from demosmith.numerics.neighbours import squared_distances

THUMBNAIL = 32
SKETCH_WIDTH = 256
RIDGE = 0.1
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class CameraFeatures:
    """One episode's video: `sketches` of every `stride`-th frame, and `features` of some `keyframes`."""

    stride: int
    sketches: Floats
    keyframes: Ints
    features: Floats


@dataclass(frozen=True)
class FeatureRegressor:
    """A kernel regression from a camera's sketches to the principal components of its features.

    No rate goes into it, so it may learn from every episode.
    """

    sketches: Floats
    weights: Floats
    gamma: float
    centre: Floats
    projection: Floats

    @classmethod
    def fit(cls, sketches: Floats, features: Floats, width: int) -> Self:
        known = sketches.astype(np.float64)
        centre = features.mean(axis=0, dtype=np.float32)
        sizes, axes = principal_axes(features - centre, width)
        projection = axes.T * np.sqrt(len(features)) / max(float(sizes[0]), 1e-3)
        gamma = 0.5 / max(float(known.var(axis=0).sum()), 1e-6)
        kernel = np.exp(-gamma * squared_distances(known, known))
        weights = np.linalg.solve(kernel + RIDGE * np.eye(len(known)), (features - centre) @ projection)
        return cls(sketches, weights, gamma, centre, projection)

    def predict(self, video: CameraFeatures, frames: Ints) -> Floats:
        """The regression's output plus its residual, which is known at the keyframes and interpolated between."""
        sketches = video.sketches.astype(np.float64)
        known = self.sketches.astype(np.float64)
        distances = squared_distances(sketches, known)
        regressed = np.exp(-self.gamma * distances) @ self.weights
        errors = (video.features - self.centre) @ self.projection - regressed[video.keyframes]
        motion = picture_motion(video.sketches)
        sketched_frames = np.arange(len(sketches)) * video.stride
        corrected = (
            column + np.interp(motion, motion[video.keyframes], error)
            for column, error in zip(regressed.T, errors.T, strict=True)
        )
        return np.column_stack([np.interp(frames, sketched_frames, track) for track in corrected]).astype(np.float32)


def sketch(thumbnails: Picture) -> Floats:
    """(P, 32, 32, 3) → (P, 256): a fixed random projection, which keeps distances and saves memory."""
    return ((thumbnails.reshape(len(thumbnails), -1) / np.float32(255) - 0.5) @ _projection()).astype(np.float16)


def picture_motion(sketches: Floats) -> Floats:
    """(P,): how much of the episode's change in the picture has happened by each sketch, from 0 to 1."""
    changes = np.linalg.norm(np.diff(sketches.astype(np.float32), axis=0), axis=1) + 1e-6
    return np.concatenate([[0], np.cumsum(changes) / changes.sum()])


def choose_keyframes(sketches: Floats, count: float, candidates: Ints) -> Ints:
    """About `count` of the `candidates`, evenly spaced in picture motion, at a phase that differs between episodes."""
    if count >= len(candidates):
        return candidates
    marks = np.arange(len(sketches) * _GOLDEN % 1, max(count, 1)) / max(count, 1)
    nearest = np.interp(marks, picture_motion(sketches)[candidates], np.arange(len(candidates)))
    return candidates[np.unique(np.rint(nearest).astype(np.intp))]


@cache
def _projection() -> Floats:
    signs = np.random.default_rng(0).choice([-1, 1], (THUMBNAIL * THUMBNAIL * 3, SKETCH_WIDTH))
    return (signs / np.sqrt(SKETCH_WIDTH)).astype(np.float32)
