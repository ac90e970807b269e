"""Each episode's rows as a plan serves them. Several processes work out those of a large corpus."""

import multiprocessing
import os
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from demosmith.arrays import Floats, Ints, Mask
from demosmith.corpus import BOOKKEEPING, is_numeric, reading_episode
from demosmith.corpus.columns import column_values, vector_column
from demosmith.retiming.apply import Retimer
from demosmith.retiming.clock import Clock
from demosmith.retiming.controller import Solved
from demosmith.retiming.plan import Plan
from demosmith.retiming.timing import Timing
from demosmith.retiming.tracks import Track
from demosmith.running.machine import usable_cores

# Where each sample's pictures are in the source. The frame counts from the start of a trim.
SOURCE_FRAME = "source/frame"
SOURCE_TIME = "source/time"
FRAMES_PER_SHARD = 50_000
# Fewer frames are done before workers have started, and more processes only wait for the one that writes.
FEWEST_FOR_WORKERS = 200_000
MAX_PROCESSES = 8


class Chunker(NamedTuple):
    """All that an episode's chunks are made from. `recorded` are its actions before retiming."""

    recorded: Floats
    timing: Timing
    track: Track
    solved: Solved | None

    def chunks(self, frames: Ints | int) -> tuple[Floats, Mask]:
        return self.timing.chunks(self.track, frames, self.timing.chunk, self.solved)


class Served(NamedTuple):
    """An episode's `rows`, whose `index` counts from its own start. A whole-episode plan needs no `chunker`."""

    rows: pa.RecordBatch
    clock: Clock
    chunker: Chunker | None


@dataclass(frozen=True)
class ServedRows:
    plan: Plan
    retimer: Retimer
    features: Mapping[str, Mapping[str, Any]]

    def of_all(self, episodes: Sequence[int], processes: int | None) -> Generator[Served, None, None]:
        corpus = self.retimer.corpus
        is_small = sum(corpus.lengths[index] for index in episodes) < FEWEST_FOR_WORKERS
        if is_small or (processes := processes or _usual_processes()) == 1:
            yield from map(self.of, episodes)
            return
        from demosmith.corpus.shards import collect_notes, shards_of, with_notes  # loaders otherwise need no locks
        from demosmith.running.job import Job, Workers

        shards = shards_of(corpus.lengths, episodes, FRAMES_PER_SHARD)
        with Job(None, Workers(processes)) as job:
            for read in job.stream(partial(with_notes, corpus, self._of_shard), shards, "", len(shards)):
                yield from collect_notes(corpus, read())

    def of(self, index: int) -> Served:
        corpus = self.retimer.corpus
        recorded = corpus.rows(index, [*self.features, "timestamp"])
        stamps = corpus.recorded.table(index, ["timestamp"]) if index in corpus.edits.trim else recorded
        planned = self.plan.match(corpus.episode_from(index, recorded))
        clock = planned.timing.clock
        rows = recorded.select([key for key in recorded.column_names if key not in BOOKKEEPING or key == "task_index"])
        if self.plan.whole_episode:
            frames = clock.nearest_frames
            numbers = np.arange(len(clock))
            chunker = None
        else:
            numbers = frames = np.flatnonzero(clock.durations > 0)
            clock = Clock.from_durations((clock.durations > 0) * 1.0)
            chunker = Chunker(planned.episode.actions, planned.timing, planned.actions, planned.solved)
        rows = self.retimer.retimed(rows, planned.episode, clock, planned.solved)
        with reading_episode(corpus.file(index), index):
            times = column_values(stamps["timestamp"])[frames + corpus.first_frame(index), 0].astype(np.float64)
            columns = {key: _as_loaded(rows[key], self.features.get(key)) for key in rows.column_names}
        columns |= {"timestamp": (numbers / corpus.fps).astype(np.float32), "frame_index": numbers}
        columns |= {"episode_index": np.full(len(rows), index), "index": np.arange(len(rows))}
        # A copy of the clock has none of the arrays that it cached.
        return Served(pa.record_batch(columns | {SOURCE_FRAME: frames, SOURCE_TIME: times}), replace(clock), chunker)

    def _of_shard(self, episodes: Sequence[int]) -> list[Served]:
        return list(map(self.of, episodes))


def _usual_processes() -> int:
    """A loader's worker may start none, and the ranks of a distributed training share the machine."""
    if multiprocessing.current_process().daemon:
        return 1
    return min(max(usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1), MAX_PROCESSES)


def _as_loaded(column: pa.ChunkedArray, feature: Any) -> pa.Array:
    """lerobot turns all numbers into float32, int64 or bool."""
    if not feature or not is_numeric(feature):
        return column.combine_chunks()
    values = column_values(column)
    return vector_column(values.astype({"f": np.float32, "b": bool}.get(values.dtype.kind, np.int64)))
