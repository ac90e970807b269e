"""Look through the cameras: thumbnails of many frames, and the encoder on the few where the picture changes."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Ints, Picture
from demosmith.corpus import Corpus
from demosmith.corpus.shards import cut, run_on
from demosmith.pace.rate_model.keyframes import THUMBNAIL, CameraFeatures, FeatureRegressor, choose_keyframes, sketch
from demosmith.running.job import Job, Results
from demosmith.running.machine import one_ahead
from demosmith.vision.cache import CachedEncoder
from demosmith.vision.choice import PROCESSES_PER_GPU, EncoderChoice

LOOKS_PER_SECOND = 5
# The encoder sees a picture every two seconds, up to a budget for each task and camera, and one an episode at least.
PICTURE_EVERY = 2.0
PICTURES_PER_TASK = 100
# For each picture that is wanted, so many are kept at full size while scanning, so that one decoding is enough.
CANDIDATES = 4
MAX_HELD = 600
COMPONENTS = 32
MIN_COMPONENTS = 16
MAX_FITTED = 2000
FRAMES_PER_SHARD = 2000

# An episode, a camera, and how many of its pictures to encode.
_Look = tuple[int, str, float]


@dataclass(frozen=True)
class FeatureExtractor:
    """`every` is the user's choice of seconds between encoded pictures."""

    corpus: Corpus
    cameras: Sequence[str]
    encoder: EncoderChoice
    every: float | None

    @property
    def stride(self) -> int:
        return max(round(self.corpus.fps * min(1 / LOOKS_PER_SECOND, np.inf if self.every is None else self.every)), 1)

    def picture_counts(self, members: Mapping[str, Sequence[int]]) -> dict[int, float]:
        counts: dict[int, float] = {}
        for indices in members.values():
            seconds = np.array([self.corpus.lengths[index] for index in indices]) / self.corpus.fps
            spacing = (
                max(PICTURE_EVERY, seconds.sum() / PICTURES_PER_TASK) if self.every is None else max(self.every, 1e-9)
            )
            counts |= dict(zip(indices, (seconds / spacing).tolist(), strict=True))
        return dict(sorted(counts.items()))

    def extract(self, members: Mapping[str, Sequence[int]], job: Job) -> "CorpusFeatures":
        self.encoder.prepare()
        counts = self.picture_counts(members)
        runs = cut(self.corpus.lengths, counts, FRAMES_PER_SHARD)
        # One camera at a time, so that a worker needs one video at a time; but short runs share a shard.
        width = 1 if len(runs) > 1 else len(self.cameras)
        shards = [
            [(index, camera, counts[index]) for camera in self.cameras[first : first + width] for index in run]
            for run in runs
            for first in range(0, len(self.cameras), width)
        ]
        with job.narrowed(PROCESSES_PER_GPU if self.encoder.on_gpu else None):
            return CorpusFeatures(
                self.cameras, runs, run_on(job, self.corpus, self.views, shards, "Looking through the cameras")
            )

    def views(self, looks: Sequence[_Look]) -> tuple[list[CameraFeatures], int]:
        """And how many pictures were not in the cache."""
        with closing(CachedEncoder(self.encoder.load())) as encoder:
            scans = (self.scan(*look, encoder.size) for look in looks)
            views = [
                CameraFeatures(self.stride, sketches, keyframes, encoder.encode(pictures))
                for sketches, keyframes, pictures in (one_ahead(scans) if self.encoder.on_gpu else scans)
            ]
            return views, encoder.encoded

    def scan(self, index: int, camera: str, count: float, size: int) -> tuple[Floats, Ints, Iterable[Picture]]:
        """The sketches, the keyframes among them, and their pictures."""
        frames = np.arange(0, len(self.corpus.table(index, self.corpus.action.columns[:1])), self.stride)
        step = max(int(len(frames) / (CANDIDATES * max(count, 1))), 1)
        candidates = np.arange(step // 2, len(frames), step)
        held = candidates if len(candidates) <= MAX_HELD else candidates[:0]
        looks = np.insert(frames, held, frames[held])
        sizes = np.insert(np.full(len(frames), THUMBNAIL), held, size)
        is_held = np.insert(np.zeros(len(frames), bool), held, True).tolist()
        pictures = list(self.corpus.pictures(index, camera, looks, sizes))
        sketches = sketch(np.array([picture for picture, large in zip(pictures, is_held, strict=True) if not large]))
        keyframes = choose_keyframes(sketches, count, candidates)
        if not len(held):
            return sketches, keyframes, self.corpus.pictures(index, camera, frames[keyframes], size)
        large = dict(zip(held.tolist(), itertools.compress(pictures, is_held), strict=True))
        return sketches, keyframes, [large[look] for look in keyframes.tolist()]


@dataclass(frozen=True)
class CorpusFeatures:
    """The views of each run of episodes, which stay on disk."""

    cameras: Sequence[str]
    runs: Sequence[Sequence[int]]
    results: Results[tuple[list[CameraFeatures], int]]

    def __iter__(self) -> Iterator[tuple[CameraFeatures, ...]]:
        """Each episode's, by camera."""
        views = (view for own, _ in self.results for view in own)
        for run in self.runs:
            yield from zip(*(list(itertools.islice(views, len(run))) for _ in self.cameras), strict=True)

    @property
    def encoded(self) -> int:
        return sum(count for _, count in self.results)

    def fit_regressors(self) -> dict[str, FeatureRegressor]:
        """Each learns from keyframes that are spread evenly over the corpus."""
        stride = sum(len(views[0].keyframes) for views in self) // MAX_FITTED + 1
        lessons: list[list[tuple[Floats, Floats]]] = [[] for _ in self.cameras]
        turns = [itertools.count() for _ in self.cameras]
        for views in self:
            for own, turn, view in zip(lessons, turns, views, strict=True):
                taken = [at for at in range(len(view.keyframes)) if next(turn) % stride == 0]
                own.append((view.sketches[view.keyframes[taken]], view.features[taken]))
        width = max(COMPONENTS // len(self.cameras), MIN_COMPONENTS)
        return {
            camera: FeatureRegressor.fit(
                np.vstack([pair[0] for pair in own]), np.vstack([pair[1] for pair in own]), width
            )
            for camera, own in zip(self.cameras, lessons, strict=True)
        }
