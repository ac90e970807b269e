"""Statistics for normalising features, with true quantiles, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Floats, norms
from demosmith.files.display import Shown
from demosmith.running.machine import one_ahead

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
# Each channel's histogram has this many even bins, and as many again where the data is dense.
BINS = 2048
BATCH_VALUES = 4_000_000
WIDEST_WITH_QUANTILES = 1024

Statistics = dict[str, NDArray[Any]]
Batch = Mapping[str, NDArray[Any]]
ShardWork = Callable[[Iterable[Batch]], Any]


def exact_statistics(values: NDArray[Any]) -> Statistics:
    """The statistics of (N, D) values that fit in memory. Rows that are not finite are left out."""
    ordered = _ordered(values).astype(np.float64, copy=False)
    mean = ordered.sum(axis=1) / ordered.shape[1]
    return {
        "min": ordered[:, 0].copy(),
        "max": ordered[:, -1].copy(),
        "mean": mean,
        "std": norms(ordered - mean[:, None]) / ordered.shape[1] ** 0.5,
        "count": np.array([ordered.shape[1]]),
        **dict(zip(QUANTILES, quantiles_of(ordered, *QUANTILES.values()), strict=True)),
    }


def quantiles_of(ordered: NDArray[Any], *shares: float) -> Floats:
    """(D, N) values, each channel sorted → (shares, D)."""
    ranks = np.array([min(max(share, 0), 1) * (ordered.shape[1] - 1) for share in shares])
    low, high = ordered.take(np.array([np.floor(ranks), np.ceil(ranks)], np.intp), axis=1).swapaxes(0, 1).astype(float)
    return (low + (high - low) * (ranks % 1)).T


def corpus_statistics(read: Callable[[], Iterable[Batch]]) -> dict[str, Statistics]:
    """The statistics of the (rows, D) arrays that `read()` yields. It is called twice if they are large."""
    return merged_statistics(lambda work: [work(read())])


def merged_statistics(for_each_shard: Callable[[ShardWork], Iterable[Any]]) -> dict[str, Statistics]:
    """`for_each_shard` applies a function to the batches of every shard, anywhere, and gives the results in order.

    If they do not fit at once, it is called twice. Quantiles are then found within a bin of a histogram, so they are
    off by at most 0.05% of the range.
    """
    summaries = _folded(_Summary.merged, for_each_shard(partial(_over_shard, _summarise, _Summary.merged)))
    edges = {key: summary.edges() for key, summary in summaries.items() if summary.batches > 1 and len(summary.samples)}
    counting = partial(_over_shard, partial(_count_into_bins, edges), np.add)
    bins = _folded(np.add, for_each_shard(counting)) if edges else {}
    quantiles = {key: _quantiles(*histogram) for key, histogram in bins.items()}
    return {key: summary.figures | quantiles.get(key, {}) for key, summary in summaries.items()}


def shaped(figures: Statistics, shape: Sequence[int]) -> Statistics:
    """Reshape statistics to a feature's declared shape, if that has the right size."""
    fits = len(shape) > 1 and np.prod(shape) == figures["mean"].size
    return {name: value.reshape(shape) if fits and name != "count" else value for name, value in figures.items()}


class DatasetStatistics(dict[str, Statistics], Shown):
    """Feature → its figures. `notes` say what the reader left out or worked around.

    Of several datasets, `sources` has a row each. If they cannot form one corpus, only those have figures.
    """

    shown_by = "statistics"

    notes: Sequence[str] = ()
    sources: Sequence[Mapping[str, Any]] = ()

    def to_dict(self) -> dict[str, Any]:
        sources = [{**source, "statistics": as_lists(source["statistics"])} for source in self.sources]
        return {**as_lists(self), **({"sources": sources} if sources else {})}


def as_lists(statistics: Mapping[str, Statistics]) -> dict[str, dict[str, Any]]:
    return {key: {name: value.tolist() for name, value in figures.items()} for key, figures in statistics.items()}


