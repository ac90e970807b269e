"""`trials plan`, `record` and `report`."""

import getpass
from collections.abc import Callable, Sequence
from pathlib import Path

from demosmith.api.arguments import refuse_unused
from demosmith.errors import UsageError, nearest
from demosmith.evaluation.trials.analysis import TrialsReport, unblind
from demosmith.evaluation.trials.launcher import Launcher
from demosmith.evaluation.trials.power import TrialsPlan, plan_of
from demosmith.evaluation.trials.protocol import read_protocol
from demosmith.evaluation.trials.records import Record, open_records, read_records
from demosmith.evaluation.trials.schedule import SCHEDULE_FILE, draw_schedule, read_key, read_schedule
from demosmith.evaluation.trials.session import ScoringSession
from demosmith.evaluation.trials.sheet import SHEET_FILE, read_sheet, sheet_csv
from demosmith.files.outputs import check_file, check_output, check_page, save_page, staged_folder, write_file


def trials_plan(
    protocol: str | Path, out: str | Path, *, key: str | Path | None = None, seed: int | None = None
) -> TrialsPlan:
    """Write a blind schedule to the new folder `out`, and its `key` to a new file, by default beside that.

    A secret seed is drawn and kept in the key. Give that `seed` to draw the same schedule again.
    """
    if seed is not None and seed < 0:
        raise UsageError(f"--seed is {seed}.\nLeave it out, or give the seed from an earlier key.")
    stated = read_protocol(Path(protocol).expanduser())
    out = Path(out).expanduser()
    check_output(out)
    key_file = _key_file(out, key)
    check_file(key_file)
    _check_hidden_from_scorer(key_file, out, "--key")
    schedule, secret = draw_schedule(stated, seed)
    with staged_folder(out) as folder:
        (folder / SCHEDULE_FILE).write_text(schedule.to_json(), encoding="utf-8")
        (folder / SHEET_FILE).write_text(sheet_csv(schedule), encoding="utf-8")
        write_file(key_file, secret.to_json(), private=True)
    return plan_of(stated, out, key_file)


def trials_record(
    folder: str | Path,
    *,
    sheet: str | Path | None = None,
    screen: Callable[[ScoringSession], None] | None = None,
    scorer: str | None = None,
    task: str | None = None,
    redo: str | None = None,
    launch: str | None = None,
    key: str | Path | None = None,
) -> tuple[int, int]:
    """Record the scores of a filled `sheet`, or from a `screen`. Returns trials recorded and planned.

    A screen may keep to one `task`, and begin with the trial whose code is `redo`. It can `launch` each trial's
    policy by that command, for which the `key` is read.
    """
    if (task or redo or screen) and (sheet or not screen):
        raise UsageError("--task and --redo are for scoring by key, and a sheet is recorded whole.\nLeave them out.")
    refuse_unused({"--launch": launch is not None and not screen}, "with a sheet")
    refuse_unused({"--key": key and launch is None}, "without --launch")
    folder = Path(folder).expanduser()
    schedule = read_schedule(folder)
    key_file = _key_file(folder, key)
    launcher = None if launch is None else Launcher(launch, read_key(key_file, schedule), key_file.with_suffix(".log"))
    trials = [trial for trial in schedule.trials if task is None or trial.task.casefold() == task.casefold()]
    if not trials:
        raise UsageError(f"there is no task called {task}.\nThe nearest are: {nearest(task or '', schedule.steps)}.")
    again = [trial for trial in trials if redo and trial.code == redo.upper()]
    if redo and not again:
        among = f" of the task {task}" if task else ""
        raise UsageError(f"no trial{among} has the code {redo}.\nThe codes are in {folder / SHEET_FILE}.")
    with open_records(folder, schedule) as writer:
        if sheet:
            writer.add(_with_scorer(list(read_sheet(Path(sheet).expanduser(), schedule, writer.records)), scorer))
        elif screen:
            session = ScoringSession(schedule, trials, writer, scorer or getpass.getuser(), launcher)
            if again:
                session.reopen(again[0])
            try:
                screen(session)
            finally:
                if launcher:
                    launcher.stop()
        return len(writer.records), len(schedule.trials)


def trials_report(folder: str | Path, *, key: str | Path | None = None, html: str | Path | None = None) -> TrialsReport:
    """Unblind what has been recorded."""
    folder = Path(folder).expanduser()
    schedule = read_schedule(folder)
    report = unblind(schedule, read_key(_key_file(folder, key), schedule), read_records(folder, schedule))
    if html:
        from demosmith.report.trials import trials_page  # loads Jinja2

        check_page(Path(html))
        if report.recorded < report.planned:
            _check_hidden_from_scorer(Path(html).expanduser(), folder, "--html")
        save_page(Path(html), trials_page(report))
    return report


def _with_scorer(records: Sequence[Record], scorer: str | None) -> Sequence[Record]:
    """Give the records that name no scorer this one, or the user's login."""
    named = {record.scorer.casefold() for record in records}
    if scorer and named and not named & {"", scorer.casefold()}:
        raise UsageError(f"--scorer is {scorer}, but every new row of the sheet names another.\nLeave it out.")
    for record in records:
        record.scorer = record.scorer or scorer or getpass.getuser()
    return records


def _check_hidden_from_scorer(path: Path, folder: Path, option: str) -> None:
    if path.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"{path} would be in the scorer's folder, and it unblinds.\nGive {option} a path elsewhere.")


def _key_file(folder: Path, given: str | Path | None) -> Path:
    return Path(given).expanduser() if given else Path(f"{folder.resolve()}.key.json")
