"""Side files that have an entry for each episode, in JSON, JSON Lines, CSV or Parquet."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.arrays import group_by
from demosmith.corpus import Catalog
from demosmith.corpus.places import readable
from demosmith.corpus.reading import read_json, read_json_lines, reading
from demosmith.errors import DatasetError
from demosmith.files.text import read_text
from demosmith.retiming.annotations import is_by_episode

Entry = dict[str, Any]
Form = Literal["json map", "json list", "jsonl", "csv", "parquet"]
_EPISODE_COLUMNS = ("episode_index", "episode", "episode_id")


@dataclass(frozen=True)
class SideTable:
    """`column` holds each entry's episode number. A Parquet file keeps its `schema`, and a CSV file its `separator`."""

    form: Form
    column: str
    by_episode: Mapping[int, Sequence[Entry]]
    schema: pa.Schema | None = None
    separator: str = ","

    def fits(self, other: "SideTable") -> bool:
        """Whether the entries of both can go into one file."""
        return (self.form, self.column, self.schema) == (other.form, other.column, other.schema)

    def write(self, path: Path, entries: Sequence[Entry]) -> None:
        if self.form == "parquet":
            pq.write_table(pa.Table.from_pylist(entries, self.schema), path)
        else:
            path.write_text(self._text(entries), encoding="utf-8")

    def _text(self, entries: Sequence[Entry]) -> str:
        if self.form == "jsonl":
            return "".join(json.dumps(entry) + "\n" for entry in entries)
        if self.form == "csv":
            known = next(iter(self.by_episode.values()))
            columns = dict.fromkeys(name for entry in (known[0], *entries) for name in entry)
            text = io.StringIO()
            writer = csv.DictWriter(text, list(columns), delimiter=self.separator, lineterminator="\n")
            writer.writeheader()
            writer.writerows(entries)
            return text.getvalue()
        content = {entry[self.column]: entry["value"] for entry in entries} if self.form == "json map" else entries
        return json.dumps(content, indent=2) + "\n"


def read_side_table(path: Path, meta: Catalog) -> SideTable | None:
    """None unless the file is a table with an episode number in every entry."""
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        return _grouped("jsonl", list(read_json_lines(path)))
    if suffix == ".json":
        content = read_json(path)
        if is_by_episode(path.stem, content, meta):
            return _grouped("json map", [{"episode": key, "value": value} for key, value in content.items()])
        return _grouped("json list", content) if isinstance(content, list) else None
    if suffix == ".parquet" and _episode_column(parquet_columns(path)):
        with reading(path), readable(path) as source:
            table = pq.read_table(source)
        return _grouped("parquet", table.to_pylist(), schema=table.schema.remove_metadata())
    return _read_csv(path) if suffix in (".csv", ".tsv") else None


def parquet_columns(path: Path) -> list[str]:
    with reading(path), readable(path) as source:
        return list(pq.read_schema(source).names)


def _read_csv(path: Path) -> SideTable | None:
    text = read_text(path, failure=DatasetError)
    for separator in ",;\t":
        try:
            reader = csv.DictReader(io.StringIO(text), delimiter=separator)
            if _episode_column(reader.fieldnames or ()):
                entries = [{name: _typed(cell) for name, cell in row.items()} for row in reader if any(row.values())]
                ragged = any(None in entry for entry in entries)
                return None if ragged else _grouped("csv", entries, separator=separator)
        except csv.Error:
            return None
    return None


def _typed(cell: Any) -> Any:
    """The cell as a number, so that it can be retimed, if writing that number gives the same text."""
    for kind in (int, float):
        with suppress(TypeError, ValueError):
            if str(kind(cell)) == cell:
                return kind(cell)
    return cell


def _episode_column(names: Sequence[str]) -> str | None:
    plain = {str(name).strip().lower().replace(" ", "_"): name for name in names}
    return next((plain[name] for name in _EPISODE_COLUMNS if name in plain), None)


def _grouped(form: Form, entries: Sequence[Any], **details: Any) -> SideTable | None:
    if not entries or not all(isinstance(entry, dict) for entry in entries):
        return None
    column = _episode_column(list(entries[0]))
    if column is None or not all(str(entry.get(column)).strip().isdecimal() for entry in entries):
        return None
    return SideTable(form, column, group_by(entries, lambda entry: int(entry[column])), **details)
