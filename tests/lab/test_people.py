import json

import numpy as np
import pytest
from scipy import stats

from demosmith.lab.people.experiments import PeopleReplay
from demosmith.lab.people.findings import findings_of
from demosmith.lab.people.grid import PeopleGrid
from demosmith.lab.people.recordings import find_datasets, recordings_of
from demosmith.report.people import people_page

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def recordings(demos):
    return {recording.name: recording for recording in recordings_of(find_datasets(demos.parent / "human"))}


def test_without_recordings_the_study_runs_on_an_operator_who_taps_keys(run, tmp_path):
    status, out, _ = run("study", "people", "--quick", "--out", tmp_path / "out", "--json")
    result = json.loads(out)
    assert status == 0
    assert [(row["setting"], row["method"]) for row in result["results"]] == [
        ("simulated keys", method) for method in ("raw", "filter", "floor")
    ]
    assert {json.loads(file.read_bytes())["code"] for file in (tmp_path / "out/cells").glob("*.json")} == {
        result["code"]
    }
    assert "all operators are simulated" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_findings_recover_planted_outcomes():
    grid, rng = PeopleGrid({}, 0), np.random.default_rng(0)
    results = {}
    for cell in (cell for group in grid.groups() for cell in group):
        wins, steps = (14 + rng.integers(3), 60) if cell.method == "floor" else (6, 120)
        results[cell] = {"mean_demo": 100, "steps": [steps] * wins + [None] * (20 - wins)}
    findings = findings_of(grid, results)
    row = next(row for row in findings.results if row.method == "floor")
    ours = [5 * results[cell]["steps"].count(60) for cell in grid.settings[0].trials["floor"]]
    assert row.success.value == pytest.approx(np.mean(ours))
    assert row.success.gain.interval == pytest.approx(tuple(stats.ttest_rel(ours, [30] * 16).confidence_interval()))
    assert (row.seconds, row.speed_up.value) == pytest.approx((3, 2))
    assert findings.results[0].per_minute.value == pytest.approx(6 / ((6 * 120 + 14 * 300) / 20 / 60))
    assert "raised success on 1 of 1" in people_page(findings, quick=False)


def test_retimed_pushes_replay_nearly_as_recorded(recordings):
    raw, retimed = (np.mean(PeopleReplay(recordings["Push-T"], m, 60).run()["scores"]) for m in ("raw", "floor"))
    assert raw > 0.88
    assert retimed > raw - 0.04


def test_retimed_keys_with_a_tremor_still_carry_the_cube(recordings):
    assert np.mean(PeopleReplay(recordings["keyboard with tremor"], "floor", 14).run()["scores"]) > 0.9


def test_a_folder_without_recordings_is_refused(run, tmp_path):
    status, _, err = run("study", "people", tmp_path, "--out", tmp_path / "out")
    assert (status, "is no folder with so100_cube_v21" in err) == (2, True)
