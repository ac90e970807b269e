"""The rows that a plan serves, worked out once into files that all loader workers map."""

import itertools
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demosmith.arrays import Ints
from demosmith.corpus import is_numeric
from demosmith.corpus.columns import column_values
from demosmith.corpus.relative import Relative, chunk_stride
from demosmith.corpus.statistics import Batch, Statistics, corpus_statistics, exact_statistics, shaped
from demosmith.errors import UsageError
from demosmith.motion.channels.other_columns import other_columns
from demosmith.retiming.annotations import Annotations, is_by_episode
from demosmith.retiming.apply import Retimer
from demosmith.retiming.clock import Clock, annotation_clock
from demosmith.retiming.plan import Plan
from demosmith.trainers.served_rows import SOURCE_FRAME, SOURCE_TIME, Chunker, ServedRows
from demosmith.trainers.shelf import Shelf


class Samples:
    """A whole-episode plan serves the rows of its export. A `paper` plan serves the recorded rows that it keeps.

    `fields` and `info` have the annotations that moved with the frames: by episode, and by entry of `info.json`.
    """

    def __init__(self, plan: Plan, episodes: Sequence[int], processes: int | None = None) -> None:
        self.plan = plan
        self.episodes = list(episodes)
        meta = plan.corpus.meta
        self.features = {key: meta.features[key] for key in meta.features if key not in meta.keys_of("video", "image")}
        self._processes = processes
        retimer = Retimer(plan.corpus, plan.channels).with_rules_for(other_columns(plan.corpus), self.episodes)
        self._served = ServedRows(plan, retimer, self.features)
        self._annotations = Annotations(meta.fps, meta.fps)
        self.fields: dict[int, dict[str, Any]] = {}
        self.info: dict[str, dict[str, Any]] = {
            key: {} for key in meta.info if is_by_episode(key, meta.info[key], meta)
        }
        self._build()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_file"}

    def episode(self, position: int) -> tuple[dict[str, NDArray[Any] | pa.Array], Chunker | None]:
        """Its columns, and under `paper` its chunker. Numbers are views of the file, in the feature's shape."""
        batch = self._file.get_batch(position)
        columns = {key: self._array(key, column) for key, column in zip(batch.schema.names, batch.columns, strict=True)}
        return columns, None if self.plan.whole_episode else self._chunkers[position]

    def source_frames(self, position: int) -> Ints:
        frames: Ints = self._file.get_batch(position)[SOURCE_FRAME].to_numpy()
        return frames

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
            frames = self.source_frames(position)[::stride]
            actions, is_pad = self._chunkers[position].chunks(frames)
            if relative:
                actions = actions - relative.anchors(self.plan.planned(index).episode.states[frames])[:, None]
            yield {key: actions[~is_pad][:, columns] for key, columns in self.plan.corpus.action.slices.items()}

    @cached_property
    def _file(self) -> pa.RecordBatchFileReader:
        if not self._path.exists():  # this is a copy that has outlived its original
            self._build()
        self._chunkers.open()
        return pa.ipc.open_file(pa.memory_map(str(self._path)))

    def _build(self) -> None:
        folder = scratch_folder(self)
        self._path = folder / "samples.arrow"
        self._chunkers: Shelf[Chunker] = Shelf(folder / "chunkers.pickle")
        starts = [0]
        served = self._served.of_all(self.episodes, self._processes)
        first = next(served)
        schema = first.rows.schema
        try:
            with closing(served), pa.ipc.new_file(str(self._path), schema) as writer:
                for index, (batch, clock, chunker) in zip(self.episodes, itertools.chain([first], served), strict=True):
                    numbers = pa.array(starts[-1] + np.arange(len(batch)))
                    writer.write_batch(batch.cast(schema).set_column(schema.get_field_index("index"), "index", numbers))
                    starts.append(starts[-1] + len(batch))
                    if chunker:
                        self._chunkers.append(chunker)
                    self._move_annotations(index, annotation_clock(self.plan.corpus, index, clock))
        except OSError as error:
            raise UsageError(
                f"cannot write the retimed rows to {folder}: {error}.\nSet TMPDIR to a folder with more room."
            ) from error
        self.starts = np.array(starts)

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


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked worker inherits this finaliser
        shutil.rmtree(folder, ignore_errors=True)
