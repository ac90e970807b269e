"""Numbers in a table's cells, as people write them: `0,47`, `47%`, `1,000`, `100K`."""

import math
import re
import unicodedata
from collections.abc import Sequence

from demosmith.files.tables import Row, Table

_FACTORS = {"": 1, "%": 0.01, "k": 1e3, "m": 1e6, "b": 1e9}
_NUMBER = re.compile(r"\+?(?=[.,]?\d)([\d.,]+)(e[+-]?\d{1,2})?([kmb%]?)")
_GROUPED = r"[1-9]\d{{0,2}}(?:{mark}\d{{2,3}})*{mark}\d{{3}}"
_HALVES = {"½": "0.5", "1/2": "0.5", "true": "1", "false": "0"}


class Numerals:
    """Reads the cells of some columns. Those that can be read in only one way tell what the decimal mark is."""

    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        cells = (_NUMBER.fullmatch(_tidy(row.cells.get(column, ""))) for row in table.rows for column in columns)
        marks = {next(iter(own)) for found in cells if found and len(own := _decimal_marks(found[1])) == 1}
        self._mark = marks.pop() if len(marks) == 1 else "." if not marks and table.separator in (",", None) else None

    def read(self, row: Row, column: str, whole: bool = False) -> float:
        """A number that is most likely `whole` is not taken to have three decimals without asking."""
        found = _NUMBER.fullmatch(_tidy(row.cells[column]))
        readings = {mark: value for mark in ".," if found and (value := _read(found[1], mark)) is not None}
        if not found or not readings:
            raise row.refuse(column, "is not a number of 0 or more", "Write it like 0.47, 47% or 100K.")
        if len(set(readings.values())) > 1:
            chosen = readings.get(self._mark or "")
            if chosen is None or (whole and not found[3] and chosen == min(readings.values())):
                options = " or ".join(f"{value:g}" for value in sorted(readings.values()))
                raise row.refuse(column, f"may mean {options}", "Write it with no mark between thousands.")
            readings = {"": chosen}
        value = next(iter(readings.values())) * float(f"1{found[2] or ''}") * _FACTORS[found[3]]
        if not math.isfinite(value):
            raise row.refuse(column, "is too large", "Correct it.")
        return float(f"{value:.12g}")


def _tidy(cell: str) -> str:
    return _HALVES.get(cell.lower()) or re.sub(
        r"(?<=\d)[ '’_](?=\d{3}\b)| (?=[kmb%]$)", "", unicodedata.normalize("NFKC", cell).lower()
    )


def _decimal_marks(digits: str) -> set[str]:
    return {mark for mark in ".," if _read(digits, mark) is not None}


def _read(digits: str, mark: str) -> float | None:
    """With this decimal mark, and the other one between thousands."""
    other = "," if mark == "." else "."
    whole, _, part = digits.partition(mark)
    if not re.fullmatch(rf"\d*|{_GROUPED.format(mark=re.escape(other))}", whole) or not re.fullmatch(r"\d*", part):
        return None
    return float(f"{whole.replace(other, '') or 0}.{part or 0}")
