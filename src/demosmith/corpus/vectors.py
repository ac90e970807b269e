"""Which columns make the action and the state, and what their values are called."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from demosmith.corpus.catalog import Catalog
from demosmith.corpus.features import BOOKKEEPING, flat_names, is_numeric
from demosmith.corpus.reading import read_json, reading
from demosmith.errors import ColumnError, DatasetError, some_of

MODALITY_FILE = "meta/modality.json"
ACTION_COLUMNS = ("action", "actions")
STATE_COLUMNS = ("observation.state", "state", "observation.states", "states")
SCENE_COLUMN = "observation.environment_state"
WIDEST = 1024


@dataclass(frozen=True)
class Columns:
    """The columns that, side by side, make the action and the state. None leaves the choice to the reader."""

    action: tuple[str, ...] | None = None
    state: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Vector:
    """Several numbers per frame. `slices` says which of them each column of the dataset holds.

    `names` are unique. `descriptions` hold whatever else the metadata says of each value, as words.
    """

    slices: Mapping[str, slice]
    names: tuple[str, ...]
    descriptions: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.slices)


def find_vectors(meta: Catalog, columns: Columns) -> tuple[Vector, Vector]:
    """The action and the state, which includes that of the scene. A dataset with no state has an empty one."""
    scene = [SCENE_COLUMN] if SCENE_COLUMN in numeric_columns(meta) else []
    action = columns.action or _usual_columns(meta, ACTION_COLUMNS) or ACTION_COLUMNS[:1]
    state = [*_usual_columns(meta, STATE_COLUMNS), *scene] if columns.state is None else columns.state
    return _vector(meta, action, "action"), _vector(meta, state, "state")


def numeric_columns(meta: Catalog) -> list[str]:
    return [key for key, feature in meta.features.items() if is_numeric(feature)]


def _usual_columns(meta: Catalog, usual: Sequence[str]) -> list[str]:
    """The first of the usual names or, failing that, its parts: `actions.joint.position` and the like."""
    whole = [key for key in usual if key in meta.features]
    prefixes = tuple(f"{key}." for key in usual)
    return whole[:1] or [key for key in numeric_columns(meta) if key.startswith(prefixes)]


def _vector(meta: Catalog, columns: Sequence[str], role: str) -> Vector:
    slices: dict[str, slice] = {}
    names: list[str] = []
    descriptions: list[str] = []
    for column in dict.fromkeys(columns):
        if column not in numeric_columns(meta):
            others = [key for key in numeric_columns(meta) if key not in BOOKKEEPING]
            raise ColumnError(
                f"{meta.root} has no {role} column named {column}. Its columns are: {some_of(others, 20)}.\n"
                f"Write the line `{role}_columns: NAME` in a file and pass it with --channels."
            )
        main = column in ACTION_COLUMNS + STATE_COLUMNS
        column_names = value_names(meta, column, role if main else column)
        slices[column] = slice(len(names), len(names) + len(column_names))
        names += column_names
        words = _modality_words(meta, column, role, len(column_names))
        descriptions += [f"{word} {'' if main else column}" for word in words]
    repeats = Counter(names)
    unique = [name if repeats[name] == 1 else f"{name}_{position}" for position, name in enumerate(names)]
    return Vector(slices, tuple(unique), tuple(descriptions))


def value_names(meta: Catalog, column: str, stem: str) -> list[str]:
    """The name of each value of a column, made from `stem` where the metadata has none."""
    feature = meta.features[column]
    with reading(meta.root / "meta" / "info.json"):
        width = int(math.prod(feature["shape"]))
    if not 0 < width <= WIDEST:
        raise DatasetError(
            f"{column} is declared with {width} values a frame, and demosmith takes 1 to {WIDEST}.\n"
            "Correct its declared shape, or choose other columns in a --channels file."
        )
    names = flat_names(feature.get("names"))
    # Some datasets name the whole vector, such as ["actions"].
    return names if len(names) == width else [f"{stem}_{position}" for position in range(width)]


def _modality_words(meta: Catalog, column: str, role: str, width: int) -> tuple[str, ...]:
    """What GR00T's `meta/modality.json` says of each value of a column."""
    words = [""] * width
    path = meta.root / MODALITY_FILE
    if not path.is_file():
        return tuple(words)
    with reading(path):
        for part, entry in read_json(path).get(role, {}).items():
            if (entry.get("original_key") or {"action": "action", "state": "observation.state"}[role]) == column:
                # Only a stated `absolute` counts: many files with delta actions leave it out.
                mode = {True: "absolute", False: "relative", None: ""}[entry.get("absolute")]
                for position in range(width)[entry["start"] : entry["end"]]:
                    words[position] = f"{part} {mode} {entry.get('rotation_type') or ''}".strip()
    return tuple(words)
