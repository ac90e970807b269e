import csv
import json
import os
import shutil
import signal
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pexpect
import pytest

import demosmith
from demosmith.errors import UsageError
from demosmith.evaluation.trials.analysis import unblind
from demosmith.evaluation.trials.keypad import Keypad
from demosmith.evaluation.trials.protocol import TrialProtocol
from demosmith.evaluation.trials.records import Record, read_records
from demosmith.evaluation.trials.schedule import draw_schedule, read_schedule

PROTOCOL = """
policies: [baseline, smoothed]
conditions: [in domain, distractors]
trials: 4
tasks:
  "=wipe": [grasp, wipe, put back]
  pour: [grasp, pour]
"""
ONE_STEP = "policies: [baseline, smoothed]\ntrials: 10\ntasks:\n  - {name: lift, steps: [lift]}\n"


@pytest.fixture
def planned(tmp_path):
    def planned(text=PROTOCOL):
        (tmp_path / "protocol.yaml").write_text(text)
        plan = demosmith.trials_plan(tmp_path / "protocol.yaml", tmp_path / "run")
        return plan.folder, json.loads(plan.key.read_text())["codes"]

    return planned


def recorded(folder):
    return [record.scores for record in read_records(folder, read_schedule(folder)).values()]


def filled(folder, scores, separator=",", **others):
    """`scores` takes a row of the sheet, and gives its steps' cells or None."""
    with (folder / "sheet.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    with (folder.parent / "filled.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=separator)
        writer.writeheader()
        writer.writerows(
            row | others | {f"step {n}": cell for n, cell in enumerate(scores(row) or (), 1)} for row in rows
        )
    return folder.parent / "filled.csv"


def test_the_schedule_is_seeded_balanced_and_blind(planned):
    folder, codes = planned()
    trials = read_schedule(folder).trials
    assert set(Counter((t.task, t.condition, t.start, codes[t.code]) for t in trials).values()) == {1}
    assert all(a.start == b.start for a, b in zip(trials[::2], trials[1::2], strict=True))
    assert Counter(codes[t.code] for t in trials[::2]) == {"baseline": 8, "smoothed": 8}
    assert not any(word in path.read_text() for path in folder.iterdir() for word in ("baseline", "smoothed", "seed"))
    assert '"\'=wipe"' in (folder / "sheet.csv").read_text()
    protocol = TrialProtocol(policies=["a", "b"], tasks={"t": ["s"]})
    assert draw_schedule(protocol, 1) == draw_schedule(protocol, 1) != draw_schedule(protocol, 2)


def test_the_screen_survives_being_killed_and_never_names_a_policy(planned):
    folder, _ = planned()

    def start():
        arguments = ["-m", "demosmith", "trials", "record", str(folder), "--scorer", "A"]
        return pexpect.spawn(
            sys.executable, arguments, encoding="utf-8", timeout=60, env=os.environ | {"TERM": "xterm"}
        )

    screen, seen = start(), ""
    screen.expect("0 of 32 trials are saved")
    # A slip that is undone, a key that means nothing, and Page Up, whose code holds a 5.
    screen.send("10u5x\x1b[5~0" + "111" + "1")
    screen.expect(r"(?s)2 of 32 trials are saved.*1  grasp")
    seen += screen.before + screen.after
    with pytest.raises(UsageError, match="someone else is recording"):
        demosmith.trials_record(folder)
    screen.kill(signal.SIGKILL)
    screen.wait()
    assert recorded(folder) == [[1, 0.5, 0], [1, 1, 1]]

    screen = start()
    screen.expect("Trial 3, code")
    screen.send("2")
    screen.expect("'2' is not a score")
    screen.send("u" + "u0" + "50.55" + "q")
    screen.expect("3 of 32 trials are recorded")
    assert recorded(folder) == [[1, 0.5, 0], [1, 1, 0], [0.5, 0.5, 0.5]]
    assert len((folder / "records.jsonl").read_text().splitlines()) == 5
    assert not any(name in seen + screen.before for name in ("baseline", "smoothed"))


