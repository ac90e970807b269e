"""Whether a LeRobot dataset's metadata agrees with itself."""

import re
from collections.abc import Iterator

import numpy as np

from demosmith.arrays import Floats, Ints
from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Symptom, cause_of
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.video import SPARE_FRAMES
from demosmith.errors import some_of

INFO = "meta/info.json"


def check_bookkeeping(meta: Metadata, rows: Ints) -> Iterator[Symptom]:
    """`rows` are the episodes' lengths: as counted where they were read, and otherwise as stated."""
    for path, problem in meta.damage.items():
        yield Symptom(Fault.DAMAGED_METADATA, cause_of(problem, meta.root), file=path.relative_to(meta.root).as_posix())
    if meta.repairs.columns:
        listing = meta.paths.episode_list.relative_to(meta.root).as_posix()
        measured = f"{listing} lacks {some_of(meta.repairs.columns, 12)}"
        yield Symptom(Fault.MISSING_COLUMN, measured, subject=listing, file=listing)
    yield from _unknown_texts(meta)
    if not (meta.damage or meta.repairs.lost):
        yield from _totals(meta, rows)
    if meta.joined:
        yield from _row_ranges(meta, rows)
        for camera in meta.keys_of("video"):
            yield from _video_spans(meta, camera, rows)


def _unknown_texts(meta: Metadata) -> Iterator[Symptom]:
    """No row can name a text that the list of tasks lacks."""
    unknown = meta.listed_texts - set(meta.tasks.values())
    for index in meta.episodes if unknown and meta.tasks and not meta.states_tasks else ():
        if (texts := meta.episodes[index].tasks) and unknown.issuperset(texts):
            yield Symptom(Fault.TASK_CONFLICT, f"its line says {texts[0]!r}, which the list of tasks lacks", index)


def _totals(meta: Metadata, rows: Ints) -> Iterator[Symptom]:
    indices = meta.episodes.indices
    count = len(meta.episodes)
    for name, fault, right in (
        ("total_episodes", Fault.WRONG_TOTALS, [count]),
        ("total_frames", Fault.WRONG_TOTALS, [rows.sum(), meta.episodes.lengths.sum()]),
        ("total_tasks", Fault.STALE_COUNTS, [len(meta.tasks)]),
        ("total_videos", Fault.STALE_COUNTS, [count * len(meta.keys_of("video"))]),
    ):
        if meta.info.get(name, right[0]) not in right:
            yield Symptom(fault, f"{name} is {meta.info[name]}, not {right[0]}", file=INFO)
    splits = meta.info.get("splits")
    for name, span in splits.items() if isinstance(splits, dict) else ():
        if (found := re.fullmatch(r"\d+:(\d{1,18})", str(span))) and int(found[1]) > indices[-1] + 1:
            yield Symptom(Fault.STALE_COUNTS, f"the split {name} is {span}, of {count} episodes", file=INFO)
    if len(gaps := np.flatnonzero(np.diff(indices, prepend=-1) != 1)):
        yield Symptom(Fault.NUMBERING, f"there is a gap before {some_of(indices[gaps])}")


def _row_ranges(meta: Metadata, rows: Ints) -> Iterator[Symptom]:
    starts = _numbers(meta, "dataset_from_index")
    stops = _numbers(meta, "dataset_to_index")
    # One wrong length must not put the blame on all later episodes.
    placed = np.any([starts == np.cumsum(own) - own for own in (rows, meta.episodes.lengths, stops - starts)], axis=0)
    placed |= bool(meta.damage or meta.repairs.lost)
    stated = ~np.isnan(stops - starts)
    for row in np.flatnonzero(stated & (~placed | (stops - starts != meta.episodes.lengths))).tolist():
        start = np.sum(rows[:row]) if row < 10_000 else starts[row]
        measured = f"its range is {starts[row]:.0f} to {stops[row]:.0f}, for {rows[row]} rows from {start:.0f}"
        yield Symptom(Fault.ROW_RANGES, measured, int(meta.episodes.indices[row]), file="meta/episodes")


def _video_spans(meta: Metadata, camera: str, rows: Ints) -> Iterator[Symptom]:
    if f"videos/{camera}/file_index" not in meta.episodes.names:
        return
    starts, stops = (_numbers(meta, f"videos/{camera}/{end}_timestamp") * meta.fps for end in ("from", "to"))
    # Some recorders give the time of the last frame as the end.
    spare = np.rint(stops - starts) - rows
    for row in np.flatnonzero((spare < -1) | (spare > SPARE_FRAMES)).tolist():
        fault = Fault.VIDEO_LENGTH if stops[row] > starts[row] else Fault.VIDEO_OFFSETS
        measured = f"its stretch of the video has {stops[row] - starts[row]:.0f} frames, and its table {rows[row]} rows"
        yield Symptom(fault, measured, int(meta.episodes.indices[row]), camera, "meta/episodes")


def _numbers(meta: Metadata, name: str) -> Floats:
    if name not in meta.episodes.names:
        return np.full(len(meta.episodes), np.nan)
    return meta.episodes.column(name).to_numpy().astype(float)
