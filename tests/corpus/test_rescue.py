import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import demosmith
from demosmith.corpus import open_corpus
from demosmith.corpus.selection import select_episodes
from demosmith.errors import DatasetError
from tests.builders import CAMERA, edit_json, edit_parquet, number_in, numbered_picture, write_dataset, write_video
from tests.faults import LFS_POINTER

LENGTHS = [6, 9, 7, 5, 8, 10]
TASKS = ["pour", "pour", "stack", "stack", "wipe", "pour"]
ACTIONS = [episode + np.arange(length)[:, None] + [0, 0.5] for episode, length in enumerate(LENGTHS)]
LIST, LAST_LIST = (f"meta/episodes/chunk-000/file-00{number}.parquet" for number in (0, 1))
LAST_TABLE, LAST_VIDEO = "data/chunk-000/file-001.parquet", f"videos/{CAMERA}/chunk-000/file-001.mp4"
V2_TABLE, V2_VIDEO = "data/chunk-000/episode_000005.parquet", f"videos/chunk-000/{CAMERA}/episode_000005.mp4"
OFFSETS = [f"videos/{CAMERA}/{end}_timestamp" for end in ("from", "to")]
POINTERS = [f"{kind}/{part}_index" for kind in ("data", f"videos/{CAMERA}") for part in ("chunk", "file")]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """v3.0 has two sessions, of episodes 0 to 3 and of 4 and 5, each with files of its own."""
    folder = tmp_path_factory.mktemp("originals")
    for version in ("v3.0", "v2.1"):
        write_dataset(folder / version, ACTIONS, tasks=TASKS, version=version, video="libx264", per_file=4)
    lines = pq.read_table(folder / "v3.0" / LIST)
    pq.write_table(lines[:4], folder / "v3.0" / LIST)
    pq.write_table(lines[4:], folder / "v3.0" / LAST_LIST)
    return folder


@pytest.fixture
def copy(originals, tmp_path):
    return lambda version="v3.0": shutil.copytree(originals / version, tmp_path / "d")


def cut(path):
    path.write_bytes(path.read_bytes()[:-25] if path.suffix == ".jsonl" else path.read_bytes()[:300])


def drop_columns(root, columns):
    for path in (root / LIST, root / LAST_LIST):
        pq.write_table(pq.read_table(path).drop_columns(columns), path)


def assert_saved(root, lost, tasks=TASKS):
    corpus = open_corpus(root, lenient=True)
    assert list(corpus.lost) == lost
    assert select_episodes(corpus) == [index for index in range(6) if index not in lost]
    for index in select_episodes(corpus):
        np.testing.assert_array_equal(corpus.episode(index).actions, ACTIONS[index])
        assert corpus.episode(index).task == corpus.meta.task_of(index) == tasks[index]
        ends = np.array([0, LENGTHS[index] - 1])
        assert list(map(number_in, corpus.pictures(index, CAMERA, ends))) == list(1000 * index + ends)


@pytest.mark.parametrize(
    ("version", "cuts", "gone", "lost"),
    [
        ("v3.0", [LAST_LIST, LAST_TABLE], [], [4, 5]),
        ("v3.0", [LAST_TABLE], [LAST_LIST], [4, 5]),
        ("v3.0", [LAST_TABLE], [], [4, 5]),
        ("v3.0", [LAST_VIDEO], [], [4, 5]),
        ("v3.0", [LAST_LIST, LAST_VIDEO], [], [4, 5]),
        ("v3.0", [LAST_LIST], [], []),
        ("v3.0", [], [LIST], []),
        ("v3.0", [], [LAST_LIST], []),
        ("v3.0", [], [LIST, LAST_LIST], []),
        ("v3.0", [], ["meta/tasks.parquet"], []),
        ("v3.0", [LIST, "data/chunk-000/file-000.parquet"], [], [0, 1, 2, 3]),
        ("v2.1", ["meta/episodes.jsonl"], [], []),
        ("v2.1", ["meta/episodes.jsonl", V2_TABLE], [], [5]),
        ("v2.1", ["meta/tasks.jsonl", V2_VIDEO], [], [5]),
        ("v2.1", [], ["meta/episodes.jsonl", V2_VIDEO], [5]),
    ],
)
def test_what_a_crash_leaves_is_saved(copy, version, cuts, gone, lost):
    root = copy(version)
    for name in cuts:
        cut(root / name)
    for name in gone:
        (root / name).unlink()
    assert_saved(root, lost)
    with pytest.raises(DatasetError, match="`demosmith export` saves the sound episodes"):
        [list(open_corpus(root).pictures(index, CAMERA, np.array([0]))) for index in range(6)]


