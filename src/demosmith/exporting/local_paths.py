"""Keep the paths of the user's computer out of what is published."""

import json
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# Not every name with a leading slash is a path: ROS topics, HDF5 keys and serial ports have one too.
_USUAL_ROOTS = re.compile(
    r"home\w*|Users|root|Volumes|private|mnt|media|tmp|var|opt|srv|nfs\w*|gpfs\w*|lustre|scratch\w*|data\d*|work\w*"
)
_START = r"(?:file://+|~[/\\]|[A-Za-z]:(?:\\|/(?!/))|\\\\[\w.-]+\\|/(?P<root>[\w.-]+)/)"
_LETTER = r"""[^\s"'`<>|,;()\[\]/\\]"""
# A space ends a path in running text, unless what follows it is plainly more of a folder's name.
_FOLDER = "|".join(
    [
        rf"(?<=Users[/\\]){_LETTER}++(?<![.:!?])(?:(?: {_LETTER}++){{1,2}}[/\\]|(?: [A-Z][\w-]*+){{1,2}})",
        rf"(?<=\\){_LETTER}++(?<![.:!?])(?: \(?{_LETTER}++(?<![.:!?])\)?){{1,4}}\\",
        rf"{_LETTER}++(?<![.:!?])(?: [A-Z\d][\w-]*+){{1,3}}/",
        rf"{_LETTER}*+[/\\]",
    ]
)
_IN_TEXT = re.compile(rf"(?<![\w./\\~<}}*%-])(?<!#!){_START}(?:{_FOLDER})*+{_LETTER}*")
_QUOTED = re.compile(rf"""(?<=["'`]){_START}[^\n"'`]*(?=["'`])""")
_WHOLE = re.compile(rf"\A{_START}(?:(?! [-/]|[.,;] )[^\n])*\Z")
_HOME = re.compile(r".*[/\\](home\w*|Users)[/\\]+[^/\\]+[/\\]*")


class LocalPaths:
    """Cuts each absolute path down to its last part. `found` names the places that held one."""

    def __init__(self) -> None:
        self.found: dict[str, None] = {}

    def removed(self, value: Any, place: str) -> Any:
        """From text or JSON-like data."""
        if isinstance(value, dict):
            return {self.removed(key, place): self.removed(item, place) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(self.removed(item, place) for item in value)
        if not isinstance(value, str) or ("/" not in value and "\\" not in value):
            return value
        return self._without(value, place, _WHOLE, _QUOTED, _IN_TEXT)

    def removed_from_file(self, text: str, name: str) -> str:
        """A line that is JSON stays valid JSON. Any other may hold several cells, so it is never taken for one path."""
        lines = text.split("\n")
        for at, line in enumerate(lines):
            try:
                entry = json.loads(line) if line.startswith(("{", "[")) else None
            except (ValueError, RecursionError):
                entry = None
            if entry is None:
                lines[at] = self._without(line, name, _QUOTED, _IN_TEXT)
            elif (cleaned := json.dumps(self.removed(entry, name))) != json.dumps(entry):
                lines[at] = cleaned
        return "\n".join(lines)

    def removed_from_table(self, table: pa.Table, name: str) -> pa.Table:
        """From a side file's rows and metadata. A table that holds no path is given back itself."""
        stored = {key: text.decode("latin-1") for key, text in (table.schema.metadata or {}).items()}
        if (cleaned := self.removed(stored, name)) != stored:
            table = table.replace_schema_metadata({key: text.encode("latin-1") for key, text in cleaned.items()})
        return self.removed_from_rows(table, name)

    def removed_from_rows(self, rows: pa.Table, place: str = "") -> pa.Table:
        """From text at any depth of a column, and from the names that pictures carry."""
        for at, (field, column) in enumerate(zip(rows.schema, rows.columns, strict=True)):
            where = place or f"column {field.name}"
            if pa.types.is_struct(field.type) and [part.name for part in field.type] == ["bytes", "path"]:
                rows = rows.set_column(at, field, pa.chunked_array(map(_without_folders, column.chunks), field.type))
            elif any(self.removed(text, where) != text for chunk in column.chunks for text in _texts_in(chunk)):
                cleaned = pa.array(self.removed(column.to_pylist(), where), _plain(field.type))
                rows = rows.set_column(at, field, cleaned.cast(field.type))
        return rows

    def _without(self, value: str, place: str, *patterns: re.Pattern[str]) -> str:
        text = value
        for pattern in patterns:
            text = pattern.sub(_shortened, text)
        if text != value:
            self.found[place] = None
        return text


def _texts_in(values: pa.Array) -> Iterator[str]:
    kind = values.type
    if isinstance(values, pa.ExtensionArray):
        yield from _texts_in(values.storage)
    elif pa.types.is_dictionary(kind):
        yield from _texts_in(values.dictionary)
    elif pa.types.is_struct(kind):
        for part in values.flatten():
            yield from _texts_in(part)
    elif pa.types.is_map(kind):
        yield from _texts_in(values.values)
    elif hasattr(kind, "value_type"):
        yield from _texts_in(values.flatten())
    elif pa.types.is_string(kind) or pa.types.is_large_string(kind):
        yield from values.unique().drop_null().to_pylist()


def _plain(kind: pa.DataType) -> pa.DataType:
    """PyArrow builds no extension type inside another type, and lerobot's language columns hold its JSON type."""
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(kind.storage_type)
    if pa.types.is_struct(kind):
        return pa.struct([part.with_type(_plain(part.type)) for part in kind])
    return pa.list_(_plain(kind.value_type)) if pa.types.is_list(kind) else kind


def _without_folders(pictures: pa.StructArray) -> pa.StructArray:
    names = pc.replace_substring_regex(pictures.field("path"), r"^.*[/\\]", "")
    return pa.StructArray.from_arrays([pictures.field("bytes"), names], ["bytes", "path"])


def _shortened(found: re.Match[str]) -> str:
    path = found[0]
    if found["root"] and not _is_local_root(found["root"]):
        return path
    # The last part of a home folder is its owner's name.
    return "~" if _HOME.fullmatch(path) else re.split(r"[/\\]", path.rstrip("/\\"))[-1]


@lru_cache(256)
def _is_local_root(name: str) -> bool:
    exists = name not in ("dev", ".", "..") and os.path.isdir(f"/{name}")  # noqa: PTH112 (a long name is no error)
    return exists or bool(_USUAL_ROOTS.fullmatch(name))
