"""The rows that a plan serves, worked out once into a file that all loader workers map."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demosmith.corpus import BOOKKEEPING, is_numeric, reading_episode
from demosmith.corpus.columns import column_values, vector_column
from demosmith.corpus.relative import Relative, chunk_stride
from demosmith.corpus.statistics import Batch, Statistics, corpus_statistics, exact_statistics, shaped
from demosmith.errors import UsageError
from demosmith.motion.channels.other_columns import other_columns
from demosmith.retiming.annotations import Annotations, is_by_episode
from demosmith.retiming.apply import Retimer
from demosmith.retiming.clock import Clock, annotation_clock
from demosmith.retiming.plan import Plan

# Where each sample's pictures are in the source. The frame counts from the start of a trim.
SOURCE_FRAME = "source/frame"
SOURCE_TIME = "source/time"


class Samples:
    """A whole-episode plan serves the rows of its export. A `paper` plan serves the recorded rows that it keeps.

    `fields` and `info` have the annotations that moved with the frames: by episode, and by entry of `info.json`.
    """

    def __init__(self, plan: Plan, episodes: Sequence[int]) -> None:
        self.plan = plan
        self.episodes = list(episodes)
        meta = plan.corpus.meta
        self.features = {key: meta.features[key] for key in meta.features if key not in meta.keys_of("video", "image")}
        self._retimer = Retimer(plan.corpus, plan.channels).with_rules_for(other_columns(plan.corpus), self.episodes)
        self._annotations = Annotations(meta.fps, meta.fps)
        self.fields: dict[int, dict[str, Any]] = {}
        self.info: dict[str, dict[str, Any]] = {
            key: {} for key in meta.info if is_by_episode(key, meta.info[key], meta)
        }
        self._build()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_file"}

    def arrays(self, position: int) -> dict[str, NDArray[Any] | pa.Array]:
        """The columns of the episode at this `position`. Numbers are views of the file, in the feature's shape."""
        batch = self._file.get_batch(position)
        return {key: self._array(key, column) for key, column in zip(batch.schema.names, batch.columns, strict=True)}

    def table(self) -> pa.Table:
        return self._file.read_all().drop_columns([SOURCE_FRAME, SOURCE_TIME])

    def statistics(self, relative: Relative | None) -> dict[str, Statistics]:
        statistics = corpus_statistics(self._numbers)
        if not self.plan.whole_episode:
            statistics |= corpus_statistics(lambda: self._chunk_actions(relative))
        elif relative:
            statistics[relative.action] = relative.statistics(
                int(self.starts[-1]), lambda work: [work(self._numbers())]
            )
        return self._shaped(statistics)

    def episode_statistics(self) -> Iterator[tuple[int, dict[str, Statistics]]]:
        for index, numbers in zip(self.episodes, self._numbers(), strict=True):
            yield index, self._shaped({key: exact_statistics(values) for key, values in numbers.items()})

    def _shaped(self, statistics: Mapping[str, Statistics]) -> dict[str, Statistics]:
        return {key: shaped(figures, self.features[key]["shape"]) for key, figures in statistics.items()}

    def _numbers(self) -> Iterator[Batch]:
        keys = [key for key in self._file.schema.names if key in self.features and is_numeric(self.features[key])]
        for position in range(len(self.episodes)):
            rows = pa.table(self._file.get_batch(position))
            yield {key: column_values(rows[key]) for key in keys}

    def _chunk_actions(self, relative: Relative | None) -> Iterator[Batch]:
        stride = chunk_stride(int(self.starts[-1]), self.plan.chunk_size)
        for position, index in enumerate(self.episodes):
            planned = self.plan.planned(index)
            frames = self.arrays(position)[SOURCE_FRAME][::stride]
            actions, is_pad = planned.chunks(frames, self.plan.chunk_size)
            if relative:
                actions = actions - relative.anchors(planned.episode.states[frames])[:, None]
            yield {key: actions[~is_pad][:, columns] for key, columns in self.plan.corpus.action.slices.items()}

    @cached_property
    def _file(self) -> pa.RecordBatchFileReader:
        if not self._path.exists():  # this is a copy that has outlived its original
            self._build()
        return pa.ipc.open_file(pa.memory_map(str(self._path)))

    def _build(self) -> None:
        folder = scratch_folder(self)
        self._path = folder / "samples.arrow"
        starts = [0]
        first = self._batch(self.episodes[0], 0)
        try:
            with pa.ipc.new_file(str(self._path), first.schema) as writer:
                for index in self.episodes:
                    batch = self._batch(index, starts[-1]).cast(first.schema)
                    writer.write_batch(batch)
                    starts.append(starts[-1] + len(batch))
        except OSError as error:
            raise UsageError(
                f"cannot write the retimed rows to {folder}: {error}.\nSet TMPDIR to a folder with more room."
            ) from error
        self.starts = np.array(starts)

    def _batch(self, index: int, start: int) -> pa.RecordBatch:
        corpus = self.plan.corpus
        recorded = corpus.rows(index, [*self.features, "timestamp"])
        stamps = corpus.recorded.table(index, ["timestamp"]) if index in corpus.edits.trim else recorded
        planned = self.plan.match(corpus.episode_from(index, recorded))
        clock = planned.timing.clock
        rows = recorded.select([key for key in recorded.column_names if key not in BOOKKEEPING or key == "task_index"])
        if self.plan.whole_episode:
            frames = clock.nearest_frames
            numbers = np.arange(len(clock))
        else:
            numbers = frames = np.flatnonzero(clock.durations > 0)
            clock = Clock.from_durations((clock.durations > 0) * 1.0)
        self._move_annotations(index, annotation_clock(corpus, index, clock))
        rows = self._retimer.retimed(rows, planned.episode, clock, planned.solved)
        with reading_episode(corpus.file(index), index):
            times = column_values(stamps["timestamp"])[frames + corpus.first_frame(index), 0].astype(np.float64)
            columns = {key: _as_loaded(rows[key], self.features.get(key)) for key in rows.column_names}
        columns |= {"timestamp": (numbers / corpus.fps).astype(np.float32), "frame_index": numbers}
        columns |= {"episode_index": np.full(len(rows), index), "index": start + np.arange(len(rows))}
        return pa.record_batch(columns | {SOURCE_FRAME: frames, SOURCE_TIME: times})

    def _move_annotations(self, index: int, clock: Clock | None) -> None:
        meta = self.plan.corpus.meta
        recorded = self.plan.corpus.recorded.meta.episodes[index].fields
        moved = self._annotations.moved(dict(meta.episodes[index].fields), clock)
        self.fields[index] = {key: value for key, value in moved.items() if value != recorded.get(key)}
        for key, entries in self.info.items():
            if str(index) in meta.info[key]:
                entries[str(index)] = self._annotations.moved(meta.info[key][str(index)], clock, key)

    def _array(self, key: str, column: pa.Array) -> NDArray[Any] | pa.Array:
        if pa.types.is_fixed_size_list(column.type) and is_numeric(self.features[key]):
            return column_values(pa.chunked_array([column])).reshape(len(column), *self.features[key]["shape"])
        return column.to_numpy(zero_copy_only=False) if pa.types.is_primitive(column.type) else column


def scratch_folder(owner: object) -> Path:
    """A temporary folder that lasts as long as its `owner`."""
    folder = tempfile.mkdtemp(prefix="demosmith-samples-")
    weakref.finalize(owner, _remove, folder, os.getpid())
    return Path(folder)


def _as_loaded(column: pa.ChunkedArray, feature: Any) -> pa.Array:
    """lerobot turns all numbers into float32, int64 or bool."""
    if not feature or not is_numeric(feature):
        return column.combine_chunks()
    values = column_values(column)
    return vector_column(values.astype({"f": np.float32, "b": bool}.get(values.dtype.kind, np.int64)))


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked worker inherits this finaliser
        shutil.rmtree(folder, ignore_errors=True)
