"""Choose the few pictures that SigLIP sees, and infer its features for the others from thumbnails."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils.extmath import randomized_svd

from demosmith.arrays import Floats, Ints, Picture

THUMBNAIL = 32
SKETCH_WIDTH = 256
MOST_FITTED = 2000
_GOLDEN = (5**0.5 - 1) / 2


def sketch(thumbnails: Picture) -> Floats:
    """(P, 32, 32, 3) → (P, 256): a fixed random projection, which keeps distances and saves memory."""
    return ((thumbnails.reshape(len(thumbnails), -1) / np.float32(255) - 0.5) @ _projection()).astype(np.float16)


def picture_motion(sketches: Floats) -> Floats:
    """(P,): how much of the episode's change in the picture has happened by each look, from 0 to 1."""
    changes = np.linalg.norm(np.diff(sketches.astype(np.float32), axis=0), axis=1) + 1e-6
    return np.concatenate([[0], np.cumsum(changes) / changes.sum()])


def choose_keyframes(sketches: Floats, count: float) -> Ints:
    """About `count` looks, evenly spaced in picture motion, at a phase that differs between episodes."""
    if count >= len(sketches):
        return np.arange(len(sketches))
    phase = len(sketches) * _GOLDEN % 1
    marks = np.arange(phase, max(count, 1)) / max(count, 1)
    return np.unique(np.searchsorted(picture_motion(sketches), marks).clip(max=len(sketches) - 1))


def filled_in(
    sketches: Mapping[int, Floats], keyframes: Mapping[int, Ints], features: Mapping[int, Floats], width: int
) -> dict[int, Floats]:
    """Episode → (P, `width`): the main directions of one camera's features, at every look.

    A kernel regression from sketch to features gives a first guess. Its error is known at the keyframes,
    and blended between them by picture motion. No rate goes into this, so it may see every episode.
    """
    stride = sum(map(len, features.values())) // MOST_FITTED + 1
    known = np.vstack([sketches[episode][chosen] for episode, chosen in keyframes.items()])[::stride].astype(np.float64)
    taught = np.vstack(list(features.values()))[::stride].astype(np.float32)
    centre = taught.mean(axis=0)
    _, sizes, axes = randomized_svd(taught - centre, width, random_state=0)
    projection = axes.T * np.sqrt(len(taught)) / max(float(sizes[0]), 1e-3)
    student = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5 / max(known.var(axis=0).sum(), 1e-6))
    student.fit(known, (taught - centre) @ projection)

    def fill(episode: int) -> Floats:
        guesses, chosen = student.predict(sketches[episode].astype(np.float64)), keyframes[episode]
        errors = (features[episode] - centre) @ projection - guesses[chosen]
        motion = picture_motion(sketches[episode])
        return guesses + np.column_stack([np.interp(motion, motion[chosen], error) for error in errors.T])

    return {episode: fill(episode).astype(np.float16) for episode in sketches}


@cache
def _projection() -> Floats:
    signs = np.random.default_rng(0).choice([-1, 1], (THUMBNAIL * THUMBNAIL * 3, SKETCH_WIDTH))
    return (signs / np.sqrt(SKETCH_WIDTH)).astype(np.float32)
