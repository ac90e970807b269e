"""Large generated corpora: two arms with grippers, ten tasks, no video."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.interpolate import CubicSpline

from demosmith.corpus.columns import vector_column
from demosmith.corpus.features import vector_feature
from demosmith.corpus.lerobot.writing import DatasetWriter, Layout, Version

NAMES = [
    f"{side}_{joint}.pos" for side in ("left", "right") for joint in (*(f"joint_{n}" for n in range(6)), "gripper")
]
FPS, TASKS = 30, 10


def episode(corners, length, rng):
    moving = np.linspace(0, len(corners) - 1, round(0.9 * length / rng.uniform(0.7, 1.4)))
    places = np.pad(moving, rng.integers(0, length // 8, 2), "edge")
    actions = CubicSpline(np.arange(len(corners)), corners + rng.normal(0, 0.05, corners.shape))(places)
    actions += rng.normal(0, 3e-4, actions.shape)
    actions[:, [6, 13]] = actions[:, [6, 13]] > 0
    return actions.astype(np.float32)


def write_corpus(root, frames, length=500, seed=0):
    """Write about `frames` frames in episodes of about `length`."""
    rng = np.random.default_rng(seed)
    corners = rng.normal(0, 0.5, (TASKS, max(length // 60, 4), len(NAMES)))
    layout = Layout(Version.V3, FPS, "generated", dict.fromkeys(("action", "observation.state"), vector_feature(NAMES)))
    with DatasetWriter(root, layout, [f"task {number}" for number in range(TASKS)]) as writer:
        while writer.frames < frames:
            task = writer.episodes % TASKS
            actions = episode(corners[task], length, rng)
            states = actions[np.maximum(np.arange(len(actions)) - 2, 0)]
            columns = {"action": vector_column(actions), "observation.state": vector_column(states)}
            writer.add(pa.table({**columns, "task_index": np.full(len(actions), task)}))
        writer.finish()
    return root


@contextmanager
def corpora_folder():
    """`$DEMOSMITH_CORPORA`, where generated corpora are kept for the next run, or a temporary folder."""
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(os.environ.get("DEMOSMITH_CORPORA", scratch)), Path(scratch)


def corpus_of(folder, frames):
    root = folder / f"frames-{frames}"
    return root if (root / "meta/info.json").exists() else write_corpus(root, frames)
