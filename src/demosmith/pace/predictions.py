"""Fit the rate model on a sample of the drafts, and predict each episode from the folds that lack it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.corpus import Episode
from demosmith.pace.draft import Draft
from demosmith.pace.model import Head, assign_folds, fit_head, task_codes
from demosmith.pace.recording import Recording
from demosmith.pace.settings import Inputs
from demosmith.pace.vision.scenes import Scenes
from demosmith.progress import Progress

MOST_SAMPLES = 40_000
MOST_EPISODES = 2000


@dataclass(frozen=True)
class RateModel:
    """One head for each fold. `scenes` are there if the `inputs` include the cameras."""

    recording: Recording
    inputs: Inputs
    scenes: Scenes | None
    codes: Mapping[str, Floats]
    folds: Mapping[int, int]
    heads: Sequence[Head] = ()

    def predict(self, episode: Episode) -> Floats:
        return self.head_for(episode.index).predict(self.features(episode, np.arange(len(episode))))

    def head_for(self, episode: int) -> Head:
        return self.heads[self.folds[episode]]

    def features(self, episode: Episode, frames: Ints) -> Floats:
        blocks = []
        if self.inputs is not Inputs.IMAGES:
            code = self.codes[self.recording.task_of(episode.index)]
            blocks += [self.recording.poses.read(episode)[frames], np.tile(code, (len(frames), 1))]
        if self.scenes:
            blocks.append(self.scenes.at(episode.index, frames))
        return np.hstack(blocks)


def fit_rate_model(
    recording: Recording, drafts: Mapping[int, Draft], inputs: Inputs, scenes: Scenes | None, progress: Progress
) -> RateModel:
    rng = np.random.default_rng(recording.settings.seed)
    tasks = {index: recording.task_of(index) for index in drafts}
    model = RateModel(recording, inputs, scenes, task_codes(list(recording.tasks), rng), assign_folds(tasks, rng))
    features, rates, folds = _sample(model, drafts, rng)
    count = max(model.folds.values()) + 1
    heads = [
        fit_head(features[folds != fold], rates[folds != fold], rng)
        for fold in progress(range(count), f"Fitting the rate model ({inputs})", count)
    ]
    return replace(model, heads=heads)


def _sample(model: RateModel, drafts: Mapping[int, Draft], rng: np.random.Generator) -> tuple[Floats, Floats, Ints]:
    """Frames spread evenly over episodes that are spread evenly over the tasks."""
    by_task = [index for indices in model.recording.tasks.values() for index in indices]
    chosen = sorted(by_task[:: len(by_task) // MOST_EPISODES + 1])
    stride = sum(len(drafts[index].lengths) for index in chosen) // MOST_SAMPLES + 1
    features, rates, folds = [], [], []
    for index in chosen:
        frames, own_rates = drafts[index].rates(model.recording.chunk)
        taken = slice(rng.integers(min(stride, len(frames))), None, stride)
        features.append(model.features(model.recording.episode(index), frames[taken]))
        rates.append(own_rates[taken])
        folds.append(np.full(len(rates[-1]), model.folds[index]))
    return np.vstack(features), np.concatenate(rates), np.concatenate(folds)
