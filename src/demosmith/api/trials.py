"""`trials plan`, `record` and `report`."""

import getpass
from collections.abc import Callable
from pathlib import Path

from demosmith.errors import UsageError, nearest
from demosmith.evaluation.trials.analysis import TrialsReport, unblind
from demosmith.evaluation.trials.power import TrialsPlan, plan_of
from demosmith.evaluation.trials.protocol import read_protocol
from demosmith.evaluation.trials.records import open_ledger, read_records
from demosmith.evaluation.trials.schedule import SCHEDULE_FILE, draw_schedule, read_key, read_schedule, to_json
from demosmith.evaluation.trials.scoring import Scoring
from demosmith.evaluation.trials.sheet import SHEET_FILE, read_sheet, sheet_csv
from demosmith.storage import check_output, save_page, staged_folder, write_file


def trials_plan(protocol: str | Path, out: str | Path, *, key: str | Path | None = None, seed: int = 0) -> TrialsPlan:
    """Write a blind schedule to the new folder `out`, and its `key` to a new file, by default beside that."""
    stated, out = read_protocol(Path(protocol).expanduser()), Path(out).expanduser()
    key_file = _key_file(out, key)
    if key_file.resolve().is_relative_to(out.resolve()):
        raise UsageError(f"the key {key_file} would be in the scorer's folder.\nChoose a --key elsewhere.")
    check_output(out)
    schedule, secret = draw_schedule(stated, seed)
    with staged_folder(out) as folder:
        (folder / SCHEDULE_FILE).write_text(to_json(schedule), encoding="utf-8")
        (folder / SHEET_FILE).write_text(sheet_csv(schedule), encoding="utf-8")
        write_file(key_file, to_json(secret))
    return plan_of(stated, out, key_file)


def trials_record(
    folder: str | Path,
    *,
    sheet: str | Path | None = None,
    screen: Callable[[Scoring], None] | None = None,
    scorer: str | None = None,
    task: str | None = None,
    redo: str | None = None,
) -> tuple[int, int]:
    """Record the scores of a filled `sheet`, or those that a `screen` gives. Say how many trials are done, of all.

    A screen may keep to one `task`, and begin with the trial whose code is `redo`.
    """
    folder, scorer = Path(folder).expanduser(), scorer or getpass.getuser()
    schedule = read_schedule(folder)
    trials = [trial for trial in schedule.trials if task is None or trial.task.casefold() == task.casefold()]
    if not trials:
        raise UsageError(f"there is no task called {task}.\nThe nearest are: {nearest(task or '', schedule.steps)}.")
    again = [trial for trial in trials if redo and trial.code == redo.upper()]
    if redo and not again:
        raise UsageError(f"no trial has the code {redo}.\nThe codes are in {folder / SHEET_FILE}.")
    with open_ledger(folder, schedule) as ledger:
        if sheet:
            ledger.add(list(read_sheet(Path(sheet).expanduser(), schedule, ledger.records, scorer)))
        elif screen:
            scoring = Scoring(schedule, trials, ledger, scorer)
            if again:
                scoring.reopen(again[0])
            screen(scoring)
        return len(ledger.records), len(schedule.trials)


def trials_report(folder: str | Path, *, key: str | Path | None = None, html: str | Path | None = None) -> TrialsReport:
    """Unblind what has been recorded."""
    folder = Path(folder).expanduser()
    schedule = read_schedule(folder)
    report = unblind(schedule, read_key(_key_file(folder, key), schedule), read_records(folder, schedule))
    if html:
        from demosmith.report.trials import trials_page

        save_page(Path(html), trials_page(report))
    return report


def _key_file(folder: Path, given: str | Path | None) -> Path:
    return Path(given).expanduser() if given else folder.resolve().with_name(f"{folder.resolve().name}.key.json")
