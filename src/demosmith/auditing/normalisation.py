"""What would go wrong when a trainer normalises the action and the state."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from demosmith.arrays import Floats
from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Symptom, cause_of
from demosmith.corpus import Corpus
from demosmith.corpus.lerobot.metadata import Metadata, read_statistics
from demosmith.corpus.reading import read_lines
from demosmith.corpus.statistics import QUANTILES, quantiles_of
from demosmith.errors import DatasetError, some_of
from demosmith.motion.channels import Channel
from demosmith.motion.channels.evidence import NEGLIGIBLE

STATS_FILE = "meta/stats.json"
EPISODE_STATS_FILE = "meta/episodes_stats.jsonl"
# A stored mean or spread is stale if it is off by this share of the true spread; a quantile, of q99 − q01.
STALE = 0.25
WRONG_QUANTILE = 0.1


@dataclass(frozen=True)
class Spread:
    """Of one vector: `rows` taken at even steps through the corpus, and the true extremes."""

    rows: Floats
    low: Floats
    high: Floats

    @classmethod
    def merged(cls, parts: Sequence["Spread"]) -> "Spread":
        lows = [part.low for part in parts]
        highs = [part.high for part in parts]
        return cls(np.vstack([part.rows for part in parts]), np.min(lows, axis=0), np.max(highs, axis=0))


def check_spread(role: str, channels: Sequence[Channel], spread: Spread) -> Iterator[Symptom]:
    low, high = np.quantile(spread.rows, [0.01, 0.99], axis=0)
    ranges = spread.high - spread.low
    if constant := [channel.name for channel, own in zip(channels, ranges, strict=True) if not own]:
        yield Symptom(
            Fault.CONSTANT, f"{len(constant)} of {len(channels)} values: {some_of(constant, 4)}", subject=role
        )
    narrow = []
    for channel, middle, whole in zip(channels, high - low, ranges, strict=True):
        # Deltas are small by nature, so only their like can say what is too small.
        widest = max(own for other, own in zip(channels, high - low, strict=True) if other.unit == channel.unit)
        if whole and not channel.on_off and middle <= (1e-3 * widest if channel.kind.relative else NEGLIGIBLE):
            narrow.append(f"{channel.name} ({middle:.2g})")
    if narrow:
        yield Symptom(Fault.NEAR_CONSTANT, f"q99 − q01 is tiny for {some_of(narrow, 6)}", subject=role)


def check_presence(meta: Metadata) -> Iterator[Symptom]:
    pooled, by_episode = ((meta.root / name).is_file() for name in (STATS_FILE, EPISODE_STATS_FILE))
    if not (pooled or by_episode):
        yield Symptom(Fault.NO_STATISTICS, f"there is no {STATS_FILE}", file=STATS_FILE)
    elif meta.version == "v2.1" and not by_episode:
        measured = "v2.1 loaders read meta/episodes_stats.jsonl, and there is only stats.json"
        yield Symptom(Fault.NO_STATISTICS, measured, subject="for each episode")
    if by_episode and not meta.joined and _ends_in_a_cut_line(meta.root / EPISODE_STATS_FILE):
        yield Symptom(Fault.DAMAGED_METADATA, f"the last line of {EPISODE_STATS_FILE} is cut", file=EPISODE_STATS_FILE)


def _ends_in_a_cut_line(path: Path) -> bool:
    last = b"".join(deque(read_lines(path), maxlen=1))
    return last.count(b"{") > last.count(b"}")


def check_stored(corpus: Corpus, spreads: Sequence[Spread]) -> Iterator[Symptom]:
    """`spreads` are of the action and of the state."""
    for vector, spread in zip((corpus.action, corpus.state), spreads, strict=True):
        try:
            stored = read_statistics(corpus.meta, vector.columns)
        except DatasetError as error:
            yield Symptom(Fault.DAMAGED_METADATA, cause_of(error.cause, corpus.root), file=STATS_FILE)
            return
        for key, figures in stored.items():
            place = vector.slices[key]
            yield from _compared(
                key, vector.names[place], figures, spread.rows[:, place], corpus.meta.episodes.lengths.sum()
            )


def _compared(
    key: str, names: Sequence[str], figures: Mapping[str, Any], rows: Floats, frames: int
) -> Iterator[Symptom]:
    true = {"mean": rows.mean(axis=0, dtype=float), "std": rows.std(axis=0, dtype=float)}
    ordered = np.sort(rows.T)
    true |= dict(zip(QUANTILES, quantiles_of(ordered, *QUANTILES.values()), strict=True))
    stored = {name: np.ravel(figures[name]) for name in true if name in figures}
    if odd := [
        name
        for name, own in stored.items()
        if len(own) != len(names) or own.dtype.kind not in "fi" or np.isnan(own).any()
    ]:
        yield Symptom(Fault.STALE_STATISTICS, f"the {odd[0]} of {key} is not {len(names)} numbers", file=STATS_FILE)
        return
    errors = {}
    for name, own in stored.items():
        if name in QUANTILES:
            # Where values are sparse, a sample's quantile is far from the true one, though its rank is near.
            low, high = quantiles_of(ordered, QUANTILES[name] - 0.005, QUANTILES[name] + 0.005)
            scale = WRONG_QUANTILE * (true["q99"] - true["q01"] + NEGLIGIBLE)
            errors[name] = np.maximum(low - own, own - high) / scale
        else:
            errors[name] = np.abs(own - true[name]) / (STALE * true["std"] + NEGLIGIBLE)
    for fault, kinds in ((Fault.STALE_STATISTICS, ("mean", "std")), (Fault.WRONG_QUANTILES, ("q01", "q99"))):
        if wrong := [name for name in kinds if name in errors and errors[name].max() > 1]:
            name = max(wrong, key=lambda name: errors[name].max())
            at = errors[name].argmax()
            measured = (
                f"the {name} of {names[at]} in {key} is stored as {stored[name][at]:.4g}, and is {true[name][at]:.4g}"
            )
            yield Symptom(fault, measured, file=STATS_FILE)
            return
    if (count := np.ravel(figures.get("count", frames))[0]) != frames:
        yield Symptom(Fault.STALE_COUNTS, f"the statistics of {key} cover {count} rows, not {frames}", file=STATS_FILE)
