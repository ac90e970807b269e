"""What a file says of a whole episode, as fields of the episode's line."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from demosmith.corpus.formats.inventory import Inventory
from demosmith.corpus.vectors import WIDEST

LONGEST_TEXT = 1000
_PRIVATE_NAME = re.compile(r"(path|folder|directory|host|hostname|password|(^|[_./])(dir|ip))s?$", re.IGNORECASE)
_PATH = re.compile(r"(?<![\w/)])(~[/\\]|[A-Za-z]:\\|[/\\]+[\w.-][^\s/\\]*[/\\])")
_TASK_FIELDS = ("language_instruction", "instruction", "language_raw", "task_description", "task_name")
_FLAGS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


def plain_text(name: str, stored: bytes | str) -> str | None:
    """The decoded text. None if it is binary or a whole document, or holds a path, which may be private."""
    if len(stored) > LONGEST_TEXT:
        return None
    text = stored.decode(errors="replace") if isinstance(stored, bytes) else str(stored)
    private = _PRIVATE_NAME.search(name) or _PATH.search(text)
    document = text.lstrip().startswith(("{", "<"))
    return text if "".join(text.split()).isprintable() and not private and not document else None


def field_value(name: str, stored: Any) -> Any:
    """A stored value as a text, a number, or a short list of either. None for anything else."""
    values = np.squeeze(stored)
    if values.size > WIDEST:
        return None
    if values.dtype.kind in "fiub":
        return values.tolist()
    texts = [plain_text(name, value) if isinstance(value, bytes | str) else None for value in values.ravel().tolist()]
    if None in texts:
        return None
    return texts if values.ndim else texts[0]


def stated_task(fields: Mapping[str, Any]) -> str:
    return next((fields[name] for name in _TASK_FIELDS if fields.get(name) and isinstance(fields[name], str)), "")


def with_fields(inventory: Inventory) -> tuple[list[dict[str, Any]], set[str]]:
    """The episodes' lines with their fields, and the names of the fields that cannot be a column of a table."""
    episodes = [_with_success_flag(inventory.fields[line["episode_index"]]) for line in inventory.lines]
    names = {name for fields in episodes for name in fields}
    refused = {name for name in names if not _storable([fields[name] for fields in episodes if name in fields])}
    lines = []
    for line, fields in zip(inventory.lines, episodes, strict=True):
        lines.append({name.replace("/", "."): value for name, value in fields.items() if name not in refused} | line)
    return lines, refused


def _with_success_flag(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """Recorders store `success` as a flag, a number or a word."""
    flag = _FLAGS.get(str(fields.get("success")).lower())
    return fields if flag is None else {**fields, "success": flag}


def _storable(values: Sequence[Any]) -> bool:
    try:
        return pa.array(values).null_count == 0
    except (pa.ArrowException, OverflowError):  # of mixed types
        return False
