"""What would go wrong when a trainer normalises the action and the state."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.auditing.baseline import VectorRanges
from demosmith.auditing.check import Check, CorpusData, DatasetData, EpisodeData, Fault, Occurrence, cause_of
from demosmith.auditing.checks.metadata import DAMAGED_METADATA, STALE_COUNTS
from demosmith.auditing.checks.values import NOT_FINITE, OTHER_UNITS
from demosmith.auditing.remedies import Remedy, Step
from demosmith.corpus import Corpus
from demosmith.corpus.lerobot.metadata import Metadata, read_statistics, stored_statistics
from demosmith.corpus.reading import read_lines
from demosmith.corpus.relative import stored_relative
from demosmith.corpus.statistics import QUANTILES, quantiles_of
from demosmith.errors import DatasetError, some_of
from demosmith.motion.channels.evidence import NEGLIGIBLE

_RECOMPUTE = Remedy("Write a copy with true ones:", Step.REPAIR)
NO_QUANTILES = Fault("no-quantiles", "warning", "No quantiles are stored, which π0.5 normalises by", _RECOMPUTE)
NO_STATISTICS = Fault("no-statistics", "warning", "No statistics are stored", _RECOMPUTE)
STALE_STATISTICS = Fault("stale-statistics", "warning", "The stored statistics are not those of the rows", _RECOMPUTE)
WRONG_QUANTILES = Fault(
    "wrong-quantiles", "warning", "The stored quantiles are wrong, as averages over episodes are", _RECOMPUTE
)
RELATIVE_STATISTICS = Fault(
    "relative-statistics",
    "note",
    "The action's statistics are of chunks relative to the state",
    Remedy("Train with use_relative_actions and that chunk size. For absolute ones:", Step.REPAIR, ("--relative", "0")),
)
NEAR_CONSTANT = Fault(
    "near-constant",
    "warning",
    "Channels barely vary, so normalising blows up their noise",
    Remedy("Mask them, or give the trainer's normalisation a floor."),
)
CONSTANT = Fault(
    "constant", "note", "Channels never vary", Remedy("See that the trainer does not divide by their spread.")
)
STATS_FILE = "meta/stats.json"
EPISODE_STATS_FILE = "meta/episodes_stats.jsonl"
# A stored mean or std may be off by this share of the true std, and a quantile by this share of q99 − q01.
MOMENT_TOLERANCE = 0.25
QUANTILE_TOLERANCE = 0.1


@dataclass(frozen=True)
class RowSample:
    """Some `rows` of the action or the state, and the extremes of all its rows."""

    rows: Floats
    low: Floats
    high: Floats


class StatisticsCheck(Check):
    of_files = True
    faults = (
        NO_STATISTICS,
        NO_QUANTILES,
        STALE_STATISTICS,
        WRONG_QUANTILES,
        RELATIVE_STATISTICS,
        NEAR_CONSTANT,
        CONSTANT,
    )

    def summarize(self, data: EpisodeData) -> dict[str, RowSample]:
        vectors = {"action": data.episode.actions, "state": data.episode.states} if data.usable_for_statistics else {}
        return {
            role: RowSample(v[data.sampled_rows].copy(), v.min(axis=0), v.max(axis=0)) for role, v in vectors.items()
        }

    def merge(self, summaries: Sequence[dict[str, RowSample]]) -> dict[str, RowSample]:
        merged = {}
        for role in ("action", "state"):
            if samples := [summary[role] for summary in summaries if summary]:
                low = np.min([sample.low for sample in samples], axis=0)
                high = np.max([sample.high for sample in samples], axis=0)
                merged[role] = RowSample(np.vstack([sample.rows for sample in samples]), low, high)
        return merged

    def check_dataset(self, data: DatasetData, summary: dict[str, RowSample]) -> Iterator[Occurrence]:
        if not isinstance(meta := data.dataset.meta, Metadata):
            return
        yield from _statistics_files(meta)
        keys = [*data.dataset.action.columns, *data.dataset.state.columns]
        stored = stored_statistics(meta, keys) if meta.joined else {}
        if lacking := [key for key, figures in stored.items() if not {"q01", "q99"} <= figures.keys()]:
            yield Occurrence(NO_QUANTILES, f"{some_of(lacking)} lack q01 and q99", file=STATS_FILE)
        # Statistics of all the episodes cannot be compared with only some of them.
        skipped = any(o.fault == OTHER_UNITS or (o.fault == NOT_FINITE and o.subject in keys) for o in data.occurrences)
        if summary and len(data.read) == len(data.numbers) and not skipped:
            yield from _stored_statistics(data.dataset, summary)

    def check_corpus(self, data: CorpusData, summary: dict[str, RowSample]) -> Iterator[Occurrence]:
        if summary and data.baseline:
            for vector in (data.baseline.action, data.baseline.state):
                if summary[vector.role].rows.size:
                    yield from _constant_channels(vector, summary[vector.role])


def _constant_channels(vector: VectorRanges, sample: RowSample) -> Iterator[Occurrence]:
    channels = vector.channels
    varies = sample.high > sample.low
    if constant := [channels[column].name for column in np.flatnonzero(~varies).tolist()]:
        measured = f"{len(constant)} of {len(channels)} values: {some_of(constant, 4)}"
        yield Occurrence(CONSTANT, measured, subject=vector.role)
    spreads = np.ptp(np.quantile(sample.rows, [0.01, 0.99], axis=0), axis=0)
    narrow = []
    for column, channel in enumerate(channels):
        # Deltas are small by nature, so they are compared with the other channels of their unit.
        widest = spreads[[other.unit == channel.unit for other in channels]].max()
        limit = 1e-3 * widest if channel.kind.relative else NEGLIGIBLE
        if varies[column] and not channel.on_off and spreads[column] <= limit:
            narrow.append(f"{channel.name} ({spreads[column]:.2g})")
    if narrow:
        yield Occurrence(NEAR_CONSTANT, f"q99 − q01 is tiny for {some_of(narrow, 6)}", subject=vector.role)


def _statistics_files(meta: Metadata) -> Iterator[Occurrence]:
    by_episode = (meta.root / EPISODE_STATS_FILE).is_file()
    if not (by_episode or (meta.root / STATS_FILE).is_file()):
        yield Occurrence(NO_STATISTICS, f"there is no {STATS_FILE}", file=STATS_FILE)
    elif meta.version == "v2.1" and not by_episode:
        measured = "v2.1 loaders read meta/episodes_stats.jsonl, and there is only stats.json"
        yield Occurrence(NO_STATISTICS, measured, subject="for each episode")
    if by_episode and not meta.joined:
        last_line = b"".join(deque(read_lines(meta.root / EPISODE_STATS_FILE), maxlen=1))
        if last_line.count(b"{") > last_line.count(b"}"):
            yield Occurrence(DAMAGED_METADATA, f"the last line of {EPISODE_STATS_FILE} is cut", file=EPISODE_STATS_FILE)


def _stored_statistics(dataset: Corpus, samples: Mapping[str, RowSample]) -> Iterator[Occurrence]:
    frames = dataset.meta.episodes.lengths.sum()
    for vector, sample in ((dataset.action, samples["action"]), (dataset.state, samples["state"])):
        try:
            stored = read_statistics(dataset.meta, vector.columns)
        except DatasetError as error:
            yield Occurrence(DAMAGED_METADATA, cause_of(error.cause, dataset.root), file=STATS_FILE)
            return
        for key, figures in stored.items():
            columns = vector.slices[key]
            mismatch = _mismatch(key, vector.names[columns], figures, sample.rows[:, columns])
            count = np.ravel(figures.get("count", frames))[0]
            if vector is dataset.action and (mismatch or count != frames) and (relative := stored_relative(dataset)):
                measured = f"chunks of {relative.chunk}, in {sum(relative.mask)} of {len(relative.mask)} values"
                yield Occurrence(RELATIVE_STATISTICS, measured, file=STATS_FILE)
            elif mismatch:
                yield Occurrence(*mismatch, file=STATS_FILE)
            elif count != frames:
                measured = f"the statistics of {key} cover {count} rows, not {frames}"
                yield Occurrence(STALE_COUNTS, measured, file=STATS_FILE)


def _mismatch(key: str, channels: Sequence[str], figures: Mapping[str, Any], rows: Floats) -> tuple[Fault, str] | None:
    """Describe the worst disagreement between the stored `figures` of the column `key` and its `rows`."""
    ordered = np.sort(rows.T)
    true = {"mean": rows.mean(axis=0, dtype=float), "std": rows.std(axis=0, dtype=float)}
    true |= dict(zip(QUANTILES, quantiles_of(ordered, *QUANTILES.values()), strict=True))
    stored = {name: np.ravel(figures[name]) for name in true if name in figures}
    errors = {}  # in multiples of the tolerance
    for name, values in stored.items():
        if len(values) != len(channels) or values.dtype.kind not in "fi" or np.isnan(values).any():
            return STALE_STATISTICS, f"the {name} of {key} is not {len(channels)} numbers"
        if name in QUANTILES:
            # Where values are sparse, a sample's quantile is far from the true one, though its rank is near.
            low, high = quantiles_of(ordered, QUANTILES[name] - 0.005, QUANTILES[name] + 0.005)
            tolerance = QUANTILE_TOLERANCE * (true["q99"] - true["q01"] + NEGLIGIBLE)
            errors[name] = np.maximum(low - values, values - high) / tolerance
        else:
            errors[name] = np.abs(values - true[name]) / (MOMENT_TOLERANCE * true["std"] + NEGLIGIBLE)
    for fault, names in ((STALE_STATISTICS, ("mean", "std")), (WRONG_QUANTILES, ("q01", "q99"))):
        if wrong := [name for name in names if name in errors and errors[name].max() > 1]:
            name = max(wrong, key=lambda name: errors[name].max())
            column = errors[name].argmax()
            subject = f"the {name} of {channels[column]} in {key}"
            return fault, f"{subject} is stored as {stored[name][column]:.4g}, and is {true[name][column]:.4g}"
    return None
