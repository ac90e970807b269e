"""Encode a few frames of each episode, chosen by motion, and fill in the rest."""

import itertools
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from demosmith.arrays import Floats, Ints, Picture
from demosmith.corpus import Corpus
from demosmith.machine import usable_cores
from demosmith.pace.vision.cache import CachedEncoder
from demosmith.pace.vision.encoder import load_encoder
from demosmith.progress import Progress

COMPONENTS = 32
MOST_FITTED = 5000


@dataclass(frozen=True)
class Scenes:
    """What the cameras saw at each episode's keyframes: episode → (keyframes, components)."""

    features: Mapping[int, Floats]
    encoded: int


def encode_scenes(
    corpus: Corpus, keyframes: Mapping[int, Ints], cameras: Sequence[str], model: str, progress: Progress
) -> Scenes:
    with closing(CachedEncoder(load_encoder(model))) as encoder:
        views = iter(
            progress(
                _views(corpus, keyframes, cameras, encoder),
                "Encoding pictures",
                len(keyframes) * len(cameras),
            )
        )
        features = {episode: np.hstack(list(itertools.islice(views, len(cameras)))) for episode in keyframes}
        return Scenes(_reduced(features), encoder.encoded)


def _views(
    corpus: Corpus, keyframes: Mapping[int, Ints], cameras: Sequence[str], encoder: CachedEncoder
) -> Iterator[Floats]:
    """The features of each episode and camera in turn. Every core decodes and encodes a view of its own."""
    stopped = threading.Event()

    def encode(pictures: Iterator[Picture]) -> Floats:
        return np.array(
            [encoder.encode(p) for p in itertools.takewhile(lambda _: not stopped.is_set(), pictures)]
        )

    cores = usable_cores()
    pending: deque[Future[Floats]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        try:
            for (episode, frames), camera in itertools.product(keyframes.items(), cameras):
                pending.append(pool.submit(encode, corpus.pictures(episode, camera, frames, encoder.size)))
                if len(pending) > 2 * cores:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            stopped.set()


def _reduced(features: Mapping[int, Floats]) -> dict[int, Floats]:
    """The main directions in which the features vary. No rate goes into this, so it may see every episode."""
    stride = sum(map(len, features.values())) // MOST_FITTED + 1
    fitted = np.vstack([vectors[episode % stride :: stride] for episode, vectors in features.items()]).astype(
        np.float32
    )
    centre = fitted.mean(axis=0)
    _, sizes, axes = randomized_svd(fitted - centre, COMPONENTS, random_state=0)
    projection = axes.T * np.sqrt(len(fitted)) / max(float(sizes[0]), 1e-6)
    return {
        episode: ((vectors - centre) @ projection).astype(np.float32) for episode, vectors in features.items()
    }