def test_a_line_cut_short_by_a_crash_costs_nothing_else(planned):
    folder, _ = planned(ONE_STEP)
    for value in (1, 0):
        demosmith.trials_record(folder, screen=lambda scoring: scoring.score(value))  # noqa: B023
        with (folder / "records.jsonl").open("a") as file:
            file.write('{"format_version": 1, "co')
    assert recorded(folder) == [[1], [0]]


def test_a_sheet_is_taken_whole_or_not_at_all_and_overwrites_nothing(planned):
    folder, _ = planned()
    first = filled(folder, lambda row: ["1", "0,5", "0%"] if row["trial"] == "1" else None, ";")
    assert demosmith.trials_record(folder, sheet=first) == demosmith.trials_record(folder, sheet=first) == (1, 32)
    for cells, message in [
        ({"1": [1, 1, 1], "2": [1, 1, 1]}, "line 2: the code '.*' already has the scores 1, 0.5, 0"),
        ({"2": [1, 1, 1], "3": [1, 0.7, 1]}, "line 4: the step 2 '0.7' is not 1, 0.5 or 0"),
        ({"2": [1, 1]}, "the step 3 '' is not"),
        ({"32": [1, 1, 1]}, "past the task's 2 steps"),
    ]:
        with pytest.raises(UsageError, match=message):
            demosmith.trials_record(folder, sheet=filled(folder, lambda row: cells.get(row["trial"])))  # noqa: B023
    assert recorded(folder) == [[1, 0.5, 0]]


def test_six_against_eight_of_ten_shows_nothing(planned, run):
    folder, codes = planned(ONE_STEP)
    sheet = filled(folder, lambda row: [int(int(row["start"]) <= {"baseline": 6, "smoothed": 8}[codes[row["code"]]])])
    assert run("trials", "record", folder, "--sheet", sheet)[0] == 0
    output = run("trials", "report", folder)[1]
    assert "This shows nothing either way. If that difference is real, about 94 trials of each" in output
    assert [row.score for row in demosmith.trials_report(folder).scores] == pytest.approx([0.6, 0.8])


def planted_failure(planned):
    folder, codes = planned(PROTOCOL.replace("trials: 4", "trials: 10"))

    def scores(row):
        return [1, 1] if row["task"] == "pour" else [1, 0.5, 0] if codes[row["code"]] == "baseline" else [1, 1, 1]

    demosmith.trials_record(
        folder, sheet=filled(folder, lambda row: scores(row) if int(row["trial"]) < 9 else None, scorer="A")
    )
    demosmith.trials_record(folder, sheet=filled(folder, scores, scorer="B"))
    return folder


def test_the_report_finds_a_planted_failure_and_two_scorers(planned):
    report = demosmith.trials_report(planted_failure(planned))
    shown = {(row.task, row.condition): row.difference for row in report.comparisons if row.shown}
    assert (shown[None, None], shown["=wipe", None], ("pour", None) in shown) == (0.25, 0.5, False)
    assert [(row.policy, row.step, row.first_failures) for row in report.steps if row.first_failures] == [
        ("baseline", "wipe", 20)
    ]
    assert report.notes == ["=wipe had 2 scorers (A, B), who may not judge alike."]


def test_a_scorers_name_that_is_not_utf8_is_reported(planned, tmp_path, run):
    folder, _ = planned(ONE_STEP)
    first = filled(folder, lambda row: [1] if int(row["trial"]) < 9 else None, scorer="")
    demosmith.trials_record(folder, sheet=first, scorer=b"J\xf6rg".decode(errors="surrogateescape"))
    demosmith.trials_record(folder, sheet=filled(folder, lambda row: [1], scorer="B"))
    assert "2 scorers (J\ufffdrg, B)" in "".join(run("trials", "report", folder, "--html", tmp_path / "page.html")[1:])
    assert r"2 scorers (J\udcf6rg, B)" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.heavy
def test_the_page(planned, tmp_path, browse):
    demosmith.trials_report(planted_failure(planned), html=tmp_path / "r.html")
    assert browse(tmp_path / "r.html").inner_text("h1") == "The policies differ."