@dataclass(frozen=True)
class _Summary:
    """The statistics of some `batches`. `samples` is a uniform (D, BINS) sample of each channel's values."""

    figures: Statistics
    samples: Floats
    batches: int = 1

    def merged(self, other: "_Summary") -> "_Summary":
        """Pool two summaries. With w the other's share of rows and d the difference of the means,

        mean = mean₁ + w d and variance = (1 − w)(var₁ + w d²) + w var₂.
        """
        old = self.figures
        new = other.figures
        count = old["count"] + new["count"]
        share = new["count"] / count
        shift = new["mean"] - old["mean"]
        figures = {
            "min": np.minimum(old["min"], new["min"]),
            "max": np.maximum(old["max"], new["max"]),
            "mean": old["mean"] + share * shift,
            "std": np.sqrt((1 - share) * (old["std"] ** 2 + share * shift**2) + share * new["std"] ** 2),
            "count": count,
        }
        batches = self.batches + other.batches
        replaced = np.random.default_rng(batches).random(BINS) < other.batches / batches
        return _Summary(figures, np.where(replaced, other.samples, self.samples), batches)

    def edges(self) -> Floats:
        even = np.linspace(self.figures["min"], self.figures["max"], BINS + 1, axis=1)
        return np.sort(np.hstack([even, self.samples, np.nextafter(self.samples, -np.inf)]))


def _over_shard(work: Callable[[Batch], Any], merge: Callable[..., Any], batches: Iterable[Batch]) -> dict[str, Any]:
    return _folded(merge, map(work, one_ahead(_regrouped(batches))))


def _folded(merge: Callable[..., Any], parts: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    total: dict[str, Any] = {}
    for part in parts:
        total |= {key: merge(total[key], value) if key in total else value for key, value in part.items()}
    return total


def _summarise(batch: Batch) -> dict[str, _Summary]:
    def samples(values: NDArray[Any]) -> Floats:
        if values.shape[1] > WIDEST_WITH_QUANTILES:
            return np.empty((0, BINS))
        return np.nan_to_num(values[np.linspace(0, len(values) - 1, BINS).astype(np.intp)].T.astype(np.float64))

    return {key: _Summary(exact_statistics(values), samples(values)) for key, values in batch.items()}


def _count_into_bins(edges: Mapping[str, Floats], batch: Batch) -> dict[str, Floats]:
    """Each feature's (2, D, bins) histogram: the number of values in each bin, and their sum."""
    bins: dict[str, Floats] = {key: np.zeros((2, *edges[key].shape)) for key in edges}
    for key, (counts, sums) in bins.items():
        for channel, ordered in enumerate(_ordered(batch[key]).astype(np.float64, copy=False)):
            ends = np.searchsorted(ordered, edges[key][channel], side="right")
            sizes = np.diff(ends, prepend=0)
            counts[channel] = sizes
            sums[channel, sizes > 0] = np.add.reduceat(ordered, (ends - sizes)[sizes > 0])
    return bins


def _quantiles(counts: Floats, sums: Floats) -> Statistics:
    """Interpolate between neighbouring ranks, taking each value as the mean of its bin."""
    means = sums / np.maximum(counts, 1)
    reached = np.cumsum(counts, axis=1)
    quantiles = {}
    for name, share in QUANTILES.items():
        rank = share * (reached[0, -1] - 1)
        low = means[np.arange(len(means)), np.argmax(reached > rank // 1, axis=1)]
        high = means[np.arange(len(means)), np.argmax(reached > np.ceil(rank), axis=1)]
        quantiles[name] = low * (1 - rank % 1) + high * (rank % 1)
    return quantiles


def _ordered(values: NDArray[Any]) -> NDArray[Any]:
    """(N, D) → (D, N), each channel sorted. With no finite row, one row of zeros."""
    ordered = np.array(values.T, order="C")
    ordered.sort()
    if ordered.dtype.kind != "f" or np.isfinite(ordered[:, :: max(len(values) - 1, 1)]).all():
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
            waiting = []
            size = 0
    if waiting:
        yield _joined(waiting)


def _joined(batches: Sequence[Batch]) -> Batch:
    return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
