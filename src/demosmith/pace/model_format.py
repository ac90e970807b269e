"""Nested dataclasses with arrays in one .npz file: an outline in JSON, and the arrays. Nothing in it can run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

Stored = TypeVar("Stored")


def write_archive(path: Path, content: object, format_version: int) -> None:
    arrays: dict[str, Any] = {}

    def outline(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"array_{len(arrays)}"] = value
            return {"$array": name}
        if is_dataclass(value):
            return {field.name: outline(getattr(value, field.name)) for field in fields(value)}
        if isinstance(value, Mapping):
            return [[key, outline(own)] for key, own in value.items()]
        if isinstance(value, list | tuple):
            return list(map(outline, value))
        return value.item() if isinstance(value, np.generic) else value

    text = json.dumps({"format_version": format_version, "content": outline(content)})
    np.savez_compressed(path, outline=np.frombuffer(text.encode(), np.uint8), **arrays)


def archive_version(path: Path) -> int:
    with np.load(path) as arrays:
        return int(json.loads(arrays["outline"].tobytes())["format_version"])


def read_archive(path: Path, kind: type[Stored]) -> Stored:
    with np.load(path) as arrays:

        def built(hint: Any, value: Any) -> Any:
            if isinstance(value, dict) and "$array" in value:
                return arrays[value["$array"]]
            if get_origin(hint) in (UnionType, Union):
                return (
                    None if value is None else built(next(own for own in get_args(hint) if own is not NoneType), value)
                )
            if is_dataclass(hint) and isinstance(hint, type):
                hints = get_type_hints(hint)
                return hint(**{name: built(hints[name], own) for name, own in value.items()})
            if get_origin(hint) is Mapping:
                return {key: built(get_args(hint)[1], own) for key, own in value}
            if get_origin(hint) in (tuple, Sequence):
                return tuple(built(get_args(hint)[0], own) for own in value)
            return hint(value) if isinstance(hint, type) and issubclass(hint, Enum) else value

        return built(kind, json.loads(arrays["outline"].tobytes())["content"])