def test_a_whole_report_rarely_finds_anything_between_equal_policies():
    schedule, key = draw_schedule(
        TrialProtocol(policies="a,b,c", conditions="x,y", tasks={"s": "1,2,3", "t": "1,2,3"}), 0
    )
    rng, alarms = np.random.default_rng(0), []
    for _ in range(100):
        records = {
            t.code: Record(code=t.code, scores=(rng.integers(3, size=3) / 2).tolist(), scorer="")
            for t in schedule.trials
        }
        alarms.append(any(row.shown for row in unblind(schedule, key, records).comparisons))
    assert np.mean(alarms) <= 0.06


def test_bad_input(planned, tmp_path, run):
    folder, _ = planned()
    assert "no trial has been recorded" in run("trials", "report", folder)[2]
    assert "needs a terminal" in run("trials", "record", folder)[2]
    assert "already exists" in run("trials", "plan", tmp_path / "protocol.yaml", "--out", folder)[2]
    other = demosmith.trials_plan(tmp_path / "protocol.yaml", tmp_path / "other", seed=1)
    assert "key of another schedule" in run("trials", "report", folder, "--key", other.key)[2]
    with pytest.raises(UsageError, match="a name of its own"):
        planned(PROTOCOL.replace("smoothed", "Baseline"))


def test_only_the_key_can_rebuild_a_schedule(planned, tmp_path, run):
    folder, codes = planned()
    seed = json.loads((tmp_path / "run.key.json").read_text())["seed"]
    output = run("trials", "plan", tmp_path / "protocol.yaml", "--out", tmp_path / "next", "--json")[1]
    later = json.loads((tmp_path / "next.key.json").read_text())
    assert min(seed, later["seed"]) > 2**64
    assert str(later["seed"]) not in output
    assert later["codes"] != codes
    assert (tmp_path / "run.key.json").stat().st_mode & 0o077 == 0
    for sheet in (folder / "sheet.csv", filled(folder, lambda row: [1, 1] if row["task"] == "pour" else None)):
        with pytest.raises(UsageError, match=r"not in this schedule|contradicts the schedule"):
            demosmith.trials_record(tmp_path / "next", sheet=sheet)
    assert run("trials", "plan", tmp_path / "protocol.yaml", "--out", tmp_path / "again", "--seed", seed)[0] == 0
    assert json.loads((tmp_path / "again.key.json").read_text())["codes"] == codes


@pytest.mark.parametrize("column", ["code", "trial", "task", "condition", "start"])
def test_a_sheet_with_one_column_sorted_alone_is_refused(planned, column):
    folder, _ = planned()
    sheet = filled(folder, lambda row: [1, 1] if row["task"] == "pour" else [1, 1, 0])
    rows = list(csv.DictReader(sheet.read_text().splitlines()))

    def saved(rows):
        sheet.write_text("\n".join(",".join(row) for row in [rows[0], *(row.values() for row in rows)]))
        return sheet

    cells = sorted((row[column] for row in rows), reverse=True)
    with pytest.raises(UsageError, match="contradicts the schedule"):
        demosmith.trials_record(folder, sheet=saved([r | {column: cell} for r, cell in zip(rows, cells, strict=True)]))
    assert recorded(folder) == []
    assert demosmith.trials_record(folder, sheet=saved(sorted(rows, key=lambda row: row[column]))) == (32, 32)


def test_a_spreadsheet_may_rewrite_names_that_look_like_numbers(planned):
    folder, _ = planned(ONE_STEP + "conditions: [10%]\n")
    sheet = filled(folder, lambda row: [1] if row["start"] == "1" else ["NA"], condition="0.1", task="Lift ")
    assert demosmith.trials_record(folder, sheet=sheet) == (2, 20)


