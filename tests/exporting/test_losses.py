"""A crash loses some episodes, and a partial download loses none."""

import json

import pytest

import demosmith
from demosmith.errors import DatasetError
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


def test_an_unfinished_download_is_refused(tmp_path):
    source = put(crashed(tmp_path / "d"), {".cache/huggingface/download/data/a.incomplete": ""})
    with pytest.raises(DatasetError, match="did not finish"):
        demosmith.export(source, tmp_path / "out")