def test_the_audit_names_the_lost_episodes_and_no_folder(copy, tmp_path, run):
    root = copy()
    cut(root / LAST_LIST)
    cut(root / LAST_TABLE)
    (root / "meta/stats.json").write_text('{"action": {"mi')
    status, output, _ = run("audit", root, "--json", "--html", tmp_path / "a.html")
    lost = next(finding for finding in json.loads(output)["findings"] if finding["id"] == "lost-episodes")
    assert (status, lost["episodes"], lost["command"]) == (1, [4, 5], f"demosmith export {root} --out d_clean")
    assert str(tmp_path) not in output.replace(lost["command"], "") + (tmp_path / "a.html").read_text()


def test_a_total_that_lags_behind_loses_no_rows(copy):
    root = copy()
    cut(root / LAST_LIST)
    edit_json(root / "meta/info.json", lambda info: info.update(total_episodes=4))
    assert_saved(root, [])


def test_lost_texts_still_tell_the_tasks_apart(copy):
    root = copy()
    shutil.rmtree(root / "meta/episodes")
    cut(root / "meta/tasks.parquet")
    assert_saved(root, [], [f"task {number}" for number in (0, 0, 1, 1, 2, 0)])


def test_a_line_that_was_removed_by_hand_stays_out(copy):
    root = copy()
    edit_parquet(root / LAST_LIST, lambda lines: lines.pop(0))
    assert list(open_corpus(root, lenient=True).lengths) == list(open_corpus(root).lengths) == [0, 1, 2, 3, 5]


def test_a_video_that_does_not_add_up_places_no_episode(copy):
    root = copy()
    cut(root / LAST_LIST)
    write_video(root / LAST_VIDEO, [numbered_picture(number) for number in range(8 + 3 + 10)], 20)
    assert_saved(root, [4, 5])
    assert select_episodes(open_corpus(root, lenient=True), cameras=[]) == list(range(6))


@pytest.mark.parametrize("name", [LAST_LIST, LAST_VIDEO])
def test_a_git_lfs_pointer_is_not_a_loss(copy, name):
    root = copy()
    (root / name).write_text(LFS_POINTER)
    with pytest.raises(DatasetError, match="git lfs pull"):
        assert_saved(root, [])


@pytest.mark.parametrize("columns", [OFFSETS, POINTERS, OFFSETS + POINTERS, ["dataset_from_index"], ["length"]])
def test_missing_columns_are_named_and_worked_out(copy, tmp_path, columns):
    root = copy()
    drop_columns(root, columns)
    assert_saved(root, [])
    (error,) = (finding for finding in demosmith.audit(root).findings if finding.severity == "error")
    assert all(column in error.message for column in columns)
    assert not demosmith.audit(demosmith.export(root, tmp_path / "new").out).has_errors


def test_files_that_macos_leaves_are_ignored(copy):
    root = copy()
    for path in list(root.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    assert_saved(root, [])
    assert not demosmith.audit(root).has_errors


def test_a_table_with_far_more_rows_than_stated_is_not_read(copy):
    root = copy("v2.1")
    pq.write_table(pa.table({"action": np.zeros(300_000)}), root / V2_TABLE)
    with pytest.raises(DatasetError, match="300,000 rows, far more than the 10"):
        open_corpus(root).episode(5)


@pytest.mark.parametrize("name", [V2_TABLE, V2_VIDEO])
def test_several_datasets_give_the_number_in_the_whole(originals, copy, name):
    root = copy("v2.1")
    cut(root / name)
    corpus = open_corpus([originals / "v3.0", root], lenient=True)
    assert list(corpus.lost) == [11]
    with pytest.raises(DatasetError, match=r"(?s)^episode 11\b.*--exclude 11\b"):
        list(corpus.pictures(11, CAMERA, np.array([0])))
