"""Statistics of action chunks relative to the state. lerobot stores them under `action`, with no mark."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.corpus.base import Corpus
from demosmith.corpus.lerobot.metadata import stored_statistics
from demosmith.corpus.statistics import Batch, ShardWork, Statistics, merged_statistics
from demosmith.corpus.vectors import STATE_COLUMNS
from demosmith.errors import DatasetError, UsageError, some_of

MAX_CHUNK = 1000
# Chunks overlap, so all but their extremes are measured on about this many rows, or on one for each frame.
MAX_CHUNK_ROWS = 4_000_000
SAMPLE_EPISODES = 24
SAMPLE_FRAMES = 50_000
# If the stored count fits no chunk size, these are tried, and the figures must be this near.
USUAL_CHUNKS = (1, 4, 8, 10, 16, 20, 25, 30, 32, 40, 50, 64, 100)
NEAR = 0.2
TIE = 0.02


@dataclass(frozen=True)
class Relative:
    """row = action[t + k] − mask · state[t] for each k < `chunk`, over the chunks that end within their episode.

    Values are paired by their place, as lerobot and openpi pair them. `action` and `state` name the columns.
    """

    chunk: int
    mask: tuple[bool, ...]
    action: str
    state: str

    def anchors(self, states: Floats) -> Floats:
        return states[:, : len(self.mask)] * np.array(self.mask)

    def statistics(self, frames: int, for_each_shard: Callable[[ShardWork], Iterable[Any]]) -> Statistics:
        """Each batch must be one episode. If none is as long as the chunk, the chunk is halved."""
        merged = merged_statistics(lambda work: for_each_shard(partial(self._on, work, frames)))
        if not merged:
            return replace(self, chunk=self.chunk // 2).statistics(frames, for_each_shard)
        starts = np.rint(merged["starts"]["mean"] * merged["starts"]["count"]).astype(np.int64)
        return merged["rows"] | {
            "min": merged["ends"]["min"],
            "max": merged["ends"]["max"],
            "count": starts * self.chunk,
        }

    def _on(self, work: ShardWork, frames: int, episodes: Iterable[Batch]) -> Any:
        chunk = self.chunk
        stride = chunk_stride(frames, chunk)

        def batches() -> Iterator[Batch]:
            for episode in episodes:
                actions = episode[self.action]
                if (starts := len(actions) - chunk + 1) > 0:
                    anchors = self.anchors(episode[self.state][:starts])
                    ends = [pick.reduce(_over_chunks(pick, actions, chunk) - anchors) for pick in (np.fmin, np.fmax)]
                    rows = _chunks(actions, chunk, stride) - anchors[::stride, None]
                    yield {"rows": np.concatenate(rows), "ends": np.array(ends), "starts": np.array([[starts]])}

        return work(batches())


def chunk_stride(frames: int, chunk: int) -> int:
    return min(frames * chunk // MAX_CHUNK_ROWS + 1, chunk)


def chosen_relative(corpus: Corpus, chunk: int | None) -> Relative | None:
    """What `--relative` asks for: with None, what the dataset stores, and with 0, absolute actions.

    The values that stay absolute are the dataset's if it shows them, and otherwise lerobot's default: grippers by name.
    """
    if chunk is not None and not 0 <= chunk <= MAX_CHUNK:
        raise UsageError(f"--relative is {chunk}.\nGive the policy's chunk size, up to {MAX_CHUNK}, or 0 for absolute.")
    stored = None if chunk == 0 else stored_relative(corpus)
    if not chunk:
        return stored
    if chunk > (longest := corpus.meta.episodes.lengths.max()):
        corpus.notes.add(f"The longest episode has {longest} frames, so the chunk of {chunk} is halved until it fits.")
    if not (columns := _columns(corpus)):
        joinable = len(corpus.state.names) >= len(corpus.action.names)
        raise UsageError(
            "--relative subtracts the state from the action value by value, which takes one column of each, with a "
            f"state at least as wide. The action has {len(corpus.action.names)} values in "
            f"{some_of(corpus.action.columns)}, and the state {len(corpus.state.names)} in "
            f"{some_of(corpus.state.columns) or 'no column'}.\n"
            f"Leave it out{', or join their parts first with `demosmith export --for lerobot`' * joinable}."
        )
    return Relative(chunk, stored.mask if stored else _usual_mask(corpus), *columns)


def stored_relative(corpus: Corpus, statistics: Mapping[str, Mapping[str, Any]] | None = None) -> Relative | None:
    """Recognise relative `statistics`, by default the dataset's own, by comparing them with a few of its episodes."""
    if not (columns := _columns(corpus)):
        return None
    figures = (statistics or stored_statistics(corpus.meta, columns[:1])).get(columns[0]) or {}
    try:
        stored = np.array([figures["mean"], figures["std"]], float).reshape(2, len(corpus.action.names))
        count = float(np.ravel(figures.get("count", 0))[0])
    except (KeyError, IndexError, TypeError, ValueError):
        return None
    if not np.isfinite(stored).all() or not (sample := _sample(corpus)):
        return None
    counted = _chunks_of_count(corpus.meta.episodes.lengths, count)
    absolute = _distances(stored, np.vstack([actions for actions, _ in sample]))
    if not counted and absolute.mean() < NEAR / 2:
        return None
    fits: list[tuple[float, int, Floats]] = []
    for chunk in counted or USUAL_CHUNKS:
        stride = chunk // 2 + 1
        rows = [
            _chunks(a, chunk, stride) - s[: len(a) - chunk + 1 : stride, None] for a, s in sample if len(a) >= chunk
        ]
        if rows:
            relative = _distances(stored, np.concatenate(rows).reshape(-1, stored.shape[1]))
            fits.append((float(np.minimum(relative, absolute).mean()), chunk, absolute - relative))
    distance, chunk, nearer = min(fits, key=lambda fit: fit[0], default=(np.inf, 0, 0 * absolute))
    is_proven = counted or distance < min(NEAR, absolute.mean() / 2)
    # A value that is idle in the sample fits both alike.
    mask = np.where(np.abs(nearer) > TIE, nearer > 0, _usual_mask(corpus))
    return Relative(chunk, tuple(mask.tolist()), *columns) if is_proven and (nearer > TIE).any() else None


