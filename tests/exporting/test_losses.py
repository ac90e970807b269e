"""A crash loses some episodes, and a partial download loses none."""

import json
import shutil

import pytest

import demosmith
from demosmith.errors import DatasetError
from tests.builders import edit_json, edit_parquet
from tests.exporting.datasets import firsts, put, small


def cut(paths):
    for path in paths:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def crashed(root, first=0):
    """Episodes 2 and 3 were in the last session, whose files have no end."""
    small(root, count=4, first=first, version="v3.0", per_file=2, video="mpeg4")
    cut([*root.glob("data/*/file-001.parquet"), *root.glob("videos/*/*/file-001.mp4")])
    return root


def test_the_sound_episodes_are_exported_and_the_lost_ones_named(run, tmp_path):
    status, out, err = run("export", crashed(tmp_path / "d"), "--out", tmp_path / "out", "--json")
    assert (status, json.loads(out)["lost_episodes"], firsts(tmp_path / "out")) == (0, [[2, 3]], [0, 1])
    assert "lost, and left out: 2, 3." in err


def test_in_a_merge_lost_episodes_go_by_the_merged_numbers(tmp_path):
    sources = [small(tmp_path / "a", video="mpeg4"), crashed(tmp_path / "b", first=10)]
    result = demosmith.export(sources, tmp_path / "out", exclude=[3])
    assert firsts(result.out) == [0, 1, 2, 11]
    assert "lost, and left out: 5, 6." in result.notes[0]


def test_a_lost_video_costs_no_episode_if_its_camera_is_left_out(tmp_path):
    source = small(tmp_path / "d", video="mpeg4")
    cut(source.rglob("episode_000002.mp4"))
    assert demosmith.export(source, tmp_path / "filmed").lost_episodes == [[2]]
    assert firsts(demosmith.export(source, tmp_path / "rows", cameras=[]).out) == [0, 1, 2]


@pytest.mark.parametrize(
    ("missing", "marks"),
    [("episode_000002.parquet", {}), ("episode_000002.mp4", {".cache/huggingface/download/meta/a.metadata": ""})],
)
def test_a_file_that_a_copy_lacks_is_no_crash(tmp_path, missing, marks):
    source = put(small(tmp_path / "d", video="mpeg4"), marks)
    next(source.rglob(missing)).unlink()
    with pytest.raises(DatasetError, match=f"{missing} is missing"):
        demosmith.export(source, tmp_path / "out")
    assert demosmith.export(source, tmp_path / "out", episodes=[0, 1]).lost_episodes == [[]]


def test_videos_that_were_never_encoded_cost_only_their_episodes(tmp_path):
    source = small(tmp_path / "d", count=5, video="mpeg4")
    for number in (1, 3, 4):
        next(source.rglob(f"episode_00000{number}.mp4")).unlink()
    result = demosmith.export(source, tmp_path / "out")
    assert (firsts(result.out), result.lost_episodes) == ([0, 2], [[1, 3, 4]])
    assert "lost, and left out: 1, 3, 4." in result.notes[0]
    shutil.rmtree(source / "videos")
    with pytest.raises(DatasetError, match="--cameras none") as refusal:
        demosmith.export(source, tmp_path / "none")
    assert "download" not in str(refusal.value).lower()


@pytest.mark.parametrize(("version", "per_file"), [("v2.1", 1), ("v3.0", 2), ("v3.0", 3)])
def test_unlisted_episodes_are_named_and_the_advice_brings_them_back(tmp_path, version, per_file):
    source = small(tmp_path / "d", version=version, per_file=per_file)
    if version == "v3.0":
        edit_parquet(source / "meta/episodes/chunk-000/file-000.parquet", list.pop)
    else:
        lines = source / "meta/episodes.jsonl"
        lines.write_text("".join(lines.read_text().splitlines(keepends=True)[:-1]))
    edit_json(source / "meta/info.json", lambda info: info.update(total_episodes=2, splits={"train": "0:2"}))
    [note] = demosmith.export(source, tmp_path / "listed").notes
    assert "left out: 2 (in data/" in note
    assert "total_episodes in meta/info.json to 3." in note
    edit_json(source / "meta/info.json", lambda info: info.update(total_episodes=3))
    result = demosmith.export(source, tmp_path / "all")
    assert (firsts(result.out), result.splits) == ([0, 1, 2], {"train": "0:3"})


def test_an_unlisted_table_that_is_cut_is_named(tmp_path):
    source = put(small(tmp_path / "d", version="v3.0"), {"data/chunk-000/file-001.parquet": "PAR1"})
    assert "data/chunk-000/file-001.parquet" in demosmith.export(source, tmp_path / "out").notes[0]


def test_an_unfinished_download_is_refused(tmp_path):
    source = put(crashed(tmp_path / "d"), {".cache/huggingface/download/data/a.incomplete": ""})
    with pytest.raises(DatasetError, match="did not finish"):
        demosmith.export(source, tmp_path / "out")
