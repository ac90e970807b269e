"""Write the lists of episodes and of tasks."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.corpus.lerobot.writing.layout import CHUNK_SIZE, Layout
from demosmith.corpus.statistics import Statistics, as_lists

EPISODES_PER_BATCH = 50
EPISODES_PER_FILE = 2000


class EpisodeListing:
    """Episodes go to disk in batches, so memory does not grow with their number."""

    def __init__(self, root: Path, layout: Layout, extra_fields: pa.Schema) -> None:
        self._meta = root / "meta"
        self._layout = layout
        self._extra_fields = extra_fields
        self._waiting: list[dict[str, Any]] = []
        self._file: pq.ParquetWriter | None = None
        self._meta.mkdir(parents=True, exist_ok=True)

    def add(self, line: Mapping[str, Any], places: Mapping[str, Any], statistics: Mapping[str, Statistics]) -> None:
        """`places` says where v3.0 finds the episode's rows and frames."""
        index = line["episode_index"]
        figures = as_lists(statistics)
        if not self._layout.joined:
            _append_lines(self._meta / "episodes.jsonl", [line])
            _append_lines(self._meta / "episodes_stats.jsonl", [{"episode_index": index, "stats": figures}])
            return
        if index % EPISODES_PER_FILE == 0:
            self.close()
        chunk, file = divmod(index // EPISODES_PER_FILE, CHUNK_SIZE)
        pointers = {"meta/episodes/chunk_index": chunk, "meta/episodes/file_index": file}
        flat = {f"stats/{key}/{name}": value for key, values in figures.items() for name, value in values.items()}
        self._waiting.append({**line, **places, **flat, **pointers})
        if len(self._waiting) == EPISODES_PER_BATCH:
            self._flush()

    def close(self) -> None:
        if self._waiting:
            self._flush()
        if self._file:
            self._file.close()
        self._file = None

    def _flush(self) -> None:
        if self._file is None:
            first = self._waiting[0]
            name = "chunk-{meta/episodes/chunk_index:03d}/file-{meta/episodes/file_index:03d}.parquet".format_map(first)
            path = self._meta / "episodes" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            inferred = pa.Table.from_pylist([first]).schema
            standard = [field for field in inferred if field.name not in self._extra_fields.names]
            schema = pa.schema([*standard, *self._extra_fields])
            self._file = pq.ParquetWriter(path, schema, use_dictionary=False, write_statistics=False)
        self._file.write_table(pa.Table.from_pylist(self._waiting, self._file.schema))
        self._waiting.clear()


def write_tasks(root: Path, layout: Layout, tasks: Sequence[str]) -> None:
    if layout.joined:
        write_indexed_texts(root / "meta/tasks.parquet", "task", tasks)
    else:
        lines = ({"task_index": number, "task": task} for number, task in enumerate(tasks))
        _append_lines(root / "meta/tasks.jsonl", lines)


def write_indexed_texts(path: Path, name: str, texts: Sequence[str]) -> None:
    """lerobot reads its tasks and sub-tasks with pandas, and expects the text as the table's index."""
    columns = [
        {"name": column, "field_name": column, "pandas_type": kind, "numpy_type": stored, "metadata": None}
        for column, kind, stored in ((f"{name}_index", "int64", "int64"), (name, "unicode", "object"))
    ]
    pandas = {"index_columns": [name], "column_indexes": [], "columns": columns, "pandas_version": "2.0.0"}
    table = pa.table({f"{name}_index": pa.array(range(len(texts)), pa.int64()), name: pa.array(texts, pa.string())})
    pq.write_table(table.replace_schema_metadata({"pandas": json.dumps(pandas)}), path)


def _append_lines(path: Path, lines: Iterable[Mapping[str, Any]]) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(line, default=str) + "\n" for line in lines)
