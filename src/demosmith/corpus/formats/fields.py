"""What a file says of a whole episode, as fields of the episode's line."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from demosmith.corpus.vectors import WIDEST

LONGEST_TEXT = 1000
_PRIVATE_NAME = re.compile(r"(path|folder|directory|host|hostname|password|(^|[_./])(dir|ip))s?$", re.IGNORECASE)
_PATH = re.compile(r"(?<![\w/)])(~[/\\]|[A-Za-z]:\\|[/\\]+[\w.-][^\s/\\]*[/\\])")
_TASK_FIELDS = ("language_instruction", "instruction", "language_raw", "task_description", "task_name")
_VERDICTS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


def plain_text(name: str, stored: bytes | str) -> str | None:
    """None if it is binary, a whole document, or holds a path, which would tell of someone's computer."""
    if len(stored) > LONGEST_TEXT:
        return None
    text = stored.decode(errors="replace") if isinstance(stored, bytes) else str(stored)
    private = _PRIVATE_NAME.search(name) or _PATH.search(text)
    document = text.lstrip().startswith(("{", "<"))
    return text if "".join(text.split()).isprintable() and not private and not document else None


def field_value(name: str, stored: Any) -> Any:
    """A text, a number, or a short list of either. None for anything else."""
    values = np.squeeze(stored)
    if values.size > WIDEST:
        return None
    if values.dtype.kind in "fiub":
        return values.tolist()
    texts = [plain_text(name, one) if isinstance(one, bytes | str) else None for one in values.ravel().tolist()]
    if None in texts:
        return None
    return texts if values.ndim else texts[0]


def stated_task(fields: Mapping[str, Any]) -> str:
    return next((fields[name] for name in _TASK_FIELDS if fields.get(name) and isinstance(fields[name], str)), "")


def with_fields(
    lines: Sequence[Mapping[str, Any]], fields: Mapping[int, Mapping[str, Any]]
) -> tuple[list[dict[str, Any]], set[str]]:
    """The lines with their episodes' `fields`, and the names of those that some episode's value rules out."""
    fields = {index: _with_verdict(own) for index, own in fields.items()}
    names = {name for own in fields.values() for name in own}
    refused = {name for name in names if not _storable([own[name] for own in fields.values() if name in own])}
    joined = []
    for line in lines:
        own = fields.get(line["episode_index"], {})
        kept = {name.replace("/", "."): value for name, value in own.items() if name not in refused}
        joined.append(kept | dict(line))
    return joined, refused


def _with_verdict(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """Recorders store `success` as a flag, a number or a word."""
    verdict = _VERDICTS.get(str(fields.get("success")).lower())
    return fields if verdict is None else {**fields, "success": verdict}


def _storable(values: Sequence[Any]) -> bool:
    try:
        return pa.array(values).null_count == 0
    except (pa.ArrowException, OverflowError):  # of mixed types
        return False
