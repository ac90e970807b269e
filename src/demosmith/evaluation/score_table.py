"""A user's table of data sizes and scores."""

from collections.abc import Iterator
from pathlib import Path

from demosmith.errors import UsageError
from demosmith.evaluation.scaling import Observation
from demosmith.numerals import Numerals
from demosmith.tables import label_key, read_table

_HEADINGS = {
    "size": ("demos", "demonstrations", "episodes", "size"),
    "score": ("score", "success_rate", "success", "score_percent"),
    "group": ("group",),
}


def read_scores(path: Path, size: str | None, score: str | None, group: str | None) -> Iterator[Observation]:
    """The columns are called `demos`, `score` and perhaps `group`, unless they are named here."""
    named = {column: (name,) for column, name in zip(_HEADINGS, (size, score, group), strict=True) if name}
    table = read_table(path, _HEADINGS | named, list(dict.fromkeys(["size", "score", *named])))
    if not table.rows:
        raise UsageError(f"{path} has no rows below its header.\nGive a row for each size, or for each trial.")
    numerals = Numerals(table, ["size", "score"])
    in_percent = any(mark in table.columns["score"].lower() for mark in ("%", "percent"))
    # A spreadsheet stores 47% as 0.47, whatever its heading says.
    in_percent &= any(numerals.read(row, "score") > 1 for row in table.rows)
    spellings: dict[str, str] = {}
    for row in table.rows:
        value = numerals.read(row, "score") / (100 if in_percent and "%" not in row.cells["score"] else 1)
        if value > 1:
            raise row.refuse("score", "is above 1", "Write a share, such as 0.47, or a percentage with its sign, 47%.")
        if not (name := row.cells.get("group", "all")):
            raise row.refuse("group", "is empty", "Name the group in every row.")
        yield Observation(spellings.setdefault(label_key(name), name), numerals.read(row, "size", whole=True), value)
