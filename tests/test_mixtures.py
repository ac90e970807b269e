"""`audit`, `sample` and `stats` on sources of different robots, rates and formats."""

import csv
import json
import shlex
import shutil

import h5py
import numpy as np
import pytest

import demosmith
from demosmith.corpus import open_corpus
from demosmith.errors import UsageError
from tests.builders import edit_json, write_dataset
from tests.mishaps import colours_swapped
from tests.performed import performed
from tests.planted import operators, write_takes

NAMES = ["arm", "lift.hdf5", "so101"]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Three robots: 40 episodes at 20 fps, 4 at 10 fps in HDF5, and 12 at 20 fps of which number 2 is spoilt."""
    lab = tmp_path_factory.mktemp("lab")
    write_takes(lab / "arm", operators(count=40, frames=40), tasks=["pour"] * 30 + ["stack"] * 10, robot="arm")
    with h5py.File(lab / "lift.hdf5", "w") as file:
        file.create_group("data").attrs["env_args"] = json.dumps(
            {"env_name": "Lift", "env_kwargs": {"control_freq": 10}}
        )
        for episode in range(4):
            file[f"data/demo_{episode}/actions"] = np.sin(np.linspace([0, 1, 2], [3, 5, 4 + episode], 30 + episode))
    takes = performed(count=12)
    takes.actions[2][5, 0] = np.nan
    takes.write(lab / "me/so101")
    (lab / "notes").mkdir()
    (lab / "README.md").touch()
    return lab


def test_the_audit_has_a_row_for_each_source_and_what_each_gives_alone(lab, tmp_path, run):
    status, output, _ = run("audit", lab, "--json", "--csv", tmp_path / "e.csv")
    result = json.loads(output)
    rows = [(own["name"], own["episodes"], own["fps"], own["first"], own["bad_episodes"]) for own in result["sources"]]
    assert rows == [("arm", 40, 20, 0, []), ("lift.hdf5", 4, 10, 40, []), ("so101", 12, 20, 44, [2])]
    assert (status, result["episodes"], result["bad_episodes"], list(result["skipped"])) == (1, 56, [46], ["notes"])
    alone = demosmith.audit(lab / "me/so101")
    assert [(own["id"], own["episodes"]) for own in result["sources"][2]["findings"]] == [
        (f.id, f.episodes) for f in alone.findings
    ]
    assert shlex.split(result["findings"][0]["command"])[2:5] == [str(lab / "me/so101"), "--exclude", "2"]
    with (tmp_path / "e.csv").open(encoding="utf-8-sig") as file:
        assert [(row["source"], row["episode"]) for row in csv.DictReader(file) if "not-finite" in row["findings"]] == [
            ("so101", "2")
        ]
    assert all(name in run("audit", lab)[1] and name in demosmith.audit(lab)._repr_html_() for name in NAMES)


def test_sources_keep_the_order_in_which_they_are_given(lab):
    result = demosmith.audit([lab / "me/so101", lab / "arm"], meta_only=True)
    assert [(own["name"], own["episodes"]) for own in result.sources] == [("so101", 12), ("arm", 40)]


def test_a_named_dataset_must_open_and_one_that_is_found_need_not(lab, tmp_path, run):
    folder = shutil.copytree(lab, tmp_path / "lab")
    with h5py.File(folder / "lift.hdf5", "a") as file:
        del file["data"].attrs["env_args"]
    assert "--fps" in demosmith.audit(folder, meta_only=True).skipped["lift.hdf5"]
    assert [own["fps"] for own in demosmith.audit(folder, meta_only=True, fps=5).sources] == [20, 5, 20]
    assert run("audit", folder / "arm", folder / "lift.hdf5")[0] == 2


def test_the_files_of_a_mixture_serve_each_of_its_sources(lab, tmp_path):
    bad, subset = tmp_path / "bad.json", tmp_path / "subset.json"
    demosmith.audit(lab, exclusions=bad)
    chosen = demosmith.sample(lab, subset, count=55, exclude=bad)
    assert chosen.sources[2]["episodes"] == [0, 1, *range(3, 12)]
    assert demosmith.export(lab / "me/so101", tmp_path / "a", exclude=bad).episodes == 11
    assert demosmith.export(lab / "me/so101", tmp_path / "b", subset=subset).episodes == 11
    assert [own["episodes"] for own in demosmith.stats([lab / "me/so101", lab / "arm"], subset=subset).sources] == [
        11,
        40,
    ]
    with pytest.raises(UsageError, match="another dataset"):
        demosmith.stats(performed(1, 12).write(tmp_path / "other"), exclude=bad)


def test_a_merge_is_told_its_renames(tmp_path, run):
    first = performed(0, 6, filmed=True).write(tmp_path / "monday")
    takes = performed(1, 5, filmed=True)
    takes.films = {"gripper_cam": takes.films["wrist"], "front": takes.films["top"]}
    takes.fps = 10
    edit_json(takes.write(tmp_path / "tuesday") / "meta/info.json", lambda info: info.update(robot_type="so100"))
    edit_json(first / "meta/info.json", lambda info: info.update(robot_type="so101"))
    (merge,) = json.loads(run("audit", tmp_path, "--json")[1])["merges"]
    renames = {
        "observation.images.gripper_cam": "observation.images.wrist",
        "observation.images.front": "observation.images.top",
    }
    assert (merge["source"], merge["into"], merge["renames"], merge["fps"], merge["robot"]) == (
        1,
        0,
        renames,
        20,
        "so101",
    )
    assert (merge["drops"], merge["differences"]) == ([], [])
    assert "tuesday could be merged with monday: rename observation.images.gripper_cam=" in run("audit", tmp_path)[1]


def test_sessions_of_one_task_are_compared_within_a_mixture(lab, tmp_path):
    later = performed(1, 6)
    for values in (*later.actions, *later.states):
        values[:, 2] += 40
    sources = [performed(0, 12).write(tmp_path / "monday"), lab / "arm", later.write(tmp_path / "tuesday")]
    result = demosmith.audit(sources)
    (finding,) = (finding for finding in result.findings if finding.id == "recalibrated")
    assert (finding.episodes, finding.others) == (list(range(52, 58)), list(range(12)))
    assert "recalibrated" in result.merges[0].differences[-1]


@pytest.mark.parametrize(("count", "expected"), [(3, [1, 1, 1]), (12, [4, 4, 4]), (22, [9, 4, 9]), (50, [34, 4, 12])])
def test_robots_share_a_budget_equally_until_they_run_out(lab, count, expected):
    subset = demosmith.sample(lab, count=count)
    assert [len(own["episodes"]) for own in subset.sources] == expected
    assert set(subset.episodes) < set(demosmith.sample(lab, count=count + 1).episodes)
    assert count == 3 or max(subset.sources[0]["episodes"]) >= 30 > min(subset.sources[0]["episodes"])
    corpora = map(open_corpus, (lab / "arm", lab / "lift.hdf5", lab / "me/so101"))
    frames = [
        sum(map(corpus.lengths.get, own["episodes"])) for corpus, own in zip(corpora, subset.sources, strict=True)
    ]
    assert [own["weight"] for own in subset.sources] == pytest.approx(np.divide(frames, sum(frames)))


@pytest.mark.parametrize("by", ["episode", "diverse"])
def test_a_budget_in_hours_goes_by_each_sources_rate(lab, by):
    subset = demosmith.sample(lab, hours=60 / 3600, by=by)
    seconds = [own["frames"] / own["fps"] for own in subset.sources]
    assert (seconds[1], 50 < sum(seconds) <= 60, abs(seconds[0] - seconds[2]) < 10) == (12.6, True, True)
    assert subset.subset.hours == pytest.approx(sum(seconds) / 3600)


def test_a_budget_in_bytes_lists_files_under_their_sources(lab):
    whole = demosmith.sample([lab / "arm", lab / "lift.hdf5"], bytes="1GB")
    assert whole.bytes == sum((lab / name).stat().st_size for name in whole.files)
    assert demosmith.sample([lab / "arm", lab / "lift.hdf5"], bytes=whole.bytes - 1).bytes < whole.bytes


def test_labelled_scenes_take_turns(lab, tmp_path):
    (tmp_path / "labels.csv").write_text("episode,scene\n0-27,kitchen\n28-29,hall\n30-39,kitchen\n")
    for seed in range(5):
        assert {28, 29} & set(demosmith.sample(lab, count=12, labels=tmp_path / "labels.csv", seed=seed).episodes)


def test_statistics_of_each_source(lab, tmp_path, run):
    printed = json.loads(run("stats", lab, "--json", "--out", tmp_path / "s.json")[1])
    assert json.loads((tmp_path / "s.json").read_text()) == {"format_version": 1, **printed}
    assert [(own["name"], own["episodes"]) for own in printed["sources"]] == list(zip(NAMES, (40, 4, 12), strict=True))
    assert printed["sources"][0]["statistics"] == json.loads(run("stats", lab / "arm", "--json")[1])
    assert all(name in run("stats", lab)[1] for name in NAMES)


def test_an_error_in_a_later_source_has_the_number_to_exclude(lab, tmp_path, run):
    folder = shutil.copytree(lab, tmp_path / "lab")
    damaged = write_takes(folder / "other", operators(count=3), version="v2.1")
    (damaged / "data/chunk-000/episode_000001.parquet").unlink()
    assert ("--exclude 57" in run("stats", folder)[2], run("stats", folder, "--exclude", 57)[0]) == (True, 0)


def test_statistics_of_sources_that_are_alike_are_pooled_too(tmp_path):
    values = [np.random.default_rng(seed).normal(seed, 1, (50, 2)) for seed in range(3)]
    statistics = demosmith.stats([write_dataset(tmp_path / "a", values[:2]), write_dataset(tmp_path / "b", values[2:])])
    np.testing.assert_allclose(statistics["action"]["mean"], np.vstack(values).mean(axis=0))
    np.testing.assert_allclose(statistics.sources[1]["statistics"]["action"]["mean"], values[2].mean(axis=0))


def test_a_quarter_of_all_real_recordings(demos):
    subset = demosmith.sample(demos, fraction=0.25)
    assert len(subset.episodes) == int(sum(own["available"] for own in subset.sources) / 4 + 0.5)
    assert (len(subset.sources), all(own["episodes"] for own in subset.sources)) == (12, True)


def test_a_camera_that_only_some_sessions_have_is_illustrated(tmp_path):
    takes = performed(1, 8, filmed=True)
    episodes = colours_swapped(takes, np.random.default_rng(0), 1)
    result = demosmith.audit(
        [performed(0, 5).write(tmp_path / "a"), takes.write(tmp_path / "b")], html=tmp_path / "a.html"
    )
    assert next(f.episodes for f in result.findings if f.id == "colours-swapped") == [5 + number for number in episodes]
    assert all("--cameras none" in finding.command for finding in result.findings)
    assert "Episode 5: frames" in (tmp_path / "a.html").read_text()


@pytest.mark.heavy
def test_the_page_of_a_mixture(lab, tmp_path, browse):
    demosmith.audit(lab, html=tmp_path / "audit.html")
    page = browse(tmp_path / "audit.html")
    assert page.locator("table").first.locator("td:first-child").all_inner_texts() == NAMES
    assert (
        page.locator(".corpus[open] .command").first.inner_text()
        == "demosmith export so101 --exclude 2 --out so101_clean"
    )
    assert str(lab) not in page.content()
