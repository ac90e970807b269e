"""Numbers in a table's cells, as people write them: `0,47`, `47%`, `1,000`, `100K`."""

import math
import re
import unicodedata
from collections.abc import Sequence

from demosmith.files.tables import Row, Table

_FACTORS = {"": 1, "%": 0.01, "k": 1e3, "m": 1e6, "b": 1e9}
_NUMBER = re.compile(r"\+?(?=[.,]?\d)([\d.,]+)(e[+-]?\d{1,2})?([kmb%]?)")
_GROUPED = r"[1-9]\d{{0,2}}(?:{mark}\d{{2,3}})*{mark}\d{{3}}"
_WORDS = {"½": "0.5", "1/2": "0.5", "true": "1", "false": "0"}


class Numerals:
    """Reads the cells of some columns. The unambiguous cells tell what the decimal mark is."""

    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        matches = (_NUMBER.fullmatch(_tidy(row.cells.get(column, ""))) for row in table.rows for column in columns)
        readings = (_readings(match[1]) for match in matches if match)
        marks = {mark for values in readings if len(values) == 1 for mark in values}
        if not marks and table.separator in (",", None):
            marks = {"."}
        self._mark = marks.pop() if len(marks) == 1 else ""

    def read(self, row: Row, column: str, whole: bool = False) -> float:
        """The cell's number. If it should be `whole`, `1.000` is refused as ambiguous and not read as 1."""
        match = _NUMBER.fullmatch(_tidy(row.cells[column]))
        if not match or not (readings := _readings(match[1])):
            raise row.refuse(column, "is not a number of 0 or more", "Write it like 0.47, 47% or 100K.")
        _, exponent, suffix = match.groups("")
        values = sorted(set(readings.values()))
        value = readings.get(self._mark) if len(values) > 1 else values[0]
        if value is None or (len(values) > 1 and whole and not suffix and value == values[0]):
            options = " or ".join(f"{option:g}" for option in values)
            raise row.refuse(column, f"may mean {options}", "Write it with no mark between thousands.")
        value = value * float(f"1{exponent}") * _FACTORS[suffix]
        if not math.isfinite(value):
            raise row.refuse(column, "is too large", "Correct it.")
        return float(f"{value:.12g}")


def _tidy(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).lower()
    return _WORDS.get(cell.lower()) or re.sub(r"(?<=\d)[ '’_](?=\d{3}\b)| (?=[kmb%]$)", "", text)


def _readings(digits: str) -> dict[str, float]:
    """Decimal mark → the number, for each mark with which the digits are valid. The other one groups thousands."""
    readings = {}
    for mark, other in ((".", ","), (",", ".")):
        whole, _, decimals = digits.partition(mark)
        if re.fullmatch(rf"\d*|{_GROUPED.format(mark=re.escape(other))}", whole) and re.fullmatch(r"\d*", decimals):
            readings[mark] = float(f"{whole.replace(other, '') or 0}.{decimals or 0}")
    return readings
