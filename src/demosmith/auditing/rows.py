"""Whether an episode's table agrees with the metadata: its length, columns, indices and clock."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Symptom
from demosmith.corpus import Corpus, Episode
from demosmith.corpus.features import BOOKKEEPING
from demosmith.corpus.files import file_name
from demosmith.corpus.lerobot.reader import LeRobotCorpus
from demosmith.corpus.vectors import numeric_columns

# lerobot's default tolerance_s.
TOLERANCE = 1e-4
Values = Mapping[str, NDArray[Any]]


def check_rows(corpus: Corpus, index: int, values: Values) -> Iterator[Symptom]:
    """`values` are the numeric columns, each (N, D)."""
    for key, column in values.items():
        if column.dtype.kind == "f" and not np.isfinite(column).all():
            frames, places = np.nonzero(~np.isfinite(column))
            measured = f"{len(frames)} of its values, from frame {frames[0]}, in {key}[{places[0]}]"
            yield Symptom(Fault.NOT_FINITE, measured, subject=key, frame=int(frames[0]))
    if not isinstance(corpus, LeRobotCorpus):
        return
    count = len(next(iter(values.values())))
    stated = corpus.meta.episodes[index]
    if count != stated.length:
        yield Symptom(Fault.WRONG_LENGTH, f"it has {count} rows, and the metadata says {stated.length}")
    if corpus.meta.joined and (holder := corpus.tables.holder(index)) != corpus.file(index):
        yield Symptom(Fault.WRONG_FILE, f"its rows are in {file_name(corpus, holder)}")
    yield from _columns(corpus, values)
    yield from _tasks(corpus, index, values)
    yield from _indices(corpus, index, values, stated.fields.get("dataset_from_index"))
    if "timestamp" in values:
        yield from _clock(values["timestamp"][:, 0], corpus.fps)


def dropped_frames(episode: Episode, fps: float) -> Iterator[Symptom]:
    if episode.spans is not None:
        frame = int(np.argmax(episode.spans > 1))
        measured = f"its {len(episode)} rows span {episode.spans.sum() / fps:.2f} s, with a gap after frame {frame}"
        yield Symptom(Fault.DROPPED_FRAMES, measured, frame=frame)


def _columns(corpus: Corpus, values: Values) -> Iterator[Symptom]:
    features = corpus.meta.features
    for key in dict.fromkeys([*numeric_columns(corpus.meta), *BOOKKEEPING]):
        if key not in values:
            if key in features or key in ("timestamp", "episode_index", "index", "task_index"):
                yield Symptom(Fault.MISSING_COLUMN, f"it has no column {key}", subject=key)
            else:
                yield Symptom(Fault.NONSTANDARD, f"it has no column {key}", subject=key)
        elif key in features and values[key].dtype != features[key]["dtype"] and values[key].dtype.kind == "f":
            measured = f"{key} is {values[key].dtype}, and is declared as {features[key]['dtype']}"
            yield Symptom(Fault.NONSTANDARD, measured, subject="types")


def _indices(corpus: Corpus, index: int, values: Values, first: int | None) -> Iterator[Symptom]:
    frames = np.arange(len(next(iter(values.values()))))
    if first is None and "index" in values:
        first = values["index"][0, 0]
    for key, right in (
        ("frame_index", frames),
        ("episode_index", 0 * frames + index),
        ("index", frames + (first or 0)),
    ):
        if key in values and len(wrong := np.flatnonzero(values[key][:, 0] != right)):
            measured = f"row {wrong[0]} has the {key} {values[key][wrong[0], 0]}, not {right[wrong[0]]}"
            yield Symptom(Fault.WRONG_INDICES, measured, subject=key, frame=int(wrong[0]))
    if corpus.meta.tasks and (
        unknown := set(np.unique(values.get("task_index", ())).tolist()) - corpus.meta.tasks.keys()
    ):
        yield Symptom(
            Fault.UNKNOWN_TASK, f"its task_index is {min(unknown)}, and {len(corpus.meta.tasks)} tasks are listed"
        )


def _tasks(corpus: Corpus, index: int, values: Values) -> Iterator[Symptom]:
    meta = corpus.meta
    used = [meta.tasks[number] for number in np.unique(values.get("task_index", ())).tolist() if number in meta.tasks]
    listed = meta.episodes[index].tasks
    # Rows that change their task label sub-steps, which a line need not list.
    if len(used) == 1 and listed and used[0] not in listed and not meta.states_tasks:
        yield Symptom(Fault.TASK_CONFLICT, f"its rows say {used[0]!r}, and its line says {listed[0]!r}")


def _clock(timestamps: NDArray[Any], fps: float) -> Iterator[Symptom]:
    if len(back := np.flatnonzero(np.diff(timestamps) < 0)):
        frame = int(back[0]) + 1
        measured = f"at frame {frame} it goes from {timestamps[frame - 1]:.3f} s to {timestamps[frame]:.3f} s"
        yield Symptom(Fault.CLOCK_RESTART, measured, frame=frame)
    off = np.abs(timestamps - np.arange(len(timestamps)) / fps)
    if off.max() > TOLERANCE + np.spacing(timestamps.max()):
        frame = int(off.argmax())
        yield Symptom(
            Fault.TIMESTAMPS,
            f"frame {frame} is stamped {timestamps[frame]:.4f} s, not {frame / fps:.4f} s",
            frame=frame,
        )
