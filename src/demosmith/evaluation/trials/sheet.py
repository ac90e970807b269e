"""The schedule as a spreadsheet to fill in, and the scores in a filled one."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from demosmith.evaluation.trials.protocol import MOST_STEPS
from demosmith.evaluation.trials.records import SCORES, Record
from demosmith.evaluation.trials.schedule import Schedule
from demosmith.numerals import Numerals
from demosmith.tables import Row, csv_text, read_table

SHEET_FILE = "sheet.csv"
_STEPS = [f"step {number}" for number in range(1, MOST_STEPS + 1)]
_HEADINGS = {"code": ("code",), "scorer": ("scorer",)} | {step: (step, step.replace(" ", "")) for step in _STEPS}


def sheet_csv(schedule: Schedule) -> str:
    steps = _STEPS[: max(map(len, schedule.steps.values()))]
    legends = {task: "; ".join(f"{n}: {step}" for n, step in enumerate(own, 1)) for task, own in schedule.steps.items()}
    rows = (
        (t.number, t.code, t.task, t.condition, t.start, "", *[""] * len(steps), legends[t.task])
        for t in schedule.trials
    )
    return csv_text(("trial", "code", "task", "condition", "start", "scorer", *steps, "steps"), rows)


def read_sheet(path: Path, schedule: Schedule, recorded: Mapping[str, Record], scorer: str) -> Iterator[Record]:
    """The trials that are new. One that contradicts a recorded trial, or another row, is an error."""
    table = read_table(path, _HEADINGS, ["code", _STEPS[0]])
    numerals, tasks = Numerals(table, _STEPS), {trial.code: trial.task for trial in schedule.trials}
    known = {code: list(record.scores) for code, record in recorded.items()}
    for row in (row for row in table.rows if any(row.cells.get(step) for step in _STEPS)):
        if (code := row.cells["code"].upper()) not in tasks:
            raise row.refuse("code", "is not in this schedule", "Is it the sheet of another experiment?")
        scores = _scores(row, len(schedule.steps[tasks[code]]), numerals)
        if code not in known:
            yield Record(code, scores, row.cells.get("scorer") or scorer)
        if known.setdefault(code, scores) != scores:
            earlier = ", ".join(f"{score:g}" for score in known[code])
            remedy = f"Nothing was recorded. Correct the row, or score it anew with `trials record --redo {code}`."
            raise row.refuse("code", f"already has the scores {earlier}", remedy)


def _scores(row: Row, count: int, numerals: Numerals) -> list[float]:
    row = Row(row.path, row.line, dict.fromkeys(_STEPS, "") | dict(row.cells))
    for place, step in enumerate(_STEPS):
        if place >= count and row.cells[step]:
            raise row.refuse(step, f"is past the task's {count} steps", "Leave it empty.")
        if place < count and not (row.cells[step] and numerals.read(row, step) in SCORES):
            raise row.refuse(step, "is not 1, 0.5 or 0", "Score every step of a trial; one that was not reached is 0.")
    return [numerals.read(row, step) for step in _STEPS[:count]]
