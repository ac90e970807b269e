"""Whether a LeRobot episode's table agrees with the metadata in its length, columns and indices."""

import math
from collections.abc import Iterator

import numpy as np

from demosmith.auditing.check import Check, DatasetData, EpisodeData, Fault, Occurrence
from demosmith.auditing.remedies import EXPORT, Remedy, Step
from demosmith.corpus import BOOKKEEPING, numeric_columns
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.errors import some_of

WRONG_LENGTH = Fault(
    "wrong-length",
    "error",
    "Tables differ in length from the metadata",
    EXPORT,
    explains=("row-ranges", "wrong-indices", "video-offsets", "annotation-ranges"),
)
MISSING_COLUMN = Fault("missing-column", "error", "A column that loaders need is missing", EXPORT)
WRONG_INDICES = Fault("wrong-indices", "error", "A column of indices is wrong", EXPORT)
UNKNOWN_TASK = Fault(
    "unknown-task",
    "error",
    "Rows name a task that is not listed",
    Remedy("Add it to the list of tasks, or leave the episodes out:", Step.LEAVE_OUT),
    spoils=True,
    explains=("task-conflict",),
)
NONSTANDARD = Fault("nonstandard", "note", "The dataset departs from its format in a way that demosmith reads", EXPORT)


class ColumnCheck(Check):
    faults = WRONG_LENGTH, MISSING_COLUMN, WRONG_INDICES, UNKNOWN_TASK, NONSTANDARD
    of_files = True

    def check_episode(self, data: EpisodeData) -> Iterator[Occurrence]:
        if not isinstance(meta := data.dataset.meta, Metadata):
            return
        stated = meta.episodes[data.episode.index]
        if len(data.episode) != stated.length:
            yield Occurrence(WRONG_LENGTH, f"it has {len(data.episode)} rows, and the metadata says {stated.length}")
        yield from _declared_columns(data)
        yield from _indices(data, stated.fields.get("dataset_from_index"))
        unknown = set(data.task_numbers) - meta.tasks.keys()
        if meta.tasks and unknown:
            yield Occurrence(UNKNOWN_TASK, f"its task_index is {min(unknown)}, and {len(meta.tasks)} tasks are listed")

    def summarize(self, data: EpisodeData) -> dict[int, int]:
        """Keep the `index` of the first row."""
        return {data.number: _whole(data.columns["index"][0, 0])} if "index" in data.columns else {}

    def check_dataset(self, data: DatasetData, summary: dict[int, int]) -> Iterator[Occurrence]:
        if not isinstance(meta := data.dataset.meta, Metadata):
            return
        if meta.repairs.columns:
            file = meta.paths.episode_list.relative_to(meta.root).as_posix()
            measured = f"{file} lacks {some_of(meta.repairs.columns, 12)}"
            yield Occurrence(MISSING_COLUMN, measured, subject=file, file=file)
        # Where no first index is stated, it follows from the lengths of the earlier episodes.
        if not meta.joined and meta.episodes.indices[-1] == len(meta.episodes) - 1:
            lengths = np.column_stack([data.lengths, meta.episodes.lengths])
            for number, starts in zip(data.numbers.tolist(), (lengths.cumsum(axis=0) - lengths).tolist(), strict=True):
                if (first := summary.get(number, starts[0])) not in starts:
                    yield Occurrence(WRONG_INDICES, f"row 0 has the index {first}, not {starts[0]}", number, "index")


def _whole(value: float) -> int:
    return int(value) if math.isfinite(value) else 0


def _declared_columns(data: EpisodeData) -> Iterator[Occurrence]:
    features = data.dataset.meta.features
    for key in dict.fromkeys([*numeric_columns(data.dataset.meta), *BOOKKEEPING]):
        if key not in data.columns:
            needed = key in features or key in ("timestamp", "episode_index", "index", "task_index")
            yield Occurrence(MISSING_COLUMN if needed else NONSTANDARD, f"it has no column {key}", subject=key)
        elif key in features and (dtype := data.columns[key].dtype).kind == "f" and dtype != features[key]["dtype"]:
            measured = f"{key} is {dtype}, and is declared as {features[key]['dtype']}"
            yield Occurrence(NONSTANDARD, measured, subject="types")


def _indices(data: EpisodeData, first: int | None) -> Iterator[Occurrence]:
    columns = data.columns
    frames = np.arange(len(data.episode))
    if first is None and "index" in columns:
        first = columns["index"][0, 0]
    episode_indices = np.full(len(frames), data.episode.index)
    for key, expected in (
        ("frame_index", frames),
        ("episode_index", episode_indices),
        ("index", frames + (first or 0)),
    ):
        if key in columns and len(wrong := (columns[key][:, 0] != expected).nonzero()[0]):
            row = int(wrong[0])
            measured = f"row {row} has the {key} {columns[key][row, 0]}, not {expected[row]}"
            yield Occurrence(WRONG_INDICES, measured, subject=key, frame=row)
