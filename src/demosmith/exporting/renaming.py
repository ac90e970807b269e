"""Give columns other names, and join those that a trainer takes as one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from demosmith.corpus.columns import column_values, vector_column
from demosmith.corpus.features import flat_names, vector_feature
from demosmith.corpus.targets import Features

Value = TypeVar("Value")


@dataclass(frozen=True)
class Renaming:
    """`columns` maps each new name to the columns that it replaces. A column that had that name is left out."""

    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def name(self, old: str) -> str:
        return next((new for new, parts in self.columns.items() if old in parts), old)

    def old_name(self, new: str) -> str:
        return self.columns.get(new, (new,))[0]

    def old_keys(self, values: Mapping[str, Value]) -> dict[str, Value]:
        return {self.old_name(key): value for key, value in values.items()}

    def after(self, first: "Renaming") -> "Renaming":
        """Both in one, from the names before the `first`."""
        own = {new: tuple(map(first.old_name, parts)) for new, parts in self.columns.items()}
        return Renaming({**{new: old for new, old in first.columns.items() if self.name(new) == new}, **own})

    def keys(self, values: Mapping[str, Value]) -> dict[str, Value]:
        """Of the parts of a joined column, the last stands for it."""
        displaced = self.displaced(values)
        return {self.name(key): value for key, value in values.items() if key not in displaced}

    def displaced(self, values: Mapping[str, Any]) -> list[str]:
        return [key for key in values if key in self.columns and self.name(key) == key]

    def features(self, features: Features) -> dict[str, Mapping[str, Any]]:
        joined = {
            new: vector_feature([name for part in parts for name in _value_names(part, features[part])])
            for new, parts in self._joined.items()
        }
        return self.keys(features) | joined

    def rows(self, rows: pa.Table) -> pa.Table:
        joined = {
            new: vector_column(np.hstack([column_values(rows[part]) for part in parts]).astype(np.float32))
            for new, parts in self._joined.items()
        }
        return pa.table(self.keys(dict(zip(rows.column_names, rows.columns, strict=True))) | joined)

    @property
    def _joined(self) -> dict[str, tuple[str, ...]]:
        return {new: parts for new, parts in self.columns.items() if len(parts) > 1}


def _value_names(column: str, feature: Mapping[str, Any]) -> list[str]:
    width = int(np.prod(feature["shape"]))
    names = flat_names(feature.get("names"))
    part = column.removeprefix("observation.").partition(".")[2] or column
    return [f"{part}.{name}" for name in (names if len(names) == width else range(width))]
