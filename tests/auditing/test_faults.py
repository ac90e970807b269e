import json
import shutil

import av
import numpy as np
import pyarrow.parquet as pq
import pytest

import demosmith
from demosmith.auditing.checks import FAULTS
from tests.builders import CAMERA, edit_json, edit_parquet, snapshot, write_dataset
from tests.faults import LISTING, PLANTS, VICTIM, write_planted
from tests.planted import operators, write_takes


def serious(result):
    return [(finding.id, finding.episodes) for finding in result.findings if finding.severity != "note"]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return write_planted(tmp_path_factory.mktemp("sound") / "d")


@pytest.mark.parametrize(("version", "video"), [("v3.0", "libx264"), ("v2.1", "mpeg4"), ("v2.1", "png")])
def test_a_sound_dataset_has_no_finding(tmp_path, version, video):
    assert demosmith.audit(write_planted(tmp_path / "d", version=version, video=video)).findings == []


@pytest.mark.parametrize("name", PLANTS)
def test_a_planted_fault_gives_one_finding_that_names_its_episodes_alone(tmp_path, name):
    plant = PLANTS[name]
    result = demosmith.audit(write_planted(tmp_path / "d", plant))
    found = [(f.id, f.episodes) for f in result.findings if f.severity != "note" or f.id == plant.finding]
    assert found == [(plant.finding, plant.episodes)]


@pytest.mark.parametrize("name", ["discarded take", "clock restart", "NaN", "black camera", "duplicate"])
def test_faults_are_found_in_v2_too(tmp_path, name):
    plant = PLANTS[name]
    if plant.after:
        root = demosmith.export(write_planted(tmp_path / "v3", video=None), tmp_path / "d", format="v2.1").out
        path = root / f"data/chunk-000/episode_{VICTIM:06d}.parquet"
        rows = pq.read_table(path)
        place = rows.column_names.index("timestamp")
        pq.write_table(rows.set_column(place, "timestamp", [rows["timestamp"].to_numpy() % 1.5]), path)
    else:
        root = write_planted(tmp_path / "d", plant, version="v2.1")
    assert serious(demosmith.audit(root)) == [(plant.finding, [VICTIM])]


def test_faults_have_distinct_ids_and_explain_only_known_faults():
    ids = {fault.id for fault in FAULTS}
    assert len(ids) == len(FAULTS)
    assert {consequence for fault in FAULTS for consequence in fault.explains} <= ids


@pytest.mark.parametrize("seed", range(4))
def test_varied_but_sound_operators_raise_no_alarm(tmp_path, seed):
    takes = operators(seed, 12, idle=True, closes_at=0.6, pauses=[(0.3, 25)], slow=(0.7, 0.8, 0.3))
    root = demosmith.export(write_takes(tmp_path / "raw", takes), tmp_path / "d").out
    assert serious(demosmith.audit(root)) == []


def test_findings_give_the_file_the_measure_and_the_remedy(tmp_path, run):
    root = write_planted(tmp_path / "d", PLANTS["stale file pointer"], video=None)
    before = snapshot(root)
    status, output, _ = run("audit", root, "--json")
    (finding,) = json.loads(output)["findings"]
    assert (status, finding["severity"], finding["episodes"]) == (1, "error", [VICTIM])
    assert finding["details"][0]["file"] == "data/chunk-000/file-000.parquet"
    assert "its rows are in data/chunk-000/file-001.parquet" in finding["message"]
    assert "demosmith export" in finding["message"]
    assert snapshot(root) == before
    assert demosmith.audit(demosmith.export(root, tmp_path / "repaired").out).findings == []


@pytest.mark.parametrize(
    "name", ["scrambled row range", "offsets past the end", "wrong totals", "video at another rate"]
)
def test_export_repairs_what_the_remedy_says_it_does(tmp_path, name):
    root = write_planted(tmp_path / "d", PLANTS[name])
    assert demosmith.audit(demosmith.export(root, tmp_path / "repaired").out).findings == []


