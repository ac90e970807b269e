"""Demonstrations go to disk as LeRobot datasets, and come back as training chunks by the routes that users take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa

import demosmith
from demosmith.arrays import Floats, Mask
from demosmith.corpus import open_corpus
from demosmith.corpus.columns import vector_column
from demosmith.corpus.features import vector_feature
from demosmith.corpus.lerobot.writing import DatasetWriter, Layout, Version

CHUNK = 16
EXECUTED = 8

# What each compared method passes to `debias`. `raw` is the dataset as it is.
METHODS: Mapping[str, Mapping[str, Any]] = {
    "warp": {"method": "warp"},
    "paper": {"method": "paper"},
    "uniform": {"method": "uniform"},
    "equal-duration": {"method": "equal-duration"},
    "drop-hesitations": {"method": "none", "drop_pauses": True},
    "speed-up": {"method": "none", "pace": 1.25, "speed_limit": False},
}


@dataclass(frozen=True)
class Chunks:
    """For each frame: its `observations` (N, S), and the `actions` (N, T, A) and padding from there on.

    `r2` is that of the rate model, if one was fitted.
    """

    observations: Floats
    actions: Floats
    is_pad: Mask
    r2: float | None = None


def write_dataset(
    root: Path,
    fps: float,
    task: str | Sequence[str],
    names: Mapping[str, Sequence[str]],
    episodes: Sequence[Sequence[Floats]],
) -> Path:
    """There is one `task`, or one for each episode. An episode has an array for each of the columns in `names`."""
    tasks = [task] * len(episodes) if isinstance(task, str) else task
    texts = list(dict.fromkeys(tasks))
    layout = Layout(Version.V3, fps, "simulated", {key: vector_feature(own) for key, own in names.items()})
    with DatasetWriter(root, layout, texts) as writer:
        for own, arrays in zip(tasks, episodes, strict=True):
            columns = {key: vector_column(values.astype(np.float32)) for key, values in zip(names, arrays, strict=True)}
            writer.add(pa.table({**columns, "task_index": np.full(len(arrays[0]), texts.index(own))}))
        writer.finish()
    return root


def debiased_chunks(dataset: Path, scratch: Path, options: Mapping[str, Any]) -> Chunks:
    """A whole-episode plan goes through `export`, and a plan by the paper's rule through `Debiased`."""
    result = demosmith.debias(dataset, scratch / "plan", **{"chunk": CHUNK, "encoder": "none", "workers": 1, **options})
    plan = demosmith.load_plan(result.plan)
    if plan.whole_episode:
        exported = demosmith.export(dataset, scratch / "export", plan=plan.folder, cameras=[], workers=1)
        return replace(recorded_chunks(exported.out), r2=result.r2)
    rows_only = demosmith.export(dataset, scratch / "rows", episodes=plan.episodes, cameras=[]).out
    loader = _Loader(
        root=rows_only, delta_timestamps={"action": np.arange(CHUNK) / plan.fps}, meta=SimpleNamespace(stats={})
    )
    samples = list(demosmith.Debiased(loader, plan))
    *observed, actions, is_pad = (
        np.stack([sample[key] for sample in samples]) for key in (*plan.corpus.state.columns, "action", "action_is_pad")
    )
    return Chunks(np.hstack(observed), actions, is_pad, result.r2)


def recorded_chunks(dataset: Path, episodes: Sequence[int] | None = None) -> Chunks:
    corpus = open_corpus(dataset)
    parts = []
    for episode in map(corpus.episode, episodes or corpus.lengths):
        rows = np.arange(len(episode))[:, None] + np.arange(CHUNK)
        parts.append((episode.states, episode.actions[np.minimum(rows, len(episode) - 1)], rows >= len(episode)))
    observations, actions, is_pad = map(np.concatenate, zip(*parts, strict=True))
    return Chunks(observations, actions, is_pad)


class _Loader(SimpleNamespace):
    """All that `Debiased` needs of a LeRobotDataset with no cameras, so that the lab runs without lerobot."""

    def __len__(self) -> int:
        return sum(open_corpus(self.root).lengths.values())
