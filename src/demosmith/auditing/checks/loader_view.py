"""Metadata that lerobot reads otherwise than its columns say, since it takes a table's rows by their place."""

from collections.abc import Iterator

import numpy as np
import pyarrow.parquet as pq

from demosmith.auditing.check import Check, DatasetData, Fault, Occurrence
from demosmith.auditing.remedies import EXPORT
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.places import readable
from demosmith.corpus.reading import reading

TASK_LOOKUP = Fault("task-lookup", "warning", "lerobot would give the policy another task text", EXPORT)
EPISODE_ORDER = Fault("episode-order", "error", "lerobot would take another episode's line of the metadata", EXPORT)


class LoaderViewCheck(Check):
    faults = TASK_LOOKUP, EPISODE_ORDER
    of_files = True

    def check_dataset(self, data: DatasetData, summary: object) -> Iterator[Occurrence]:
        if not isinstance(meta := data.dataset.meta, Metadata) or not meta.joined or meta.damage:
            return
        places = meta.episodes.places
        for row in np.flatnonzero(places != np.arange(len(places))).tolist():
            measured = f"its line is number {places[row]} of the list, not {row}"
            yield Occurrence(EPISODE_ORDER, measured, int(data.numbers[row]), file="meta/episodes")
        if meta.tasks and meta.paths.task_list.suffix == ".parquet":
            yield from _misread_tasks(meta, data)


def _misread_tasks(meta: Metadata, data: DatasetData) -> Iterator[Occurrence]:
    """lerobot takes the pandas index of row `task_index` for the text."""
    path = meta.paths.task_list
    with reading(path), readable(path) as source:
        index = (pq.read_schema(source).pandas_metadata or {}).get("index_columns", ())
    has_texts = "task" in index or "__index_level_0__" in index
    seen = list(meta.tasks.values()) if has_texts else list(map(str, range(len(meta.tasks))))
    loaded = {text: seen[number] if 0 <= number < len(seen) else None for number, text in meta.tasks.items()}
    tasks = meta.episode_tasks
    codes = [code for code, text in enumerate(tasks.names) if loaded.get(text, text) != text]
    for row in np.flatnonzero(np.isin(tasks.codes, codes)).tolist():
        text = tasks.name(row)
        cause = "its rows are not numbered from 0 in order" if has_texts else "the texts are not its pandas index"
        measured = f"{text[:100]!r} loads as {loaded[text] or 'an error'!r}, since {cause}"
        yield Occurrence(TASK_LOOKUP, measured, int(data.numbers[row]), file="meta/tasks.parquet")