@pytest.mark.parametrize(("drift", "found"), [(0.00005, []), (0.0003, [("offset-drift", "error", [VICTIM])])])
def test_offsets_are_an_error_once_they_pass_the_tolerance_of_lerobot(sound, tmp_path, drift, found):
    root, key = shutil.copytree(sound, tmp_path / "d"), f"videos/{CAMERA}/from_timestamp"
    edit_parquet(root / LISTING, lambda lines: lines[VICTIM].update({key: lines[VICTIM][key] + drift}))
    assert [(f.id, f.severity, f.episodes) for f in demosmith.audit(root).findings] == found
    assert demosmith.audit(demosmith.export(root, tmp_path / "repaired").out).findings == []


def test_a_list_of_episodes_that_is_cut_short_is_rebuilt_from_the_rows(tmp_path):
    root = write_planted(tmp_path / "d", version="v2.1", video=None)
    (root / "meta/episodes.jsonl").write_text((root / "meta/episodes.jsonl").read_text()[:-20])
    result = demosmith.audit(root)
    assert (serious(result), len(result.facts.indices)) == ([("damaged-metadata", [])], 9)


@pytest.mark.parametrize("name", ["discarded take", "scrambled row range", "missing video", "LFS pointer"])
def test_meta_only_opens_no_table_or_video(tmp_path, monkeypatch, name):
    root = write_planted(tmp_path / "d", PLANTS[name])
    monkeypatch.setattr(av, "open", None)
    monkeypatch.setattr("demosmith.corpus.lerobot.datafile.DataFile.__init__", None)
    assert serious(demosmith.audit(root, meta_only=True)) == [(PLANTS[name].finding, PLANTS[name].episodes)]


def test_exclusions_feed_export_and_debias(tmp_path, run):
    root, bad = write_planted(tmp_path / "d", PLANTS["NaN"], video=None), tmp_path / "bad.json"
    assert run("audit", root, "--exclusions", bad)[0] == 1
    assert run("export", root, "--exclude", bad, "--out", tmp_path / "clean")[0] == 0
    assert run("audit", tmp_path / "clean")[0] == 0
    assert json.loads(run("debias", root, "--exclude", bad, "--out", tmp_path / "plan", "--json")[1])["episodes"] == 8
    assert "Give it with --exclude" in run("export", root, "--subset", bad, "--out", tmp_path / "x")[2]


def test_several_datasets_are_one_corpus(sound, tmp_path):
    result = demosmith.audit([sound, write_planted(tmp_path / "d", PLANTS["scrambled row range"])])
    assert serious(result) == [("row-ranges", [9 + VICTIM]), ("duplicate", list(range(9, 18)))]


def test_actions_of_unclear_meaning_are_still_audited(tmp_path):
    actions = [np.random.default_rng(n).normal(size=(40, 3)).cumsum(axis=0) for n in range(5)]
    actions[2][7, 0] = np.inf
    result = demosmith.audit(write_dataset(tmp_path / "d", actions))
    assert {"not-finite", "unclear-channels"} <= {finding.id for finding in result.findings}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda info: info.update(video_path="../../{video_key}.mp4"), "leads outside the dataset"),
        (lambda info: info.update(data_path="/etc/passwd"), "leads outside the dataset"),
        (lambda info: info.update(data_path="{episode_index.__class__}"), "not a plain path template"),
        (lambda info: info["features"]["action"].update(shape=[10**9]), "takes 1 to 1024"),
    ],
)
def test_hostile_metadata_is_refused(sound, tmp_path, run, change, cause):
    edit_json(shutil.copytree(sound, tmp_path / "d") / "meta/info.json", change)
    status, _, errors = run("audit", tmp_path / "d")
    assert (status, cause in errors) == (2, True)


def test_a_folder_one_level_too_high_or_of_no_known_format(sound, tmp_path, run):
    assert f"Did you mean {sound}?" in run("debias", sound.parent, "--out", tmp_path / "plan")[2]
    assert "not a dataset in a known format" in run("audit", tmp_path)[2]
