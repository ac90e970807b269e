"""Keep the paths of the user's computer out of what is published."""

import json
import os
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import regex  # `re` has possessive quantifiers only from Python 3.11 on

# Not every name with a leading slash is a path: ROS topics, HDF5 keys and serial ports have one too.
_USUAL_ROOTS = regex.compile(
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
_IN_TEXT = regex.compile(rf"(?<![\w./\\~<}}*%-])(?<!#!){_START}(?:{_FOLDER})*+{_LETTER}*")
_QUOTED = regex.compile(rf"""(?<=["'`]){_START}[^\n"'`]*(?=["'`])""")
_WHOLE = regex.compile(rf"\A{_START}(?:(?! [-/]|[.,;] )[^\n])*\Z")
_HOME = regex.compile(r".*[/\\](home\w*|Users)[/\\]+[^/\\]+[/\\]*")


class LocalPaths:
    """Cuts each absolute path down to its last part. `places` names the files and columns that held one."""

    def __init__(self) -> None:
        self.places: dict[str, None] = {}

    def removed(self, value: Any, place: str) -> Any:
        """A copy of text or JSON-like data without local paths. `place` says where it is from."""
        if isinstance(value, dict):
            return {self.removed(key, place): self.removed(item, place) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(self.removed(item, place) for item in value)
        if not isinstance(value, str) or ("/" not in value and "\\" not in value):
            return value
        return self._without(value, place, _WHOLE, _QUOTED, _IN_TEXT)

    def removed_from_file(self, text: str, name: str) -> str:
        """Clean a text file line by line. JSON lines stay valid; other lines are never taken for one whole path."""
        lines = text.split("\n")
        for position, line in enumerate(lines):
            try:
                entry = json.loads(line) if line.startswith(("{", "[")) else None
            except (ValueError, RecursionError):
                entry = None
            if entry is None:
                lines[position] = self._without(line, name, _QUOTED, _IN_TEXT)
            elif (cleaned := json.dumps(self.removed(entry, name))) != json.dumps(entry):
                lines[position] = cleaned
        return "\n".join(lines)

    def removed_from_table(self, table: pa.Table, name: str) -> pa.Table:
        """Clean a side file's rows and metadata. Returns the same object if the table holds no path."""
        stored = {key: text.decode("latin-1") for key, text in (table.schema.metadata or {}).items()}
        if (cleaned := self.removed(stored, name)) != stored:
            table = table.replace_schema_metadata({key: text.encode("latin-1") for key, text in cleaned.items()})
        return self.removed_from_rows(table, name)

    def removed_from_rows(self, rows: pa.Table, place: str = "") -> pa.Table:
        """Clean the text at any depth of each column, and the file names that are stored with pictures."""
        for position, (field, column) in enumerate(zip(rows.schema, rows.columns, strict=True)):
            where = place or f"column {field.name}"
            if pa.types.is_struct(field.type) and [part.name for part in field.type] == ["bytes", "path"]:
                pictures = pa.chunked_array(map(_without_folders, column.chunks), field.type)
                rows = rows.set_column(position, field, pictures)
            elif any(self.removed(text, where) != text for chunk in column.chunks for text in _texts_in(chunk)):
                cleaned = pa.array(self.removed(column.to_pylist(), where), _storage_type(field.type))
                rows = rows.set_column(position, field, cleaned.cast(field.type))
        return rows

    def _without(self, value: str, place: str, *patterns: regex.Pattern[str]) -> str:
        text = value
        for pattern in patterns:
            text = pattern.sub(_shortened, text)
        if text != value:
            self.places[place] = None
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


def _storage_type(kind: pa.DataType) -> pa.DataType:
    """The type without extension types, such as lerobot's JSON, which PyArrow cannot build inside another type."""
    if isinstance(kind, pa.BaseExtensionType):
        return _storage_type(kind.storage_type)
    if pa.types.is_struct(kind):
        return pa.struct([part.with_type(_storage_type(part.type)) for part in kind])
    return pa.list_(_storage_type(kind.value_type)) if pa.types.is_list(kind) else kind


def _without_folders(pictures: pa.StructArray) -> pa.StructArray:
    names = pc.replace_substring_regex(pictures.field("path"), r"^.*[/\\]", "")
    return pa.StructArray.from_arrays([pictures.field("bytes"), names], ["bytes", "path"])


def _shortened(match: regex.Match[str]) -> str:
    path = match[0]
    if match["root"] and not _is_local_root(match["root"]):
        return path
    # The last part of a home folder is its owner's name.
    return "~" if _HOME.fullmatch(path) else regex.split(r"[/\\]", path.rstrip("/\\"))[-1]


@lru_cache(256)
def _is_local_root(name: str) -> bool:
    exists = name not in ("dev", ".", "..") and os.path.isdir(f"/{name}")  # noqa: PTH112 (a long name is no error)
    return exists or bool(_USUAL_ROOTS.fullmatch(name))
