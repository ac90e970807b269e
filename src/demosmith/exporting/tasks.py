"""One list of tasks for all sources, one of sub-tasks, and the columns that count in them."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.corpus.columns import column_like, column_values
from demosmith.corpus.places import readable
from demosmith.corpus.reading import read_json, reading
from demosmith.errors import MalformedError

MODALITY_FILE = "meta/modality.json"
SUBTASKS_FILE = "meta/subtasks.parquet"
# The names that GR00T's own datasets use.
_GROOT_COLUMN = re.compile(
    r"annotation\.(\w+\.)*(task_description|task_name|validity|(coarse|fine)_action|language_instruction\w*)"
)


class TextList:
    """Texts that the export numbers anew. One that is met for the first time joins the end."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        self.texts = list(self._numbers)

    def renumbered(self, rows: pa.Table, columns: Collection[str], source: Mapping[int, str]) -> pa.Table:
        """The `columns` count in the list `source`. A number that it lacks, such as −1 for none, stays."""
        for place, key in enumerate(rows.column_names):
            if key in columns and (values := column_values(rows[key])).dtype.kind in "iuf":
                used, inverse = np.unique(values, return_inverse=True)
                numbers = np.array([self.number(source[old]) if old in source else old for old in used.tolist()])
                rows = rows.set_column(place, key, column_like(numbers[inverse].reshape(values.shape), rows[key]))
        return rows

    def number(self, text: str) -> int:
        if text not in self._numbers:
            self._numbers[text] = len(self.texts)
            self.texts.append(text)
        return self._numbers[text]


def task_columns(columns: Iterable[str], modality: Path | None) -> set[str]:
    """The columns that count in the list of tasks: `task_index`, and GR00T's annotations."""
    found = {"task_index", *filter(_GROOT_COLUMN.fullmatch, columns)}
    declared = modality_entries(modality, "annotation") if modality else {}
    return found | {entry.get("original_key") or f"annotation.{name}" for name, entry in declared.items()}


def modality_entries(path: Path, section: str) -> dict[str, dict[str, Any]]:
    modality = read_json(path)
    with reading(path):
        entries = (modality.get(section) or {}) if isinstance(modality, dict) else None
        if not isinstance(entries, dict) or not all(isinstance(entry or {}, dict) for entry in entries.values()):
            raise MalformedError(f"its {section} does not map names to entries")
    return {name: entry or {} for name, entry in entries.items()}


def read_subtasks(path: Path | None) -> dict[int, str]:
    """lerobot's list for the column `subtask_index`. pandas stores the text as the table's index."""
    if path is None:
        return {}
    with reading(path), readable(path) as source:
        table = pq.read_table(source)
        texts = table["subtask" if "subtask" in table.column_names else "__index_level_0__"].cast(pa.string())
        return dict(zip(table["subtask_index"].to_pylist(), texts.to_pylist(), strict=True))
