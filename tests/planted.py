"""Recordings whose speeds, pauses and slow phases are known, because they were put there."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from tests.builders import write_dataset

NAMES = ["joint_1.pos", "joint_2.pos", "joint_3.pos", "joint_4.pos", "gripper.pos"]
FPS = 20
_corners = CubicSpline(np.linspace(0, 1, 7), np.random.default_rng(5).uniform(-40, 40, (7, 4)))
_fine = _corners(np.linspace(0, 1, 4000))
_along = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(_fine, axis=0), axis=1))])
LENGTH = _along[-1]


def curve(places):
    """A winding path through joint space. `places` run from 0 to 1, in proportion to distance."""
    return np.column_stack([np.interp(places, _along / LENGTH, joint) for joint in _fine.T])


def place_of(actions):
    """Where on the curve each of (..., 5) actions lies."""
    squares = (_fine**2).sum(axis=1) - 2 * actions[..., :4] @ _fine.T
    return _along[squares.argmin(axis=-1)] / LENGTH


@dataclass
class Take:
    speed: float
    places: np.ndarray
    actions: np.ndarray


def perform(rng, speed, *, frames=120, idle=(0, 0), slow=None, pauses=(), jitter=0.02, closes_at=None):
    """`slow` is (from, to, factor), `pauses` are (place, frames), and `speed` may be a function of the place."""
    places, waiting = [0.0] * (idle[0] + 1), sorted(pauses)
    while places[-1] < 1:
        here = places[-1]
        if waiting and here >= waiting[0][0]:
            places += [here] * waiting.pop(0)[1]
        factor = slow[2] if slow and slow[0] <= here < slow[1] else 1
        places.append(min(here + factor * (speed(here) if callable(speed) else speed) / frames, 1))
    places = np.array(places + [1.0] * idle[1])
    joints = curve(places) + rng.normal(0, 0.3, 4) + rng.normal(0, jitter, (len(places), 4))
    gripper = np.zeros(len(places)) if closes_at is None else 100.0 * (places >= closes_at)
    return Take(speed, places, np.column_stack([joints, gripper]))


def operators(seed=0, count=16, idle=False, **options):
    rng = np.random.default_rng(seed)
    return [
        perform(rng, speed, idle=tuple(rng.integers(0, 60, 2)) if idle else (0, 0), **options)
        for speed in rng.permutation(np.linspace(0.65, 1.45, count))
    ]


def following(actions, lag=2):
    return actions[np.maximum(np.arange(len(actions)) - lag, 0)]


def write_takes(root, takes, **options):
    actions = [take.actions for take in takes]
    return write_dataset(root, actions, [following(a) for a in actions], **({"names": NAMES, "fps": FPS} | options))