def _usual_mask(corpus: Corpus) -> tuple[bool, ...]:
    return tuple("gripper" not in name.lower() for name in corpus.action.names)


def _columns(corpus: Corpus) -> tuple[str, str] | None:
    if len(corpus.action.columns) != 1 or not corpus.state.columns:
        return None
    state = corpus.state.columns[0]
    is_whole = state in STATE_COLUMNS or len(corpus.state.columns) == 1
    is_wide_enough = corpus.state.slices[state].stop >= len(corpus.action.names)
    return (corpus.action.columns[0], state) if is_whole and is_wide_enough else None


def _sample(corpus: Corpus) -> Sequence[tuple[Floats, Floats]]:
    """The actions of some episodes, and as many values of their states. Unreadable episodes are passed over."""
    indices, lengths = corpus.meta.episodes.indices, corpus.meta.episodes.lengths
    count = int(np.clip(SAMPLE_FRAMES // max(lengths.mean(), 1), 3, SAMPLE_EPISODES))
    sample = []
    for index in np.unique(indices[np.linspace(0, len(indices) - 1, count).astype(np.intp)]).tolist():
        try:
            episode = corpus.episode_from(index, corpus.table(index, corpus.episode_columns))
        except DatasetError:
            continue
        if np.isfinite(episode.actions).all() and np.isfinite(episode.states).all():
            sample.append((episode.actions, episode.states[:, : episode.actions.shape[1]]))
    return sample


def _chunks_of_count(lengths: Ints, count: float) -> list[int]:
    """The chunk sizes over 1 that give `count` rows."""
    sizes, repeats = np.unique(lengths, return_counts=True)
    chunks = np.arange(2, min(MAX_CHUNK, sizes[-1]) + 1)
    counts = chunks * (np.maximum(sizes - chunks[:, None] + 1, 0) @ repeats)
    return chunks[(counts == count) & (count != lengths.sum())].tolist()


def _distances(stored: Floats, rows: Floats) -> Floats:
    """For each value, how far the stored mean and deviation are from those of the rows, in deviations."""
    measured = np.array([rows.mean(axis=0), rows.std(axis=0)])
    scale = np.abs(stored[1]) + measured[1] + 1e-4 * np.abs(stored[0]) + 1e-9
    return (np.abs(stored - measured).sum(axis=0) / scale).clip(max=2)


def _chunks(actions: Floats, chunk: int, stride: int) -> Floats:
    return actions[np.arange(0, len(actions) - chunk + 1, stride)[:, None] + np.arange(chunk)]


def _over_chunks(pick: np.ufunc, actions: Floats, chunk: int) -> Floats:
    """The least or greatest action of each chunk, by doubling the span."""
    span = 1
    while span < chunk:
        step = min(span, chunk - span)
        actions = pick(actions[:-step], actions[step:])
        span += step
    return actions
