"""Tables as people save them: CSV, TSV or xlsx, perhaps with a title above the header and empty rows between."""

import csv
import difflib
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from demosmith.errors import UsageError, some_of
from demosmith.files.text import read_text

LARGEST_TABLE = 200_000_000
LARGEST_UNPACKED = 1_000_000_000
MAX_COLUMNS = 2000
LINES_ABOVE_HEADER = 50
_SEPARATORS = ",;\t|"
_BLANKS = frozenset(("", "-", "–", "—", "n/a", "#n/a"))
# Among numbers these mean no value. As text they may be someone's name.
_NO_NUMBERS = frozenset(("na", "nan", "null", "none"))
# How alike, from 0 to 1, a misspelt heading is to the right one.
MISSPELLING_CUTOFF = 0.8
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

# Each column that is wanted, and the headings that it may have.
Headings = Mapping[str, Sequence[str]]
_Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Row:
    """`cells` holds the wanted columns that the table has. An empty cell, or a mark such as `n/a`, is ''.

    `others` holds the cells of the table's `unread` columns.
    """

    path: Path
    line: int
    cells: Mapping[str, str]
    others: Sequence[str] = ()

    def refuse(self, column: str, problem: str, remedy: str) -> UsageError:
        cell = self.cells[column][:60]
        return UsageError(f"{self.path}, line {self.line}: the {column} {cell!r} {problem}.\n{remedy}")


@dataclass(frozen=True)
class Table:
    """`columns` maps those that were found to their headings as written, and `unread` lists the other headings.

    A workbook has no `separator`.
    """

    columns: Mapping[str, str]
    rows: Sequence[Row]
    separator: str | None
    unread: Sequence[str]


def heading(text: str) -> str:
    """`Episode Index` and `# episode-index` → `episode_index`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", text)).strip("_").lower()


def label_key(text: str) -> str:
    """Labels that differ only in case, in width or by a full stop are the same."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def check_spelling(path: Path, unread: Iterable[str], missing: Iterable[str]) -> None:
    """Refuse a heading that is nearly that of a `missing` column."""
    missing = list(missing)
    for name in unread:
        if meant := difflib.get_close_matches(heading(name), missing, n=1, cutoff=MISSPELLING_CUTOFF):
            raise UsageError(
                f"{path} has a column {name[:60]!r}, which looks like a misspelling of `{meant[0]}`.\n"
                "Correct the heading, or give the column another name."
            )


def read_table(path: Path, headings: Headings, required: Sequence[str], numeric: Sequence[str] = ()) -> Table:
    """The header is the first line that has the `required` columns. In `numeric` columns, `NaN` is an empty cell."""
    widest: list[str] = []  # of the first lines, to quote if none is the header
    candidates = []
    try:
        if path.stat().st_size > LARGEST_TABLE:
            raise UsageError(f"{path} is larger than {LARGEST_TABLE // 10**6} MB, the limit for a table.\nSplit it.")
        parsings = _sheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _csv_parsings(path)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.\nCheck the path.") from error
    for separator, lines in parsings:
        for line, header in islice(lines, LINES_ABOVE_HEADER):
            positions = _column_positions(path, header, headings)
            if line < 6:
                widest = max(widest, [cell for cell in header if cell.strip()], key=len)
            if all(column in positions for column in required):
                candidates.append((positions, separator, lines, header))
                break
    if not candidates:
        raise UsageError(
            f"{path} has no header with {' and '.join(headings[column][0] for column in required)}.\n"
            f"Its first lines have: {some_of(cell[:40] for cell in widest) or 'nothing'}. Name the columns in a line "
            "above them."
        )
    positions, separator, lines, header = max(candidates, key=lambda candidate: len(candidate[0]))
    others = [position for position, name in enumerate(header) if name.strip() and position not in positions.values()]
    rows = list(_rows(path, lines, header, positions, others, numeric))
    columns = {column: header[position] for column, position in positions.items()}
    return Table(columns, rows, separator, [header[position].strip() for position in others])


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV for spreadsheets: it has a byte-order mark, so that Excel reads UTF-8, and no cell is a formula."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in (header, *rows):
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
            for cell in row
        )
    return "\ufeff" + text.getvalue()


def _csv_parsings(path: Path) -> Iterator[tuple[str | None, Iterator[_Line]]]:
    """Each separator that the file may have, with the numbered lines split by it."""
    text = read_text(path, LARGEST_TABLE)

    def lines(separator: str) -> Iterator[_Line]:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                if any("\n" in cell for cell in cells) and text.count('"') % 2:
                    raise csv.Error("a quotation mark is never closed")
                yield reader.line_num, cells
        except csv.Error as error:
            raise UsageError(f"{path}, by line {reader.line_num}: {error}.\nSave it again as CSV.") from error

    return ((separator, lines(separator)) for separator in _SEPARATORS if separator in text or separator == ",")


def _sheets(path: Path) -> Iterator[tuple[str | None, Iterator[_Line]]]:
    import openpyxl  # slow to import, and only workbooks need it

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED:
                raise ValueError("it unpacks to more than 1 GB")
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some writers state them wrongly
            cells = [[[_cell_text(value) for value in row] for row in sheet.values] for sheet in sheets]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise UsageError(f"{path} is no readable workbook ({error}).\nSave it again as xlsx or CSV.") from error
    return ((None, enumerate(rows, 1)) for rows in cells)


def _cell_text(value: object) -> str:
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)


def _column_positions(path: Path, header: Sequence[str], headings: Headings) -> dict[str, int]:
    if len(header) > MAX_COLUMNS:
        raise UsageError(f"{path} has more than {MAX_COLUMNS} columns, which is the limit.\nIs it the right file?")
    names = list(map(heading, header))
    positions = {}
    for column, options in headings.items():
        if name := next((name for name in map(heading, options) if name in names), None):
            if names.count(name) > 1:
                raise UsageError(f"{path} has two columns called {name}.\nRemove or rename one.")
            positions[column] = names.index(name)
    return positions


def _rows(
    path: Path,
    lines: Iterable[_Line],
    header: Sequence[str],
    positions: Mapping[str, int],
    others: Sequence[int],
    numeric: Sequence[str],
) -> Iterator[Row]:
    width = max(position for position, name in enumerate(header) if name.strip()) + 1
    for line, cells in lines:
        if not cells or cells == header or cells[0].startswith("# "):
            continue
        if any(cell.strip() for cell in cells[width:]):
            raise UsageError(
                f"{path}, line {line} has {len(cells)} cells, and the header {width}.\n"
                "Put quotation marks around a cell that holds the separator, and give each column a heading."
            )
        padded = cells + [""] * (width - len(cells))
        wanted = {column: plain_cell(padded[position]) for column, position in positions.items()}
        wanted |= {column: "" for column in numeric if wanted.get(column, "").lower() in _NO_NUMBERS}
        if any(wanted.values()):
            yield Row(path, line, wanted, [padded[position] for position in others])


def plain_cell(cell: str) -> str:
    """A cell's text without stray spaces, invisible characters or the quote that keeps it from being a formula."""
    text = " ".join(unicodedata.normalize("NFC", cell).translate(_INVISIBLE).split())
    text = text[1:] if text.startswith("'") and (text[1:].startswith(_FORMULA_STARTS) or text[1:].isdecimal()) else text
    return "" if text.lower() in _BLANKS else text
