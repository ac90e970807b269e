"""What the audit blames: the episode, the camera, the metadata, or nothing."""

import json

import h5py
import numpy as np
import pytest

import demosmith
from tests.builders import CAMERA, edit_parquet
from tests.faults import LISTING, Plant, write_planted
from tests.planted import operators, write_takes


@pytest.fixture
def root(tmp_path):
    return write_takes(tmp_path / "d", operators(count=4), tasks=["pour", "pour", "stack", "stack"])


@pytest.mark.parametrize("error", [AttributeError, KeyError, ValueError])
def test_a_fault_in_a_check_excludes_nothing(root, tmp_path, monkeypatch, error):
    def check(*_):
        raise error("ours")

    monkeypatch.setattr("demosmith.auditing.checks.columns.ColumnCheck.check_episode", check)
    with pytest.raises(error, match="ours"):
        demosmith.audit(root, exclusions=tmp_path / "bad.json")
    assert not (tmp_path / "bad.json").exists()


@pytest.mark.parametrize(
    ("change", "fault"),
    [(lambda video: [0 * p for p in video], "black-camera"), (lambda video: video[:1] * len(video), "frozen-camera")],
)
def test_a_camera_that_never_shows_anything_spoils_no_episode(tmp_path, change, fault):
    def blind(recorded):
        recorded.pictures = list(map(change, recorded.pictures))

    result = demosmith.audit(write_planted(tmp_path / "d", Plant(fault, before=blind)))
    (finding,) = result.findings
    assert (finding.id, finding.subject, result.bad_episodes) == (fault, CAMERA, [])
    assert "--cameras" in finding.remedy


def test_tasks_are_those_of_the_rows(root, tmp_path):
    edit_parquet(root / LISTING, lambda lines: [line.update(tasks=["pour"]) for line in lines])
    result = demosmith.audit(root)
    assert [share.name for share in result.composition.tasks.largest] == ["pour", "stack"]
    assert [finding.episodes for finding in result.findings if finding.id == "task-conflict"] == [[2, 3]]
    assert demosmith.sample(root, tasks=["stack"]).episodes == [2, 3]
    repaired = demosmith.audit(demosmith.export(root, tmp_path / "new").out, meta_only=True)
    assert (repaired.composition.tasks.count, repaired.findings) == (2, [])


@pytest.mark.parametrize(("flags", "spoilt"), [([True, False, None, True], [1]), ([False] * 4, [])])
def test_failed_episodes_are_named(root, flags, spoilt):
    edit_parquet(root / LISTING, lambda lines: [line.update(success=flags[at]) for at, line in enumerate(lines)])
    result = demosmith.audit(root)
    assert [finding.episodes for finding in result.findings if finding.id == "failed-episode"] == [spoilt]
    assert result.bad_episodes == spoilt


@pytest.mark.parametrize(
    ("name", "peaks", "spoilt"),
    [
        ("is_success", None, [1]),
        ("success", [True, False, True], [1]),
        ("next.success", [1.0, 0.0, np.nan], [1]),
        ("next.success", [False] * 3, []),
        ("grasp_success", [True, False, True], []),
        ("success", [1, 0, 2], []),
    ],
)
def test_success_flags_of_other_names_and_of_each_frame(tmp_path, name, peaks, spoilt):
    with h5py.File(tmp_path / "d.hdf5", "w") as file:
        for at in range(3):
            demo = file.create_group(f"data/demo_{at}")
            demo["actions"] = np.linspace([0, at], [1, 5], 20)
            if peaks:
                demo[name] = (np.arange(20) == 15) * peaks[at]
            else:
                demo.attrs[name] = at != 1
    findings = demosmith.audit(tmp_path / "d.hdf5", fps=20).findings
    assert [finding.episodes for finding in findings if finding.id == "failed-episode"] == [spoilt] * len(spoilt)


def test_the_notes_of_the_reader_are_shown(root, tmp_path, run):
    edit_parquet(root / LISTING, lambda lines: [line.pop("data/file_index") for line in lines])
    assert "The list of episodes lacks data/file_index" in run("audit", root, "--html", tmp_path / "a.html")[1]
    assert "The list of episodes lacks data/file_index" in (tmp_path / "a.html").read_text()
    assert "lacks data/file_index" in demosmith.stats(root).notes[0]


def test_statistics_of_a_format_without_a_task_index(tmp_path):
    with h5py.File(tmp_path / "d.hdf5", "w") as file:
        file["data/demo_0/actions"] = np.arange(20.0).reshape(10, 2)
    demosmith.stats(tmp_path / "d.hdf5", tmp_path / "stats.json")
    assert json.loads((tmp_path / "stats.json").read_text())["action"]["mean"] == [9, 10]


@pytest.mark.parametrize(
    "arguments",
    [
        "audit --meta-only --cluster scheduler.json",
        "audit --profile p.yaml",
        "sample --count 2 --cameras top",
        "sample --count 2 --encoder other/model",
        "sample --count 2 --device cuda",
        "sample --count 2 --cluster scheduler.json",
        "debias --out plan --encoder none --device cuda",
    ],
)
def test_an_option_that_would_do_nothing_is_refused(root, run, arguments):
    command, *options = arguments.split()
    status, _, errors = run(command, root, *options)
    assert (status, f"{options[-2]} would have no effect" in errors) == (2, True)


def test_limits_that_a_run_keeps_are_accepted(root, tmp_path):
    assert demosmith.sample(root, count=2, workers=2, device="cpu") == demosmith.sample(root, count=2)
    assert demosmith.audit(root, meta_only=True, workers=2).findings == demosmith.audit(root, meta_only=True).findings
    assert demosmith.debias(root, tmp_path / "plan", encoder="none", device="cpu", pool_tasks=True).plan.is_dir()


def test_two_outputs_cannot_share_a_file(root, tmp_path, run):
    assert "both name" in run("audit", root, "--csv", tmp_path / "x", "--exclusions", tmp_path / "x")[2]