@pytest.mark.parametrize(
    ("keys", "saved", "pending", "refused"),
    [
        ("10.51", [[1, 0.5, 1]], [], ""),
        ("1\n0.5\n1\n", [[1, 0.5, 1]], [], ""),
        ("1.0 .5 0.0", [[1, 0.5, 0]], [], ""),
        ("1\n0.50\n1\n", [[1, 0.5, 1]], [], ""),
        ("1.00\n1.00\n1.00\n.500 0.00 ", [[1, 1, 1]], [0.5, 0], ""),
        ("1 1 0.55 1", [], [1, 1], "0.55"),
        ("0.05\n1", [], [], "0.05"),
        ("10.50\n111", [], [1], "0.50"),
        ("0.501u501", [[0.5, 0, 1]], [], ""),
        ("0.50.5.5", [[0.5, 0.5, 0.5]], [], ""),
        ("110.5", [[1, 1, 0.5]], [], ""),
        ("110.", [], [1, 1], ""),
        ("10,511", [], [1], "0,"),
        ("110.711", [], [1, 1], "0.7"),
        ("11/21u51", [[1, 0.5, 1]], [], ""),
        ("1211", [], [1], "2"),
        ("111uuu", [], [], ""),
        ("111000uuuu", [], [1, 1], ""),
    ],
)
def test_the_record_is_what_was_typed_and_what_the_screen_says(planned, keys, saved, pending, refused):
    folder, _ = planned()
    shown = []

    def screen(scoring):
        keypad = Keypad(scoring)
        for key in keys:
            keypad.press(key)
        shown.extend([scoring.done, scoring.scores, keypad.refused])

    demosmith.trials_record(folder, screen=screen)
    assert (recorded(folder), shown) == (saved, [len(saved), pending, refused])


def test_a_trial_that_is_redone_counts_as_saved_until_it_is_replaced(planned):
    folder, codes = planned(ONE_STEP)
    demosmith.trials_record(folder, screen=lambda scoring: scoring.score(1))
    shown = []
    demosmith.trials_record(folder, redo=next(iter(codes)), screen=lambda s: shown.extend([s.done, s.saved_scores]))
    assert (shown, recorded(folder)) == ([1, [1]], [[1]])


def test_options_that_would_be_ignored_or_would_unblind_are_refused(planned, run):
    folder, codes = planned(ONE_STEP)
    sheet = filled(folder, lambda row: [1] if row["start"] == "1" else None, scorer="Nan")
    for option in (["--task", "lift"], ["--redo", next(iter(codes))], ["--scorer", "B"]):
        status, _, errors = run("trials", "record", folder, "--sheet", sheet, *option)
        assert (status, option[0] in errors) == (2, True)
    assert run("trials", "record", folder, "--sheet", sheet)[0] == 0
    assert {record.scorer for record in read_records(folder, read_schedule(folder)).values()} == {"Nan"}
    assert "scorer's folder" in run("trials", "report", folder, "--html", folder / "report.html")[2]


def test_a_folder_in_format_1_gives_the_report_that_it_gave(tmp_path):
    stored = shutil.copytree(Path(__file__).with_name("trials-format-1"), tmp_path / "stored")
    assert recorded(stored / "run") == [[1, 0.5], [0, 1], [1, 1]]
    assert demosmith.trials_record(stored / "run", sheet=stored / "run/sheet.csv") == (8, 8)
    report = json.dumps(demosmith.trials_report(stored / "run").to_dict())

    def rounded(text):
        return json.loads(text, parse_float=lambda number: round(float(number), 6))

    assert rounded(report) == rounded((stored / "report.json").read_text())
    demosmith.trials_plan(stored / "protocol.yaml", tmp_path / "again", seed=0)
    assert (tmp_path / "again.key.json").read_text() == (stored / "run.key.json").read_text()
    assert (tmp_path / "again/schedule.json").read_bytes() == (stored / "run/schedule.json").read_bytes()
    written = (stored / "run/records.jsonl").read_text().splitlines()[-1]
    assert written.startswith('{"format_version": 2, "code": "KGHR", "scores": [1.0], "scorer": "B", "time": "')


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("run/schedule.json", '"start": 1', '"begin": 1', "schedule.json is damaged"),
        ("run/schedule.json", '"format_version": 1', '"format_version": 2', "newer demosmith"),
        ("run.key.json", '"format_version": 1,', "", "run.key.json is damaged"),
        ("run/records.jsonl", "[1, 0.5]", '["1", 0.5]', "line 1 is no record"),
        ("run/records.jsonl", '"scorer": "A"', '"scorer": null', "line 1 is no record"),
    ],
)
def test_a_stored_file_that_breaks_its_schema_is_named(tmp_path, file, old, new, message):
    stored = shutil.copytree(Path(__file__).with_name("trials-format-1"), tmp_path / "stored")
    (stored / file).write_text((stored / file).read_text().replace(old, new))
    with pytest.raises(UsageError, match=message):
        demosmith.trials_report(stored / "run")
