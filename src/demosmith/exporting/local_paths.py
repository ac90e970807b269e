"""Keep the paths of the user's computer out of what is published."""

import os
import re
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# Not every name with a leading slash is a path: ROS topics, HDF5 keys and serial ports have one too.
_USUAL_ROOTS = re.compile(
    r"home\w*|Users|root|Volumes|private|mnt|media|tmp|var|opt|srv|nfs\w*|gpfs\w*|lustre|scratch\w*|data\d*|work\w*"
)
_START = r"(?:file://+|~[/\\]|[A-Za-z]:(?:\\|/(?!/))|\\\\[\w.-]+\\|/(?P<root>[\w.-]+)/)"
_IN_TEXT = re.compile(rf"""(?<![\w./\\~<}}*%-]){_START}[^\s"'`<>|,;()\[\]]*""")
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
            return [self.removed(item, place) for item in value]
        if not isinstance(value, str) or ("/" not in value and "\\" not in value):
            return value
        text = value
        for pattern in (_WHOLE, _QUOTED, _IN_TEXT):
            text = pattern.sub(_shortened, text)
        if text != value:
            self.found[place] = None
        return text

    def removed_from_rows(self, rows: pa.Table) -> pa.Table:
        """From columns of text, and from the names that pictures carry."""
        for place, (key, column) in enumerate(zip(rows.column_names, rows.columns, strict=True)):
            if pa.types.is_string(column.type):
                texts = column.unique()
                cleaned = pa.array(self.removed(texts.to_pylist(), f"column {key}"), pa.string())
                rows = rows.set_column(place, key, cleaned.take(pc.index_in(column, texts)))
            elif pa.types.is_struct(column.type) and [field.name for field in column.type] == ["bytes", "path"]:
                rows = rows.set_column(place, key, pa.chunked_array(map(_without_folders, column.chunks), column.type))
        return rows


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
