"""Image features for the rate model: thumbnails of many frames, and the encoder only on a few keyframes."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from demosmith.arrays import Floats, Ints, Picture
from demosmith.corpus import Corpus
from demosmith.corpus.shards import run_on, shards_of
from demosmith.pace.rate_model.keyframes import THUMBNAIL, CameraFeatures, FeatureRegressor, choose_keyframes, sketch
from demosmith.running.job import Job, Results
from demosmith.running.machine import one_ahead
from demosmith.vision.cache import CachedEncoder
from demosmith.vision.choice import PROCESSES_PER_GPU, EncoderChoice

THUMBNAILS_PER_SECOND = 5
# The encoder sees a picture every two seconds, up to a budget for each task and camera, and one an episode at least.
PICTURE_EVERY = 2.0
PICTURES_PER_TASK = 100
# For each picture that is wanted, so many are kept at full size while scanning, so that one decoding is enough.
CANDIDATES = 4
MAX_HELD = 600
COMPONENTS = 32
MIN_COMPONENTS = 16
MAX_FITTED = 2000
FRAMES_PER_SHARD = 1000

# An episode, a camera, and how many of its pictures to encode.
_Video = tuple[int, str, float]


@dataclass(frozen=True)
class CorpusFeatures:
    """The features of each run of episodes, camera by camera, with the count of pictures that were encoded."""

    cameras: Sequence[str]
    runs: Sequence[Sequence[int]]
    results: Results[tuple[list[CameraFeatures], int]]

    def __iter__(self) -> Iterator[tuple[CameraFeatures, ...]]:
        """For each episode, the features of each camera."""
        videos = (video for shard, _ in self.results for video in shard)
        for run in self.runs:
            yield from zip(*(list(itertools.islice(videos, len(run))) for _ in self.cameras), strict=True)

    @property
    def encoded(self) -> int:
        return sum(count for _, count in self.results)

    def fit_regressors(self) -> dict[str, FeatureRegressor]:
        """A regressor for each camera, fitted on keyframes that are spread evenly over the corpus."""
        stride = sum(len(videos[0].keyframes) for videos in self) // MAX_FITTED + 1
        sketches, features = ({camera: list[Floats]() for camera in self.cameras} for _ in range(2))
        passed = dict.fromkeys(self.cameras, 0)
        for videos in self:
            for camera, video in zip(self.cameras, videos, strict=True):
                taken = np.arange(-passed[camera] % stride, len(video.keyframes), stride)
                passed[camera] += len(video.keyframes)
                sketches[camera].append(video.sketches[video.keyframes[taken]])
                features[camera].append(video.features[taken])
        width = max(COMPONENTS // len(self.cameras), MIN_COMPONENTS)
        return {c: FeatureRegressor.fit(np.vstack(sketches[c]), np.vstack(features[c]), width) for c in self.cameras}


@dataclass(frozen=True)
class FeatureExtractor:
    """`every` is the user's choice of seconds between encoded pictures."""

    corpus: Corpus
    cameras: Sequence[str]
    encoder: EncoderChoice
    every: float | None

    @property
    def stride(self) -> int:
        """The frames between two thumbnails."""
        seconds = min(1 / THUMBNAILS_PER_SECOND, np.inf if self.every is None else self.every)
        return max(round(self.corpus.fps * seconds), 1)

    def picture_counts(self, members: Mapping[str, Sequence[int]]) -> dict[int, float]:
        """Episode → how many of its pictures to encode, for each camera."""
        counts: dict[int, float] = {}
        for indices in members.values():
            seconds = np.array([self.corpus.lengths[index] for index in indices]) / self.corpus.fps
            usual = max(PICTURE_EVERY, seconds.sum() / PICTURES_PER_TASK)
            spacing = usual if self.every is None else max(self.every, 1e-9)
            counts |= dict(zip(indices, (seconds / spacing).tolist(), strict=True))
        return dict(sorted(counts.items()))

    def warm_up(self, episodes: Sequence[int], job: Job) -> None:
        """Have the workers build and load the encoder."""
        job.warm_up(self.encoder.load_on_cpu, len(shards_of(self.corpus.lengths, episodes, FRAMES_PER_SHARD)))

    def extract(self, members: Mapping[str, Sequence[int]], job: Job) -> CorpusFeatures:
        self.encoder.prepare()
        counts = self.picture_counts(members)
        runs = shards_of(self.corpus.lengths, counts, FRAMES_PER_SHARD)
        # One camera at a time, so that a worker needs one video at a time; but short runs share a shard.
        width = 1 if len(runs) > 1 else len(self.cameras)
        shards = [
            [(index, camera, counts[index]) for camera in self.cameras[first : first + width] for index in run]
            for run in runs
            for first in range(0, len(self.cameras), width)
        ]
        with job.narrowed(PROCESSES_PER_GPU if self.encoder.on_gpu else None):
            results = run_on(job, self.corpus, self._extract_shard, shards, "Encoding pictures")
        return CorpusFeatures(self.cameras, runs, results)

    def _extract_shard(self, videos: Sequence[_Video]) -> tuple[list[CameraFeatures], int]:
        """Each video's features, and how many pictures were not in the cache."""
        with closing(CachedEncoder(self.encoder.load())) as encoder:
            scans = (self.scan(*video, encoder.size) for video in videos)
            features = [
                CameraFeatures(self.stride, sketches, keyframes, encoder.encode(pictures))
                for sketches, keyframes, pictures in (one_ahead(scans) if self.encoder.on_gpu else scans)
            ]
            return features, encoder.encoded

    def scan(self, index: int, camera: str, count: float, size: int) -> tuple[Floats, Ints, Iterable[Picture]]:
        """Decode one video. Gives its sketches, the keyframes among them, and those frames' pictures of this `size`."""
        frames = np.arange(0, len(self.corpus.table(index, self.corpus.action.columns[:1])), self.stride)
        step = max(int(len(frames) / (CANDIDATES * max(count, 1))), 1)
        candidates = np.arange(step // 2, len(frames), step)
        held = candidates if len(candidates) <= MAX_HELD else candidates[:0]
        sizes = np.insert(np.full(len(frames), THUMBNAIL), held, size)
        is_held = np.insert(np.zeros(len(frames), bool), held, True).tolist()
        pictures = list(self.corpus.pictures(index, camera, np.insert(frames, held, frames[held]), sizes))
        sketches = sketch(np.array([picture for picture, large in zip(pictures, is_held, strict=True) if not large]))
        keyframes = choose_keyframes(sketches, count, candidates)
        if not len(held):
            return sketches, keyframes, self.corpus.pictures(index, camera, frames[keyframes], size)
        large = dict(zip(held.tolist(), itertools.compress(pictures, is_held), strict=True))
        return sketches, keyframes, [large[keyframe] for keyframe in keyframes.tolist()]
