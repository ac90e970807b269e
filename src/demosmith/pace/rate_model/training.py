"""Fit the rate model, on frames spread evenly over episodes that are spread evenly over the tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.corpus.shards import regrouped, run_on, shards_of
from demosmith.pace.drafting import Drafts
from demosmith.pace.episodes import EpisodeReader
from demosmith.pace.rate_model.mlp import FOLDS, Mlp, fit_mlp, task_codes
from demosmith.pace.rate_model.model import EpisodeInputs, RateModel
from demosmith.pace.rate_model.shrinkage import HeldOut, Shrinkage
from demosmith.retiming.settings import Inputs
from demosmith.running.job import Job

MAX_FRAMES = 40_000
MAX_EPISODES = 2000
FRAMES_PER_SHARD = 200_000


class _Sample(NamedTuple):
    """Some frames of one episode."""

    task: str
    fold: int
    pose_features: Floats
    features: Floats
    rates: Floats
    unaligned: Floats


def fit_rate_model(
    reader: EpisodeReader, members: Mapping[str, Sequence[int]], drafts: Drafts, inputs: Inputs, job: Job
) -> RateModel:
    corpus = reader.corpus
    seed = reader.robot.settings.seed
    means = _mean_rates(drafts, reader.robot.chunk)
    cameras = drafts.images.fit_regressors() if drafts.images else {}
    codes = task_codes(list(members), np.random.default_rng(seed))
    untrained = RateModel(inputs, codes, cameras, (), (), Shrinkage(1, 1, means))

    by_task = [index for indices in members.values() for index in indices]
    chosen = set(by_task[:: len(by_task) // MAX_EPISODES + 1])
    stride = sum(corpus.lengths[index] for index in chosen) // MAX_FRAMES + 1
    shards = shards_of(corpus.lengths, sorted(chosen), FRAMES_PER_SHARD)
    work = regrouped((episode for episode in drafts if episode.draft.index in chosen), shards)
    parts = run_on(job, corpus, partial(_sample, reader, untrained, stride), work, "Sampling rates", len(shards))
    samples = [sample for part in parts for sample in part]
    rates = np.concatenate([sample.rates for sample in samples])
    folds = np.concatenate([np.full(len(sample.rates), sample.fold) for sample in samples])
    fold_count = min(FOLDS, len(by_task))

    def train(features: Floats, label: str) -> list[Mlp]:
        # Unless the workers are running anyway, starting them would take longer than fitting.
        groups = np.array_split(np.arange(fold_count), fold_count if len(shards) > 1 or cameras else 1)
        found = job.run(partial(_fit_folds, features, rates, folds, seed), groups, f"Fitting the rate model ({label})")
        return [network for group in found for network in group]

    pose_networks = train(np.vstack([sample.pose_features for sample in samples]), Inputs.POSE) if cameras else []
    networks = train(np.vstack([sample.features for sample in samples]), inputs)
    held_out = [HeldOut(s.task, s.rates, networks[s.fold].predict(s.features), s.unaligned) for s in samples]
    return replace(untrained, networks=networks, pose_networks=pose_networks, shrinkage=Shrinkage.fit(held_out, means))


def _mean_rates(drafts: Drafts, chunk: int) -> dict[str, float]:
    """Of each task."""
    sums: dict[str, Floats] = {}
    for episode in drafts:
        _, rates = episode.draft.rates(chunk)
        sums[episode.task] = sums.get(episode.task, 0) + np.array([rates.sum(), len(rates)])
    return {task: float(total / frames) for task, (total, frames) in sums.items()}


def _sample(reader: EpisodeReader, model: RateModel, stride: int, episodes: Sequence[EpisodeInputs]) -> list[_Sample]:
    samples = []
    for episode in episodes:
        assert episode.fold is not None
        draft = episode.draft
        frames, rates = draft.rates(reader.robot.chunk)
        rng = np.random.default_rng([reader.robot.settings.seed, abs(draft.index)])
        taken = slice(rng.integers(min(stride, len(frames))), None, stride)
        frames = frames[taken]
        features = model.features(episode, reader.robot.poses.read(reader.read(draft.index).episode), frames)
        unaligned = 1 - draft.peer_pace.trust[frames] if draft.peer_pace else np.zeros(len(frames))
        samples.append(_Sample(episode.task, episode.fold, *features, rates[taken].copy(), unaligned))
    return samples


def _fit_folds(features: Floats, rates: Floats, folds: Ints, seed: int, held_out: Ints) -> list[Mlp]:
    return [fit_mlp(features[folds != k], rates[folds != k], np.random.default_rng([seed, k])) for k in held_out]
