"""A recording in which the picture, the state and the action each say which frame they are from."""

import numpy as np

import demosmith
from tests.builders import write_dataset
from tests.planted import NAMES, operators

STATE_NAMES = [*NAMES, "joint_1.vel", "stamp"]


def write_stamped(root, seed=0, count=5, **options):
    """The stamp of frame t of episode e is 1000 e + t. It is the last value of the action and of the state."""
    actions, states = [], []
    for episode, take in enumerate(operators(seed, count, frames=50, idle=True, closes_at=0.5)):
        stamps = 1000.0 * episode + np.arange(len(take.actions))
        actions.append(np.column_stack([take.actions, stamps]))
        states.append(np.column_stack([take.actions, 20 * np.gradient(take.actions[:, 0]), stamps]))
    options = {"video": "libx264", "per_file": 3} | options
    return write_dataset(root, actions, states, names=[*NAMES, "stamp"], state_names=STATE_NAMES, **options)


def stamped_plan(root, out, **options):
    """The stamps run on through pauses, so they are declared idle, and no speed limit is set by them."""
    channels = out.with_suffix(".yaml")
    channels.write_text(
        "action:\n  stamp: {kind: position, active: false}\nstate:\n  stamp: {kind: position, active: false}\n"
    )
    return demosmith.debias(root, out, channels=channels, encoder="none", speed_limit=False, **options).plan
