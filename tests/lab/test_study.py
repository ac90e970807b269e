import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from demosmith.lab.debias_study.findings import findings_of, raw_demos_for
from demosmith.lab.debias_study.grid import CONDITIONS, ExperimentGrid
from demosmith.lab.manipulation import MetaWorldReplay, MetaWorldTrial
from demosmith.report.study import study_page

pytestmark = pytest.mark.lab


def test_the_quick_study_runs_and_resumes(run, tmp_path):
    arguments = ["study", "debias", "--quick", "--out", tmp_path / "out", "--json"]
    status, out, _ = run(*arguments)
    result = json.loads(out)
    assert (status, result["default_method"]) == (0, "floor")
    assert [(row["condition"], row["method"]) for row in result["results"]] == [
        (c, m) for c in CONDITIONS for m in ("raw", "floor")
    ]
    assert "<animate" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    lost, *kept = sorted((tmp_path / "out/cells").iterdir())
    times = [file.stat().st_mtime_ns for file in kept]
    lost.unlink()
    assert json.loads(run(*arguments)[1]) == result
    assert [file.stat().st_mtime_ns for file in kept] == times
    status, _, errors = run(*arguments, "--seed", 1)
    assert (status, "holds the results of another study" in errors) == (2, True)
    assert json.loads((tmp_path / "out/results.json").read_text()) == result


def test_another_seed_changes_the_demonstrations_and_the_starts():
    first, second = (
        replace(ExperimentGrid(["hammer"], [seed]).trials("raw", {})[0], rollouts=1, updates=1).run() for seed in (0, 1)
    )
    assert first["mean_demo"] != second["mean_demo"]
    assert first["path"][0][3:6] != second["path"][0][3:6]


def test_findings_recover_planted_outcomes():
    grid, rng, results = ExperimentGrid(["hammer", "basketball"], range(4), full=True), np.random.default_rng(0), {}
    for cell in (cell for group in grid.groups() for cell in group):
        if isinstance(cell, MetaWorldReplay):
            results[cell] = {"recorded": [True] * 4, "retimed": [True] * 3 + [False]}
        else:
            wins = {"floor": 14, "ceiling": 18}.get(cell.method, 6) + rng.integers(2)
            results[cell] = {
                "mean_demo": 100,
                "steps": [120] * wins + [200] + [None] * (19 - wins),
                "path": [[0.5] * 9],
            }
    findings = findings_of(grid, results)
    row = next(row for row in findings.results if row.method == "floor")
    ours, raw = (
        [5 * results[MetaWorldTrial(t, s, m)]["steps"].count(120) for s in range(4) for t in grid.tasks]
        for m in ("floor", "raw")
    )
    assert (row.success, row.success_3x) == pytest.approx((np.mean(ours), np.mean(ours) + 5))
    assert row.interval == pytest.approx(tuple(stats.ttest_rel(ours, raw).confidence_interval()))
    assert findings.gap_closed == pytest.approx(8 / 12, abs=0.03)
    assert findings.replays[0].gain == -25
    shared = [trial for changes in CONDITIONS.values() for trial in grid.trials("paper", changes)]
    ours, paper = (
        np.mean([results[replace(t, method=m)]["steps"].count(120) for t in shared]) for m in ("floor", "paper")
    )
    assert findings.over_paper.gain == pytest.approx(5 * (ours - paper))
    assert "Debiasing raised success by" in study_page(findings, quick=False)


def test_demonstrations_saved_are_read_off_the_raw_curve_and_never_extrapolated():
    raw = [40, 60, 80, 85, 90]
    assert raw_demos_for(70, raw) == pytest.approx(12 * 2**0.5)
    assert [raw_demos_for(success, raw) for success in (30, 95)] == [None, None]


@pytest.mark.parametrize(
    ("arguments", "message"), [(["speed"], "no study called"), (["debias", "--tasks", "juggle"], "no task called")]
)
def test_bad_usage(run, tmp_path, arguments, message):
    status, _, err = run("study", *arguments, "--out", tmp_path / "out")
    assert (status, message in err) == (2, True)
