"""A dataset as it would be with some `Edits`. Episodes keep their numbers, and nothing is written."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from demosmith.arrays import Ints, Picture
from demosmith.corpus.base import Corpus
from demosmith.corpus.catalog import Catalog, EpisodeList
from demosmith.corpus.columns import column_like, column_values
from demosmith.corpus.combined import episode_at, part_starts
from demosmith.corpus.edits import Edits
from demosmith.corpus.features import LANGUAGE_PERSISTENT, TASK_ANNOTATION
from demosmith.corpus.opening import joined, rebuilt_by
from demosmith.corpus.reading import reading_episode
from demosmith.corpus.skills import Segment
from demosmith.corpus.vectors import Columns
from demosmith.corpus.video import Clip

# Flags that mark where an episode begins and ends, and so move with its ends.
_BEGINS = re.compile(r"is_first")
_ENDS = re.compile(r"(next\.)?(dones?|is_last|is_terminal|terminated|truncated)")


class EditedCorpus(Corpus):
    """Annotations in its metadata still count the `recorded` frames; an export moves them."""

    def __init__(self, recorded: Corpus, edits: Edits) -> None:
        self._recorded = recorded
        super().__init__(
            _edited_catalog(recorded.meta, edits), Columns(recorded.action.columns, recorded.state.columns)
        )
        self.edits = edits
        self.place = recorded.place
        self.notes = recorded.notes
        self.metadata_files = recorded.metadata_files
        self.reopen = rebuilt_by(EditedCorpus, recorded, edits)
        self._task_numbers = {text: number for number, text in self.meta.tasks.items()}

    @property
    def recorded(self) -> Corpus:
        return self._recorded

    def table(self, index: int, columns: Sequence[str] | None = None) -> pa.Table:
        rows = self._recorded.table(index, columns)
        with reading_episode(self.file(index), index):
            if index in self.edits.tasks:
                rows = self._reworded(index, rows)
            return _trimmed(rows, self.edits.trim[index], self.fps) if index in self.edits.trim else rows

    def file(self, index: int) -> Path:
        return self._recorded.file(index)

    def video_file(self, index: int, camera: str) -> Path | None:
        return self._recorded.video_file(index, camera)

    def clip(self, index: int, camera: str) -> Clip | None:
        clip, kept = self._recorded.clip(index, camera), self.edits.trim.get(index)
        return Clip(clip.video, clip.numbers[kept.start : kept.stop]) if clip and kept else clip

    def pictures(self, index: int, camera: str, frames: Ints, size: int | Ints | None = None) -> Iterator[Picture]:
        return self._recorded.pictures(index, camera, frames + self.first_frame(index), size)

    def depth_maps(self, index: int, camera: str, frames: Ints) -> Iterator[NDArray[Any]]:
        return self._recorded.depth_maps(index, camera, frames + self.first_frame(index))

    def segments(self, index: int) -> list[Segment]:
        first, length = self.first_frame(index), self.lengths[index]
        segments = self._recorded.segments(index)
        if index not in self.edits.trim:
            return segments
        moved = (replace(own, start=max(own.start - first, 0), stop=min(own.stop - first, length)) for own in segments)
        return [segment for segment in moved if segment.start < segment.stop]

    @property
    def annotated(self) -> Iterable[int]:
        return self._recorded.annotated

    def lost_with(self, cameras: Iterable[str]) -> Mapping[int, str]:
        return self._recorded.lost_with(cameras)

    def tasks_in_rows(self) -> Mapping[int, str]:
        return {index: self.edits.tasks.get(index, text) for index, text in self._recorded.tasks_in_rows().items()}

    def _has_files(self, camera: str) -> bool:
        return any(own.present for own in self._recorded.cameras if own.name == camera)

    def _reworded(self, index: int, rows: pa.Table) -> pa.Table:
        """Whatever names the old task names the new one. Sub-steps keep their labels."""
        recorded = self._recorded
        old, new = recorded.task_in(index, recorded.table(index, ["task_index"])), self.edits.tasks[index]
        numbers = [number for number, text in recorded.meta.tasks.items() if text == old]
        for place, (key, column) in enumerate(zip(rows.column_names, rows.columns, strict=True)):
            if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
                changed = pc.if_else(pc.equal(column, old), pa.scalar(new, column.type), column) if old else column
            elif key == "task_index" or TASK_ANNOTATION.fullmatch(key):
                values = column_values(column)
                # Rows of one label are the episode's task, even if the list of tasks lacks it.
                is_old = np.isin(values, numbers) | (key == "task_index" and not np.ptp(values) and not numbers)
                changed = column_like(np.where(is_old, self._task_numbers[new], values), column)
            else:
                continue
            rows = rows.set_column(place, key, changed)
        return rows


def edited(corpus: Corpus, edits: Edits) -> Corpus:
    """The `edits` go by the numbers of the corpus, which may be of several datasets."""
    return joined(edited_parts(corpus.parts, edits), type(corpus)) if edits else corpus


def edited_parts(parts: Sequence[Corpus], edits: Edits) -> list[Corpus]:
    """Several datasets are numbered from 0, one after another."""
    starts = part_starts(parts)

    def number_in(part: Corpus, number: int) -> int | None:
        holder, index = episode_at(parts, starts, number)
        return index if holder is part else None

    shares = [edits] if len(parts) == 1 else [edits.renumbered(partial(number_in, part)) for part in parts]
    return [EditedCorpus(part.recorded, own) if own else part.recorded for part, own in zip(parts, shares, strict=True)]


def _edited_catalog(meta: Catalog, edits: Edits) -> Catalog:
    lines = []
    for index, record in meta.episodes.items():
        line = dict(record.fields)
        if index in edits.trim:
            line["length"] = len(edits.trim[index])
        if text := edits.tasks.get(index):
            old = meta.task_of(index)
            line = {
                key: text if old and isinstance(value, str) and value == old else value for key, value in line.items()
            }
            listed = [text if own == old else own for own in record.tasks]
            line["tasks"] = listed if text in listed or meta.states_tasks else [text]
            line |= {"task_name": text} if "task_name" in line else {}
        lines.append(line)
    added = sorted(set(edits.tasks.values()) - set(meta.tasks.values()))
    tasks = {**meta.tasks, **dict(enumerate(added, max(meta.tasks, default=-1) + 1))}
    numbers = {text: number for number, text in tasks.items()}
    for line in (
        line for line in lines if type(line.get("task_index")) is int and line["episode_index"] in edits.tasks
    ):
        line["task_index"] = numbers[edits.tasks[line["episode_index"]]]
    info = dict(meta.info)
    if isinstance(stated := info.get("high_level_instruction"), dict):
        info["high_level_instruction"] = stated | {str(index): text for index, text in edits.tasks.items()}
    episodes = EpisodeList(lines, meta.root) if edits.trim or edits.tasks else meta.episodes
    return replace(meta, episodes=episodes, tasks=tasks, info=info)


def _trimmed(rows: pa.Table, kept: range, fps: float) -> pa.Table:
    """The episode then begins at frame 0 and time 0."""
    cut = rows.slice(kept.start, len(kept))
    for place, key in enumerate(rows.column_names if len(cut) else ()):
        if key == LANGUAGE_PERSISTENT:
            cut = cut.set_column(place, key, _earlier(cut[key].combine_chunks(), kept.start / fps))
        elif key in ("timestamp", "frame_index") or _BEGINS.fullmatch(key) or _ENDS.fullmatch(key):
            values, whole = column_values(cut[key]).copy(), column_values(rows[key])
            if _BEGINS.fullmatch(key):
                values[0] = whole[0]
            elif _ENDS.fullmatch(key):
                values[-1] = whole[-1]
            else:
                values -= values[0] - whole[0]
            cut = cut.set_column(place, key, column_like(values, cut[key]))
    return cut


def _earlier(lists: pa.Array, seconds: float) -> pa.Array:
    """Each entry of lerobot's persistent language carries the time at which it began."""
    lists = lists.take(np.arange(len(lists)))
    entries = lists.flatten()
    began = entries.field("timestamp")
    times = pa.array(np.maximum(began.to_numpy(zero_copy_only=False) - seconds, 0)).cast(began.type, safe=False)
    fields = [times if field.name == "timestamp" else entries.field(field.name) for field in entries.type]
    return pa.ListArray.from_arrays(
        lists.offsets, pa.StructArray.from_arrays(fields, fields=list(entries.type)), lists.type
    )
