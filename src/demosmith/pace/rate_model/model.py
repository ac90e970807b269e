"""Fit the rate model on a sample of the drafts, and predict each episode from the folds that lack it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.corpus import Episode
from demosmith.corpus.shards import cut, regrouped, run_on
from demosmith.pace.draft import Draft
from demosmith.pace.episodes import Recording
from demosmith.pace.rate_model.keyframes import Student, View
from demosmith.pace.rate_model.mlp import FOLDS, Head, fit_head, task_codes
from demosmith.pace.rate_model.pose import PoseReader
from demosmith.pace.rate_model.shrinkage import Check, Reliance
from demosmith.retiming.settings import Inputs
from demosmith.running.job import Job

MOST_SAMPLES, MOST_EPISODES = 40_000, 2000
FRAMES_A_SHARD = 200_000


@dataclass(frozen=True)
class Subject:
    """An episode on its way to a timing. It has a `fold` if the model learnt from its corpus, and a view a camera."""

    draft: Draft
    task: str
    fold: int | None
    views: Sequence[View]


@dataclass(frozen=True)
class RateModel:
    """One head for each fold, on the `inputs`; and, as a baseline where those have pictures, on the pose alone."""

    inputs: Inputs
    codes: Mapping[str, Floats]
    students: Mapping[str, Student]
    heads: Sequence[Head] = ()
    pose_heads: Sequence[Head] = ()
    reliance: Reliance = field(default_factory=Reliance)

    def blind(self) -> Self:
        """The part that needs no camera."""
        return replace(self, inputs=Inputs.POSE, students={}, heads=self.pose_heads or self.heads, pose_heads=())

    def predictions(self, subject: Subject, episode: Episode, poses: PoseReader) -> dict[str, Floats]:
        """Of the `model`, of the `pose` alone, and of a `constant`. A new episode gets the mean of all heads."""
        pose, chosen = self.features(subject, episode, poses, np.arange(len(episode)))
        own = slice(None) if subject.fold is None else slice(subject.fold, subject.fold + 1)
        model = np.mean([head.predict(chosen) for head in self.heads[own]], axis=0)
        return {
            "model": model,
            "pose": np.mean([head.predict(pose) for head in self.pose_heads[own]], axis=0)
            if self.pose_heads
            else model,
            "constant": np.full(len(episode), np.mean([head.mean for head in self.heads[own]])),
        }

    def features(self, subject: Subject, episode: Episode, poses: PoseReader, frames: Ints) -> tuple[Floats, Floats]:
        """The pose with the task; and the chosen `inputs`."""
        seen = (
            student.features(view, subject.draft.source_frames(frames))
            for student, view in zip(self.students.values(), subject.views, strict=True)
        )
        pose = np.hstack([poses.read(episode)[frames], np.tile(self.codes[subject.task], (len(frames), 1))])
        return pose, np.hstack([*([] if self.inputs is Inputs.IMAGES else [pose]), *seen])


class _Sample(NamedTuple):
    """Some frames of one episode."""

    task: str
    fold: int
    pose: Floats
    chosen: Floats
    rates: Floats
    unaligned: Floats


def fit_rate_model(
    recording: Recording,
    members: Mapping[str, Sequence[int]],
    mean_rates: Mapping[str, float],
    subjects: Iterable[Subject],
    inputs: Inputs,
    students: Mapping[str, Student],
    job: Job,
) -> RateModel:
    """On frames spread evenly over episodes that are spread evenly over the tasks. `subjects` come in order."""
    corpus, seed = recording.corpus, recording.yardstick.settings.seed
    model = RateModel(inputs, task_codes(list(members), np.random.default_rng(seed)), students)
    in_turn = [index for indices in members.values() for index in indices]
    chosen = set(in_turn[:: len(in_turn) // MOST_EPISODES + 1])
    stride = sum(corpus.lengths[index] for index in chosen) // MOST_SAMPLES + 1
    shards = cut(corpus.lengths, sorted(chosen), FRAMES_A_SHARD)
    sampled = regrouped((subject for subject in subjects if subject.draft.index in chosen), shards)
    parts = run_on(job, corpus, partial(_sample, recording, model, stride), sampled, "Sampling rates", len(shards))
    samples = [own for part in parts for own in part]
    rates = np.concatenate([own.rates for own in samples])
    folds = np.concatenate([np.full(len(own.rates), own.fold) for own in samples])
    count = min(FOLDS, len(in_turn))

    def fitted(features: Floats, label: str) -> list[Head]:
        # Starting workers would take longer than fitting a small corpus.
        groups = np.array_split(np.arange(count), count if len(shards) > 1 else 1)
        heads = job.run(partial(_fit_heads, features, rates, folds, seed), groups, f"Fitting the rate model ({label})")
        return [head for group in heads for head in group]

    pose_heads = fitted(np.vstack([own.pose for own in samples]), Inputs.POSE) if students else []
    heads = fitted(np.vstack([own.chosen for own in samples]), inputs)
    checks = [Check(own.task, own.rates, heads[own.fold].predict(own.chosen), own.unaligned) for own in samples]
    return replace(model, heads=heads, pose_heads=pose_heads, reliance=Reliance.fit(checks, mean_rates))


def _sample(recording: Recording, model: RateModel, stride: int, subjects: Sequence[Subject]) -> list[_Sample]:
    yardstick, samples = recording.yardstick, []
    for subject in subjects:
        assert subject.fold is not None
        draft = subject.draft
        frames, rates = draft.rates(yardstick.chunk)
        rng = np.random.default_rng([yardstick.settings.seed, abs(draft.index)])
        taken = slice(rng.integers(min(stride, len(frames))), None, stride)
        frames, rates = frames[taken], rates[taken].copy()
        pose, chosen = model.features(subject, recording.episode(draft.index), yardstick.poses, frames)
        unaligned = 1 - draft.aligned.trust[frames] if draft.aligned else np.zeros(len(frames))
        samples.append(_Sample(subject.task, subject.fold, pose, chosen, rates, unaligned))
    return samples


def _fit_heads(features: Floats, rates: Floats, folds: Ints, seed: int, held_out: Ints) -> list[Head]:
    return [
        fit_head(features[folds != fold], rates[folds != fold], np.random.default_rng([seed, fold]))
        for fold in held_out
    ]
