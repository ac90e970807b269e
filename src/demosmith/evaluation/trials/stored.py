"""The base of the schemas of schedules, keys and records."""

import json
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel

from demosmith.compat import Self
from demosmith.files.schemas import check_version


class StoredModel(BaseModel, extra="forbid"):
    """A field's alias is its key in the file, so renaming the attribute changes no file."""

    FORMAT_VERSION: ClassVar[int] = 1

    def to_json(self, one_line: bool = False) -> str:
        stored = {"format_version": self.FORMAT_VERSION, **self.model_dump(by_alias=True)}
        return json.dumps(stored, indent=None if one_line else 1, ensure_ascii=one_line) + "\n"

    @classmethod
    def from_json(cls, text: bytes, path: Path) -> Self:
        """Raises ValueError if the text does not fit the schema."""
        stored = json.loads(text)
        if not isinstance(stored, dict) or not isinstance(stored.get("format_version"), int):
            raise ValueError("no format version")
        check_version(path, stored.pop("format_version"), cls.FORMAT_VERSION)
        return cls.model_validate(stored)
