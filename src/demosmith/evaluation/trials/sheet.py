"""The schedule as a spreadsheet to fill in, and the scores in a filled one."""

import re
from collections.abc import Iterator, Mapping, Set
from pathlib import Path

from demosmith.evaluation.trials.protocol import MAX_STEPS
from demosmith.evaluation.trials.records import SCORES, Record
from demosmith.evaluation.trials.schedule import Schedule, Trial, is_code
from demosmith.files.numerals import Numerals
from demosmith.files.tables import Row, csv_text, label_key, plain_cell, read_table

SHEET_FILE = "sheet.csv"
_STEPS = [f"step {number}" for number in range(1, MAX_STEPS + 1)]
_COLUMNS = ("trial", "code", "task", "condition", "start", "scorer")
_HEADINGS = {column: (column, column.replace(" ", "")) for column in (*_COLUMNS, *_STEPS)}


def sheet_csv(schedule: Schedule) -> str:
    steps = _STEPS[: max(map(len, schedule.steps.values()))]
    blanks = [""] * len(steps)
    rows = []
    for trial in schedule.trials:
        legend = "; ".join(f"{n}: {step}" for n, step in enumerate(schedule.steps[trial.task], 1))
        rows.append((trial.number, trial.code, trial.task, trial.condition, trial.start, "", *blanks, legend))
    return csv_text((*_COLUMNS, *steps, "steps"), rows)


def read_sheet(path: Path, schedule: Schedule, recorded: Mapping[str, Record]) -> Iterator[Record]:
    """The records of the rows that are not yet `recorded`. Their scorer may be empty.

    A row that contradicts the schedule, a recorded trial or another row is an error.
    """
    table = read_table(path, _HEADINGS, ["code", _STEPS[0]], numeric=["trial", "start", *_STEPS])
    numerals = Numerals(table, _STEPS)
    trials = {trial.code: trial for trial in schedule.trials}
    names = {label_key(plain_cell(name)) for trial in schedule.trials for name in (trial.task, trial.condition)}
    known = {code: list(record.scores) for code, record in recorded.items()}
    for row in table.rows:
        code = row.cells["code"].upper()
        is_scored = any(row.cells.get(step) for step in _STEPS)
        if not is_scored and not is_code(code):
            continue
        if code not in trials:
            raise row.refuse("code", "is not in this schedule", "Is it the sheet of another experiment?")
        _check_row(row, trials[code], names)
        if not is_scored:
            continue
        scores = _scores(row, len(schedule.steps[trials[code].task]), numerals)
        if code not in known:
            yield Record(code=code, scores=scores, scorer=row.cells.get("scorer", ""))
        if known.setdefault(code, scores) != scores:
            earlier = ", ".join(f"{score:g}" for score in known[code])
            remedy = f"Nothing was recorded. Correct the row, or score it anew with `trials record --redo {code}`."
            raise row.refuse("code", f"already has the scores {earlier}", remedy)


def _check_row(row: Row, trial: Trial, names: Set[str]) -> None:
    """Refuse a row that disagrees with the scheduled trial of its code."""
    scheduled = {"trial": trial.number, "task": trial.task, "condition": trial.condition, "start": trial.start}
    for column, value in scheduled.items():
        cell = row.cells.get(column)
        if cell and not (_is_number(cell, value) if isinstance(value, int) else _is_name(cell, str(value), names)):
            raise row.refuse(
                column,
                f"contradicts the schedule, in which {trial.code} has the {column} {value!r}",
                "Nothing was recorded. Was one column sorted or shifted alone? Restore the rows.",
            )


def _is_number(cell: str, number: int) -> bool:
    return re.sub(r"\D", "", re.sub(r"[.,]00?$", "", cell)).lstrip("0") == str(number)


def _is_name(cell: str, name: str, names: Set[str]) -> bool:
    if label_key(cell) == label_key(plain_cell(name)):
        return True
    # A spreadsheet rewrites a name such as `10%` or `1-2` as a number or a date.
    return not any(map(str.isalpha, name)) and label_key(cell) not in names


def _scores(row: Row, count: int, numerals: Numerals) -> list[float]:
    row = Row(row.path, row.line, dict.fromkeys(_STEPS, "") | dict(row.cells))
    for place, step in enumerate(_STEPS):
        if place >= count and row.cells[step]:
            raise row.refuse(step, f"is past the task's {count} steps", "Leave it empty.")
        if place < count and not (row.cells[step] and numerals.read(row, step) in SCORES):
            raise row.refuse(step, "is not 1, 0.5 or 0", "Score every step of a trial; one that was not reached is 0.")
    return [numerals.read(row, step) for step in _STEPS[:count]]
