"""Stand-ins for scenes: clusters of what a camera sees near the start of each episode."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import chain

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.corpus import Camera, Categorical, Corpus
from demosmith.corpus.shards import run_on
from demosmith.numerics.clustering import k_means, nearest_centres, principal_axes, silhouette
from demosmith.numerics.neighbours import squared_distances
from demosmith.running.job import Job
from demosmith.vision.cache import CachedEncoder
from demosmith.vision.choice import PROCESSES_PER_GPU, EncoderChoice

EPISODES_PER_SHARD = 64
MAX_FITTED = 4000
MAX_CLUSTERS = 256
COMPONENTS = 32
STARTS = 2


def scene_camera(cameras: Sequence[Camera]) -> str | None:
    """A colour camera, preferably a fixed one, which sees more of the scene than a wrist camera."""
    colour = [camera.name for camera in cameras if camera.present and not camera.depth]
    return min(colour, key=lambda name: any(word in name.lower() for word in ("wrist", "hand")), default=None)


def image_clusters(corpus: Corpus, rows: Ints, camera: str, encoder: EncoderChoice, job: Job) -> Categorical:
    indices = corpus.meta.episodes.indices[rows].tolist()
    shards = [indices[start : start + EPISODES_PER_SHARD] for start in range(0, len(indices), EPISODES_PER_SHARD)]
    encoder.prepare()
    with job.narrowed(PROCESSES_PER_GPU if encoder.on_gpu else None):
        features = run_on(job, corpus, partial(_features, corpus, camera, encoder), shards, f"Looking through {camera}")
    stride = len(indices) // MAX_FITTED + 1
    fitted = np.vstack([shard[::stride] for shard in features]).astype(np.float32)
    codes = np.full(len(corpus.meta.episodes), -1)
    distinct = len(np.unique(fitted, axis=0))
    if min(distinct, len(fitted) - 1) < 2:
        codes[rows] = 0
        return Categorical(codes, ["cluster 0"])
    mean = fitted.mean(axis=0)
    axes = principal_axes(fitted - mean, COMPONENTS)[1].T
    points = (fitted - mean) @ axes
    counts = np.unique(np.geomspace(2, min(distinct, max(len(points) // 2, 2), MAX_CLUSTERS), 24).round().astype(int))
    rng = np.random.default_rng(0)
    distances = np.sqrt(squared_distances(points, points).clip(0))
    options = (k_means(points, count, rng) for count in counts.repeat(STARTS).tolist())
    best = max(options, key=lambda centres: silhouette(distances, nearest_centres(points, centres)))
    codes[rows] = np.concatenate([nearest_centres((shard - mean) @ axes, best) for shard in features])
    return Categorical(codes, [f"cluster {number}" for number in range(len(best))])


def _features(corpus: Corpus, camera: str, choice: EncoderChoice, indices: Sequence[int]) -> Floats:
    # Not the very first frame, at which many cameras are still adjusting.
    frames = {index: np.array([min(round(0.2 * corpus.fps), corpus.lengths[index] // 4)]) for index in indices}
    with closing(CachedEncoder(choice.load())) as encoder:
        pictures = (corpus.pictures(index, camera, frames[index], encoder.size) for index in indices)
        return encoder.encode(chain.from_iterable(pictures))
