"""The sets of people's demonstrations: where they are, which episodes a policy learns from, and their worlds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from demosmith.arrays import group_by
from demosmith.corpus import Corpus, open_corpus
from demosmith.corpus.columns import vector_column
from demosmith.corpus.lerobot.writing import DatasetWriter, Layout, Version
from demosmith.errors import DatasetError
from demosmith.lab.people.push_t import PushTWorld
from demosmith.lab.people.so100 import So100World
from demosmith.lab.people.vr_push import VrPushWorld
from demosmith.lab.people.world import World

KEYBOARD = "so100_cube_v21"
VR = "vr_push_v21"
PUSH_T = "pusht_v30"
SQUARE = "square_ph.hdf5"
TREMOR = 2e-4  # metres
# Replays are chaotic, so a retiming is compared with a recording whose commands are off by this much.
NUDGE = 1e-4  # metres


@dataclass(frozen=True)
class Recording:
    """A policy learns from `demos` episodes of each operator, and has `rollouts` tries. `seeds` policies are trained.

    `tremor` is the deviation of the noise that is added to the commanded position.
    """

    name: str
    dataset: Path
    demos: int
    rollouts: int
    seeds: int
    tremor: float = 0.0

    @property
    def corpus(self) -> Corpus:
        return _opened(self.dataset)

    @property
    def world(self) -> World:
        return _world_of(self.dataset)

    def fields(self, index: int) -> Mapping[str, Any]:
        return self.corpus.meta.episodes[index].fields

    def choose(self, seed: int) -> list[int]:
        rng = np.random.default_rng([seed, 0])
        operators = group_by(self.corpus.lengths, lambda index: self.fields(index).get("operator", ""))
        return sorted(
            int(index) for _, own in sorted(operators.items()) for index in rng.permutation(own)[: self.demos]
        )

    def write(self, root: Path, episodes: Sequence[int], seed: int) -> Path:
        """A dataset of only these episodes, with the tremor. It does not say who the operators were."""
        corpus = self.corpus
        keys = [*corpus.action.columns, *corpus.state.columns]
        layout = Layout(Version.V3, corpus.fps, "simulated", {key: corpus.meta.features[key] for key in keys})
        rng = np.random.default_rng([seed, 2])
        with DatasetWriter(root, layout, [corpus.meta.task_of(episodes[0])]) as writer:
            for episode in map(corpus.episode, episodes):
                actions = episode.actions.copy()
                actions[:, : self.world.axes] += rng.normal(0, self.tremor, (len(actions), self.world.axes))
                values = {key: episode.states[:, place] for key, place in corpus.state.slices.items()}
                values["action"] = actions
                columns = {key: vector_column(values[key].astype(np.float32)) for key in keys}
                writer.add(pa.table({**columns, "task_index": np.zeros(len(actions), int)}))
            writer.finish()
        return root


def find_datasets(data: Path) -> dict[str, Path]:
    """Each set that lies in the folder, in one of its folders, or in `demos` beside it."""
    folders = [data, *sorted(data.glob("*/")), data.parent / "demos"]
    places = ((name, folder / name) for folder in reversed(folders) for name in (KEYBOARD, VR, PUSH_T, SQUARE))
    found = {name: path for name, path in places if path.exists()}
    if not data.is_dir() or not found:
        raise DatasetError(
            f"{data} is no folder with {KEYBOARD}, {VR}, {PUSH_T} or {SQUARE}.\n"
            "Give the folder of these recordings, or none to run only the simulated operators."
        )
    return found


def recordings_of(datasets: Mapping[str, Path]) -> list[Recording]:
    """Those with a simulator that is fast enough for closed loop."""
    found = []
    if KEYBOARD in datasets:
        keyboard = Recording("keyboard", datasets[KEYBOARD], demos=2, rollouts=20, seeds=16)
        found += [keyboard, replace(keyboard, name="keyboard with tremor", tremor=TREMOR)]
    if VR in datasets:
        found.append(Recording("VR", datasets[VR], demos=100, rollouts=40, seeds=32))
    if PUSH_T in datasets:
        found.append(Recording("Push-T", datasets[PUSH_T], demos=100, rollouts=40, seeds=16))
    for recording in found:
        _ = recording.world  # so that a missing scene is reported before anything runs
    return found


@cache
def _opened(dataset: Path) -> Corpus:
    return open_corpus(dataset)


@cache
def _world_of(dataset: Path) -> World:
    if dataset.name == PUSH_T:
        return PushTWorld()
    world, scene = {
        KEYBOARD: (So100World, "so100_scene/so100_transfer_cube_obstacle_ee.xml"),
        VR: (VrPushWorld, "vr_push_scene.xml"),
    }[dataset.name]
    if not (dataset.parent / scene).is_file():
        raise DatasetError(f"{dataset} has no simulator.\nPut {scene} beside it.")
    return world(dataset.parent / scene)
