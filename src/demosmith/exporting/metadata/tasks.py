"""One list of tasks for all sources, one of sub-tasks, and the columns that index into them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.corpus.columns import column_like, column_values
from demosmith.corpus.features import TASK_ANNOTATION
from demosmith.corpus.lerobot.writing.listings import write_indexed_texts
from demosmith.corpus.places import readable
from demosmith.corpus.reading import read_json, reading
from demosmith.corpus.vectors import MODALITY_FILE
from demosmith.errors import DatasetError, MalformedError, some_of
from demosmith.exporting.publishing.local_paths import LocalPaths
from demosmith.exporting.sources.source import Source

SUBTASKS_FILE = "meta/subtasks.parquet"


class Tasks:
    """Maps each source's task and sub-task numbers to the export's. `texts` grows if the rows use further tasks."""

    def __init__(self, sources: Sequence[Source], columns: Collection[str], paths: LocalPaths) -> None:
        self._tasks = TextList()
        self._subtasks = TextList()
        self.texts = self._tasks.texts
        self._columns = {
            source: _task_columns(map(source.renaming.old_name, columns), source.folder.files.get(MODALITY_FILE))
            for source in sources
        }
        self._old_tasks: dict[Source, Mapping[int, str]] = {}
        self._old_subtasks: dict[Source, Mapping[int, str]] = {}
        for source in sources:
            meta = source.corpus.meta
            self._old_tasks[source] = paths.removed(dict(meta.tasks), "the tasks")
            self._old_subtasks[source] = paths.removed(_read_subtasks(source), "the sub-tasks")
            # A subset, or a reworded dataset, keeps only the tasks that its episodes list.
            listed = {text for index in source.episodes for text in meta.episodes[index].tasks}
            for number, text in sorted(meta.tasks.items()):
                if text in listed or (len(source.episodes) == len(meta.episodes) and not source.corpus.edits.tasks):
                    self._tasks.number(self._old_tasks[source][number])
            for _, text in sorted(self._old_subtasks[source].items()):
                self._subtasks.number(text)

    def renumbered_rows(self, source: Source, episode: int, rows: pa.Table) -> pa.Table:
        if unknown := set(rows["task_index"].unique().to_pylist()) - set(self._old_tasks[source]):
            raise DatasetError(
                f"its task_index has {some_of(unknown)}, which the list of tasks lacks.\nAdd the task to that list.",
                episode=episode,
            )
        rows = self._tasks.renumbered(rows, self._columns[source], self._old_tasks[source])
        if subtasks := self._old_subtasks[source]:
            rows = self._subtasks.renumbered(rows, ["subtask_index"], subtasks)
        return rows

    def renumbered_fields(self, source: Source, fields: dict[str, Any]) -> dict[str, Any]:
        if type(task := fields.get("task_index")) is int and task in self._old_tasks[source]:
            return fields | {"task_index": self._tasks.number(self._old_tasks[source][task])}
        return fields

    def write_subtasks(self, folder: Path) -> None:
        if self._subtasks.texts:
            write_indexed_texts(folder / SUBTASKS_FILE, "subtask", self._subtasks.texts)


class TextList:
    """Numbers texts in the order in which they first occur."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._numbers: dict[str, int] = {}

    def renumbered(self, rows: pa.Table, columns: Collection[str], source: Mapping[int, str]) -> pa.Table:
        """Turn indices into the list `source` into indices into this one. Others, such as −1 for none, stay."""
        for position, key in enumerate(rows.column_names):
            if key in columns and (values := column_values(rows[key])).dtype.kind in "iuf":
                used, inverse = np.unique(values, return_inverse=True)
                numbers = np.array([self.number(source[old]) if old in source else old for old in used.tolist()])
                rows = rows.set_column(position, key, column_like(numbers[inverse].reshape(values.shape), rows[key]))
        return rows

    def number(self, text: str) -> int:
        if text not in self._numbers:
            self._numbers[text] = len(self.texts)
            self.texts.append(text)
        return self._numbers[text]


def _task_columns(columns: Iterable[str], modality: Path | None) -> set[str]:
    """The columns that index into the list of tasks: `task_index`, and GR00T's annotations."""
    by_name = {"task_index", *filter(TASK_ANNOTATION.fullmatch, columns)}
    declared = modality_entries(modality, "annotation") if modality else {}
    return by_name | {entry.get("original_key") or f"annotation.{name}" for name, entry in declared.items()}


def modality_entries(path: Path, section: str) -> dict[str, dict[str, Any]]:
    modality = read_json(path)
    with reading(path):
        entries = (modality.get(section) or {}) if isinstance(modality, dict) else None
        if not isinstance(entries, dict) or not all(isinstance(entry or {}, dict) for entry in entries.values()):
            raise MalformedError(f"its {section} does not map names to entries")
    return {name: entry or {} for name, entry in entries.items()}


def _read_subtasks(source: Source) -> dict[int, str]:
    """lerobot's list for the column `subtask_index`. pandas stores the text as the table's index."""
    if (path := source.folder.files.get(SUBTASKS_FILE)) is None:
        return {}
    with reading(path), readable(path) as file:
        table = pq.read_table(file)
        texts = table["subtask" if "subtask" in table.column_names else "__index_level_0__"].cast(pa.string())
        return dict(zip(table["subtask_index"].to_pylist(), texts.to_pylist(), strict=True))
