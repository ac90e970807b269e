"""Statistics for normalising features, with true quantiles, in bounded memory."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Floats

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
# Each channel's histogram has this many even bins, and as many again where the data is dense.
BINS = 2048
BATCH_VALUES = 4_000_000
WIDEST_WITH_QUANTILES = 1024

Statistics = dict[str, NDArray[Any]]
Batch = Mapping[str, NDArray[Any]]


def exact_statistics(values: NDArray[Any]) -> Statistics:
    """Of (N, D) values that fit in memory. Rows that are not finite are left out."""
    ordered = _ordered(values)
    ranks = np.array(list(QUANTILES.values())) * (ordered.shape[1] - 1)
    low, high = (ordered[:, index.astype(np.intp)].astype(np.float64) for index in (np.floor(ranks), np.ceil(ranks)))
    return {
        "min": ordered[:, 0].astype(np.float64),
        "max": ordered[:, -1].astype(np.float64),
        "mean": ordered.mean(axis=1, dtype=np.float64),
        "std": ordered.std(axis=1, dtype=np.float64),
        "count": np.array([ordered.shape[1]]),
        **dict(zip(QUANTILES, (low + (high - low) * (ranks % 1)).T, strict=True)),
    }


def corpus_statistics(read: Callable[[], Iterable[Batch]]) -> dict[str, Statistics]:
    """Of every feature that `read()` yields, as (rows, D) arrays. It is called again if they do not fit at once.

    Quantiles are then found within a bin of a histogram, so they are off by at most 0.05% of the range.
    """
    batches = _regrouped(read())
    first, second = next(batches), next(batches, None)
    if second is None:
        return {key: exact_statistics(values) for key, values in first.items()}
    features = {key: _Feature(values) for key, values in first.items()}
    del first
    for batch in itertools.chain([second], batches):
        for key, values in batch.items():
            features[key].add(values)
    for batch in _regrouped(read()):
        for key, values in batch.items():
            features[key].count_into_bins(values)
    return {key: feature.statistics() for key, feature in features.items()}


def shaped(figures: Statistics, shape: Sequence[int]) -> Statistics:
    """In a feature's declared shape, if that is right."""
    fits = len(shape) > 1 and np.prod(shape) == figures["mean"].size
    return {name: value.reshape(shape) if fits and name != "count" else value for name, value in figures.items()}


def as_lists(statistics: Mapping[str, Statistics]) -> dict[str, dict[str, Any]]:
    return {key: {name: value.tolist() for name, value in figures.items()} for key, figures in statistics.items()}


class _Feature:
    def __init__(self, values: NDArray[Any]) -> None:
        self.figures = exact_statistics(values)
        self.landmarks = self._landmarks(values)
        self.batches = 1
        self.edges: Floats | None = None

    def add(self, values: NDArray[Any]) -> None:
        old, new = self.figures, exact_statistics(values)
        count = old["count"] + new["count"]
        share, shift = new["count"] / count, new["mean"] - old["mean"]
        self.figures = {
            "min": np.minimum(old["min"], new["min"]),
            "max": np.maximum(old["max"], new["max"]),
            "mean": old["mean"] + share * shift,
            "std": np.sqrt((1 - share) * (old["std"] ** 2 + share * shift**2) + share * new["std"] ** 2),
            "count": count,
        }
        # The landmarks stay a fair sample of all batches so far.
        self.batches += 1
        replaced = np.random.default_rng(self.batches).random(BINS) < 1 / self.batches
        self.landmarks[:, replaced] = self._landmarks(values)[:, replaced]

    def count_into_bins(self, values: NDArray[Any]) -> None:
        if not len(self.landmarks):
            return
        if self.edges is None:
            even = np.linspace(self.figures["min"], self.figures["max"], BINS + 1, axis=1)
            self.edges = np.sort(np.hstack([even, self.landmarks, np.nextafter(self.landmarks, -np.inf)]))
            self.counts, self.sums = np.zeros(self.edges.shape, np.int64), np.zeros(self.edges.shape)
        for channel, ordered in enumerate(_ordered(values).astype(np.float64, copy=False)):
            ends = np.searchsorted(ordered, self.edges[channel], side="right")
            counts = np.diff(ends, prepend=0)
            self.counts[channel] += counts
            self.sums[channel, counts > 0] += np.add.reduceat(ordered, (ends - counts)[counts > 0])

    def statistics(self) -> Statistics:
        if self.edges is None:
            return self.figures
        means, reached = self.sums / np.maximum(self.counts, 1), np.cumsum(self.counts, axis=1)

        def ranked(rank: float) -> Floats:
            return means[np.arange(len(means)), np.argmax(reached > rank, axis=1)]

        ranks = {name: share * (int(self.figures["count"][0]) - 1) for name, share in QUANTILES.items()}
        quantiles = {
            name: ranked(rank // 1) * (1 - rank % 1) + ranked(np.ceil(rank)) * (rank % 1)
            for name, rank in ranks.items()
        }
        return self.figures | quantiles

    @staticmethod
    def _landmarks(values: NDArray[Any]) -> Floats:
        if values.shape[1] > WIDEST_WITH_QUANTILES:
            return np.empty((0, BINS))
        return np.nan_to_num(values[np.linspace(0, len(values) - 1, BINS).astype(np.intp)].T.astype(np.float64))


def _ordered(values: NDArray[Any]) -> NDArray[Any]:
    """(N, D) → (D, N), each channel sorted. With no finite row, one row of zeros."""
    ordered = np.array(values.T, order="C")
    ordered.sort()
    if np.isfinite(ordered[:, [0, -1]]).all():
        return ordered
    finite = values[np.isfinite(values).all(axis=1)]
    return _ordered(finite if len(finite) else np.zeros_like(values[:1]))


def _regrouped(batches: Iterable[Batch]) -> Iterator[Batch]:
    waiting: list[Batch] = []
    size = 0
    for batch in batches:
        waiting.append(batch)
        size += sum(values.size for values in batch.values())
        if size >= BATCH_VALUES:
            yield _joined(waiting)
            size = 0
    if waiting:
        yield _joined(waiting)


def _joined(waiting: list[Batch]) -> Batch:
    """Empties `waiting`."""
    joined = {key: np.concatenate([batch[key] for batch in waiting]) for key in waiting[0]}
    waiting.clear()
    return joined
