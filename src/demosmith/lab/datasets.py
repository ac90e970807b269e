"""Write demonstrations as LeRobot datasets, and read them back as training samples through the public API."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa

import demosmith
from demosmith.arrays import Floats, Ints, Mask
from demosmith.corpus import Episode, open_corpus
from demosmith.corpus.columns import vector_column
from demosmith.corpus.features import vector_feature
from demosmith.corpus.lerobot.writing import DatasetWriter, Layout, Version
from demosmith.lab.operators import FPS
from demosmith.lab.released import export_as_released
from demosmith.retiming.settings import Settings

# A policy predicts CHUNK actions, and executes the first EXECUTED of them.
CHUNK = 16
EXECUTED = 8

RAW = "raw"
FILTER = "filter"
RELEASED = "0.1.0"
DEFAULT = Settings.method.value
FASTER = "--pace 1.5"
# What each other method passes to `debias`.
METHODS: Mapping[str, Mapping[str, Any]] = {
    FASTER: {"pace": 1.5},
    "floor": {"method": "floor"},
    "warp": {"method": "warp"},
    "paper": {"method": "paper"},
    "uniform": {"method": "uniform"},
    "equal-duration": {"method": "equal-duration"},
    "drop-hesitations": {"method": "none", "drop_pauses": True},
    "speed-up": {"method": "none", "pace": 1.25, "speed_limit": False},
}


@dataclass(frozen=True)
class Samples:
    """`observations` (N, S), the chunk of `actions` (N, T, A) that follows each, and the rate model's R², if any."""

    observations: Floats
    actions: Floats
    is_pad: Mask
    r2: float | None = None


def write_dataset(
    root: Path, state_names: Sequence[str], scene_names: Sequence[str], episodes: Sequence[tuple[str, Floats, Floats]]
) -> Path:
    """An episode is its task, actions and observations. An observation is the state followed by the scene."""
    features = {
        "action": vector_feature(("x", "y", "z", "gripper")),
        "observation.state": vector_feature(state_names),
        "observation.environment_state": vector_feature(scene_names),
    }
    tasks = list(dict.fromkeys(task for task, _, _ in episodes))
    with DatasetWriter(root, Layout(Version.V3, FPS, "simulated", features), tasks) as writer:
        for task, actions, observations in episodes:
            arrays = [actions, *np.hsplit(observations, [len(state_names)])]
            columns = {key: vector_column(rows.astype(np.float32)) for key, rows in zip(features, arrays, strict=True)}
            writer.add(pa.table({**columns, "task_index": np.full(len(actions), tasks.index(task))}))
        writer.finish()
    return root


def chunks_at(actions: Floats, frames: Ints) -> Floats:
    """The chunk that starts at each frame, padded with the last action."""
    return actions[np.minimum(frames[:, None] + np.arange(CHUNK), len(actions) - 1)]


def samples_by(method: str, dataset: Path, seed: int) -> Samples:
    if method in METHODS:
        return debiased_samples(dataset, seed=seed, **METHODS[method])
    return _samples_of(_episodes_by(method, dataset, seed))


def actions_by(method: str, dataset: Path) -> list[Floats]:
    """Each whole episode's commands."""
    return [episode.actions.copy() for episode in _episodes_by(method, dataset, 0)]


def recorded_samples(dataset: Path, episodes: Sequence[int] | None = None) -> Samples:
    return _samples_of(_episodes_of(dataset, episodes))


def debiased_samples(dataset: Path, encoder: str = "none", **options: Any) -> Samples:
    """A whole-episode plan is applied by `export`, and a per-chunk plan by `Debiased`."""
    with TemporaryDirectory() as scratch:
        result = demosmith.debias(dataset, Path(scratch, "plan"), chunk=CHUNK, encoder=encoder, workers=1, **options)
        plan = demosmith.load_plan(result.plan)
        out = Path(scratch, "export")
        if plan.whole_episode:
            demosmith.export(dataset, out, plan=plan.folder, cameras=[], workers=1)
            return replace(recorded_samples(out), r2=result.r2)
        demosmith.export(dataset, out, episodes=plan.episodes, cameras=[])
        offsets = {"action": np.arange(CHUNK) / plan.fps}
        loader = _Loader(root=out, delta_timestamps=offsets, meta=SimpleNamespace(stats={}))
        items = list(demosmith.Debiased(loader, plan))
        columns = {
            key: np.stack([item[key] for item in items])
            for key in (*plan.corpus.state.columns, "action", "action_is_pad")
        }
        observations = np.hstack([columns[key] for key in plan.corpus.state.columns])
    return Samples(observations, columns["action"], columns["action_is_pad"], result.r2)


def replay_outcomes(dataset: Path, replay: Callable[[int, Episode], float]) -> dict[str, Any]:
    """What `replay` gives for each episode and its index, as recorded and as exported with the default plan."""
    methods = {"recorded": RAW, "retimed": DEFAULT}
    return {name: [replay(e.index, e) for e in _episodes_by(method, dataset, 0)] for name, method in methods.items()}


def _episodes_by(method: str, dataset: Path, seed: int) -> list[Episode]:
    if method in (RAW, FILTER):
        return [_without_repeats(episode) if method == FILTER else episode for episode in _episodes_of(dataset)]
    with TemporaryDirectory() as scratch:
        out = Path(scratch, "export")
        if method == RELEASED:
            export_as_released(dataset, out, CHUNK, seed)
        else:
            options = {"chunk": CHUNK, "encoder": "none", "seed": seed, "workers": 1, **METHODS[method]}
            plan = demosmith.debias(dataset, Path(scratch, "plan"), **options).plan
            demosmith.export(dataset, out, plan=plan, cameras=[], workers=1)
        return _episodes_of(out)


def _episodes_of(dataset: Path, indices: Sequence[int] | None = None) -> list[Episode]:
    corpus = open_corpus(dataset)
    return list(map(corpus.episode, indices or corpus.lengths))


def _without_repeats(episode: Episode) -> Episode:
    """The filter that trainers use: drop each frame whose command equals the one before."""
    kept = np.append(True, np.diff(episode.actions, axis=0).any(axis=1))
    return replace(episode, actions=episode.actions[kept], states=episode.states[kept])


def _samples_of(episodes: Sequence[Episode]) -> Samples:
    parts = []
    for episode in episodes:
        frames = np.arange(len(episode))
        is_pad = frames[:, None] + np.arange(CHUNK) >= len(episode)
        parts.append((episode.states, chunks_at(episode.actions, frames), is_pad))
    observations, actions, is_pad = map(np.concatenate, zip(*parts, strict=True))
    return Samples(observations, actions, is_pad)


class _Loader(SimpleNamespace):
    """All that `Debiased` needs of a LeRobotDataset with no cameras, so that the lab runs without lerobot."""

    def __len__(self) -> int:
        return sum(open_corpus(self.root).lengths.values())
