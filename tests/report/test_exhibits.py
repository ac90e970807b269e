"""Findings have something to look at, and it shows what was planted."""

import numpy as np
import pytest

import demosmith
from demosmith.auditing.illustrations import Disagreement, Traces, illustrations_of
from demosmith.report.audit import audit_page
from demosmith.report.exhibits import exhibits_of
from tests.faults import PLANTS, VICTIM, write_planted
from tests.mishaps import MISHAPS
from tests.performed import performed


def audited(tmp_path, name):
    result = demosmith.audit(write_planted(tmp_path / "d", PLANTS[name]))
    return result, next(finding for finding in result.findings if finding.id == PLANTS[name].finding)


@pytest.mark.parametrize(
    "name",
    [
        "wrong length",
        "wrong totals",
        "discarded take",
        "annotation past the end",
        "stale statistics",
        "averaged quantiles",
    ],
)
def test_the_numbers_that_disagree(tmp_path, name):
    result, finding = audited(tmp_path, name)
    first, second = next(
        own for own in illustrations_of(result, finding) if isinstance(own, Disagreement)
    ).figures.values()
    assert first != second
    assert f"{first:g}" in finding.evidence
    assert f"{second:g}" in finding.evidence


@pytest.mark.parametrize(
    ("name", "shows"),
    [
        ("clock restart", lambda stamps, expected: np.diff(stamps).min() < 0 < np.diff(expected).min()),
        ("late timestamps", lambda errors, _: np.abs(errors).max() > 0.1),
        ("wrong frame index", lambda indices: (indices != np.arange(len(indices))).any()),
        ("NaN", lambda values: np.isnan(values).any()),
        ("duplicate", np.array_equal),
        ("no motion", lambda own, other: np.ptp(own) < 0.1 * np.ptp(other)),
        ("near-constant channel", lambda *lines: np.ptp(np.quantile(np.hstack(lines), [0.02, 0.98])) < 1e-3),
    ],
)
def test_the_values_that_are_wrong(tmp_path, name, shows):
    result, finding = audited(tmp_path, name)
    traces = next(own for own in illustrations_of(result, finding) if isinstance(own, Traces))
    assert shows(*(values for group in traces.groups.values() for values in group))
    assert "NaN," not in audit_page(result).replace(finding.title, "")


def test_two_groups_share_one_scale(tmp_path):
    takes = performed(1, 24)
    MISHAPS["other-units"](takes, np.random.default_rng(2), 1)
    result = demosmith.audit(takes.write(tmp_path / "d"))
    finding = next(finding for finding in result.findings if finding.others)
    odd, usual = next(illustrations_of(result, finding)).groups.values()
    assert abs(np.log10(np.ptp(np.hstack(odd)) / np.ptp(np.hstack(usual)))) > 1


def test_strips_mark_the_episode_and_its_frames(tmp_path):
    result, finding = audited(tmp_path, "sensor stuck midway")
    *_, frames, episodes = (exhibit.chart.marks[-1] for exhibit in exhibits_of(result, finding))
    (stuck,) = finding.occurrences[0].ranges
    assert (frames.start, frames.stop) == ([stuck.start], [stuck.stop])
    assert (episodes.start, episodes.stop) == ([VICTIM - 0.5], [VICTIM + 0.5])


def test_an_audit_of_the_metadata_reads_no_rows_for_its_page(tmp_path, monkeypatch):
    takes = performed(0, 6)
    takes.actions[2], takes.states[2] = takes.actions[2][:5], takes.states[2][:5]
    result = demosmith.audit(takes.write(tmp_path / "d"), meta_only=True)
    monkeypatch.setattr(type(result.corpus), "table", None)
    monkeypatch.setattr(type(result.corpus), "episode", None)
    assert "short-episode" in audit_page(result)
