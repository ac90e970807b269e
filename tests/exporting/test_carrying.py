"""What belongs to an episode follows it through subsets and merges."""

import io
import json

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import demosmith
from demosmith.corpus import open_corpus
from demosmith.errors import DatasetError, UsageError
from tests.builders import CAMERA, edit_json, edit_parquet, numbered_picture, write_dataset
from tests.exporting.datasets import all_rows, depth_recording, edit_lines, files_in, firsts, info_of, put, small


def per_episode(*values):
    return [np.full(8, value) for value in values]


def with_info(root, **entries):
    edit_json(root / "meta/info.json", lambda info: info.update(entries))
    return root


def test_only_columns_that_count_in_the_list_of_tasks_are_renumbered(tmp_path):
    counting = ["annotation.human.action.task_description", "annotation.goal", "goal"]
    more = {"annotation.success": per_episode(1, 0, 1), **dict.fromkeys(counting, per_episode(0, 1, 2))}
    source = small(tmp_path / "d", tasks=["red", "green", "blue"], more=more)
    put(source, {"meta/modality.json": json.dumps({"annotation": {"goal": {}, "other": {"original_key": "goal"}}})})
    edit_lines(source, [{"task_index": number} for number in range(3)])
    out = demosmith.export(source, tmp_path / "out", episodes=[1, 2]).out
    meta = open_corpus(out).meta
    assert firsts(out, "annotation.success") == [0, 1]
    for column in counting:
        assert [meta.tasks[number] for number in firsts(out, column)] == ["green", "blue"]
    assert meta.tasks[meta.episodes[1].fields["task_index"]] == "blue"


def test_merged_subtasks_keep_their_texts(tmp_path):
    sources = []
    for name, texts in (("a", ["reach", "lift"]), ("b", ["pour", "reach"])):
        sources.append(small(tmp_path / name, count=2, version="v3.0", more={"subtask_index": per_episode(0, 1)}))
        pq.write_table(pa.table({"subtask_index": [0, 1], "subtask": texts}), sources[-1] / "meta/subtasks.parquet")
    out = demosmith.export(sources, tmp_path / "out").out
    texts = pq.read_table(out / "meta/subtasks.parquet")["subtask"].to_pylist()
    assert [texts[number] for number in firsts(out, "subtask_index")] == ["reach", "lift", "pour", "reach"]


def test_only_entries_that_count_episodes_are_renumbered(tmp_path):
    three = {"0": "a", "1": "b", "2": "c"}
    constant = {"motor_ids": three, "buttons": {"1": "stop", "20": "go"}}
    source = with_info(
        small(tmp_path / "d"), **constant, grade=three, episode_notes={"2": "late"}, discarded_episode_indices=[0, 2]
    )
    result = demosmith.export(source, tmp_path / "out", episodes=[1, 2])
    renumbered = {"grade": {"0": "b", "1": "c"}, "episode_notes": {"1": "late"}, "discarded_episode_indices": [1]}
    assert {key: info_of(result.out)[key] for key in constant | renumbered} == constant | renumbered
    assert "buttons" in result.notes[0]


def test_included_tables_are_renumbered_and_merged(tmp_path):
    sources = []
    for name in "ab":
        entries = [{"episode_index": number, "grade": f"{name}{number}"} for number in range(3)]
        sheet = "Episode;grade\r\n" + "".join(f"{number};{name}{number}é\r\n" for number in range(3))
        files = {
            "meta/sheet.csv": sheet.encode("cp1252"),
            "meta/list.json": json.dumps(entries),
            "meta/map.json": json.dumps({entry["episode_index"]: entry["grade"] for entry in entries}),
            **{f"logs/episode_{number:03d}/log.txt": f"{name}{number}" for number in range(3)},
        }
        sources.append(put(small(tmp_path / name), files))
        pq.write_table(pa.Table.from_pylist(entries), sources[-1] / "meta/table.parquet")
    plain = demosmith.export(sources, tmp_path / "plain", episodes=[2, 4])
    assert not files_in(plain.out) & set(files)
    out = demosmith.export(sources, tmp_path / "out", episodes=[2, 4], include=["meta/*", "logs"]).out
    expected = [{"episode_index": 0, "grade": "a2"}, {"episode_index": 1, "grade": "b1"}]
    assert (out / "meta/sheet.csv").read_text(encoding="utf-8") == "Episode;grade\n0;a2é\n1;b1é\n"
    assert json.loads((out / "meta/map.json").read_text()) == {"0": "a2", "1": "b1"}
    assert json.loads((out / "meta/list.json").read_text()) == expected
    assert pq.read_table(out / "meta/table.parquet").to_pylist() == expected
    assert {path.parent.name: path.read_text() for path in out.glob("logs/*/*")} == {
        "episode_000": "a2",
        "episode_001": "b1",
    }


@pytest.mark.parametrize(
    ("chosen", "splits", "order"),
    [
        (None, {"train": "0:2", "valid": "2:4"}, [1, 3, 0, 2, 4]),
        ([0, 2], {"valid": "0:2"}, [0, 2]),
        ([0, 1], {"valid": "0:1", "train": "1:2"}, [0, 1]),
    ],
)
def test_splits_that_interleave_become_ranges(tmp_path, chosen, splits, order):
    source = small(tmp_path / "d", count=5, video="mpeg4")
    edit_lines(source, [{"split": name} for name in ("valid", "train", "valid", "train", None)])
    out = demosmith.export(source, tmp_path / "out", episodes=chosen).out
    assert (info_of(out)["splits"], firsts(out)) == (splits, order)
    record = json.loads((out / "meta/demosmith.json").read_text())
    assert [line["source_episode"] for line in record["episodes"]] == order
    corpus = open_corpus(out)
    for number, old in enumerate(order):
        [picture] = corpus.pictures(number, CAMERA, np.array([3]))
        assert np.abs(picture - numbered_picture(1000 * old + 3).astype(int)).mean() < 10


def test_a_merge_keeps_validation_episodes_apart(tmp_path):
    sources = [
        with_info(small(tmp_path / "a"), splits={"train": "0:2", "val": "2:3"}),
        with_info(small(tmp_path / "b", first=10), splits={"val": [1], "train": [0, 2]}),
        small(tmp_path / "c", count=1, first=20),
        with_info(small(tmp_path / "e", count=1, first=30), splits={"test": "0:1"}),
    ]
    edit_lines(sources[3], [{"split": "test"}])
    out = demosmith.export(demosmith.export(sources, tmp_path / "merged").out, tmp_path / "out").out
    order = firsts(out)
    members = {name: order[slice(*map(int, span.split(":")))] for name, span in info_of(out)["splits"].items()}
    assert members == {"train": [0, 1, 10, 12, 20], "val": [2, 11], "test": [30]}


@pytest.mark.parametrize(
    ("info", "splits", "note"),
    [
        ({"splits": {"train": "0:3"}}, {"train": "0:3"}, "with 2 episodes in none. lerobot loads all"),
        ({"splits": {"train": "0:3"}, "total_episodes": 3}, {"train": "0:5"}, "episodes 3, 4. They join it"),
        ({"splits": {"train": "0:3", "val": "3:"}}, {"train": "0:3", "val": "3:5"}, "lerobot loads all"),
        ({"splits": {"train": "0:100"}}, {"train": "0:5"}, ""),
    ],
)
def test_episodes_outside_the_training_range_stay_outside_unless_it_is_stale(tmp_path, info, splits, note):
    result = demosmith.export(with_info(small(tmp_path / "d", count=5), **info), tmp_path / "out")
    assert info_of(result.out)["splits"] == splits
    assert note in result.notes[-1] if note else not result.notes


def test_masks_that_end_in_a_split_keep_it_apart(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "d.hdf5", "w") as file:
        for number in range(3):
            file[f"data/demo_{number}/actions"] = np.full((5, 2), number)
        file["mask/better_train"] = [b"demo_1", b"demo_2"]
        file["mask/better_valid"] = [b"demo_0"]
    out = demosmith.export(tmp_path / "d.hdf5", tmp_path / "out", fps=10).out
    assert (info_of(out)["splits"], firsts(out)) == ({"valid": "0:1", "train": "1:3"}, [0, 1, 2])


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_a_column_that_only_some_episodes_have_is_not_dropped(tmp_path, version):
    source = small(tmp_path / "d", count=4, version=version, per_file=2)
    tables = sorted(source.glob("data/*/*"))
    for path in tables[len(tables) // 2 :]:
        edit_parquet(path, lambda rows: [row.update({"next.reward": 1.0}) for row in rows])
    with pytest.raises(DatasetError, match=r"next\.reward is missing in episodes 0-1\."):
        demosmith.export(source, tmp_path / "out")
    assert firsts(demosmith.export(source, tmp_path / "out", exclude=[0, 1]).out, "next.reward") == [1, 1]


def test_frame_numbers_are_moved_and_doubtful_numbers_named(tmp_path):
    ramp = np.linspace([0.0, 0.0], [1.0, 2.0], 41)
    source = write_dataset(tmp_path / "d", [ramp], version="v2.1", names=["joint_1.pos", "joint_2.pos"])
    kept = {"success_at": 20, "dropped_frames": 4, "reference_frame": 2, "operator_id": 3, "seed": 9000}
    old = {"graspFrame": 20, "keyframes": [8, 40], "num_frames": 41, "steps": [{"start": 8, "end": 41}]}
    edit_lines(source, [old | kept])
    result = demosmith.export(source, tmp_path / "out", fps=5, format="v2.1")
    line = json.loads((result.out / "meta/episodes.jsonl").read_text())
    new = {"graspFrame": 5, "keyframes": [2, 10], "num_frames": 11, "steps": [{"start": 2, "end": 11}], "length": 11}
    assert {key: line[key] for key in new | kept} == new | kept
    assert any("clock: success_at, dropped_frames, reference_frame." in note for note in result.notes)


def depth_takes(root, *values):
    h5py = pytest.importorskip("h5py")
    root.mkdir()
    for episode, value in enumerate(values):
        with h5py.File(root / f"episode_{episode}.hdf5", "w") as file:
            file["action"] = np.zeros((4, 14))
            file["observations/images_depth/top"] = np.full((4, 9, 9), value)
    return root


@pytest.mark.parametrize(
    ("values", "unit"),
    [([0.0, 1500.0], "mm"), ([np.uint16(1500), 900.0], "mm"), ([1.5, np.inf], "m"), ([np.uint8(200)], None)],
)
def test_the_unit_of_depth_comes_from_its_values(tmp_path, values, unit):
    out = demosmith.export(depth_takes(tmp_path / "d", *values), tmp_path / "out", fps=10).out
    assert info_of(out)["features"]["observation.images.top_depth"]["info"].get("depth_unit") == unit


@pytest.mark.parametrize("millimetres", [np.uint16(1500), 1500.0])
def test_depth_arrays_in_two_units_make_no_single_feature(tmp_path, millimetres):
    with pytest.raises(DatasetError, match="metres in episodes 1-2, and in millimetres in episode 0"):
        demosmith.export(depth_takes(tmp_path / "d", millimetres, 1.5, 1.5), tmp_path / "out", fps=10)
    sources = [depth_takes(tmp_path / "a", 1.5), depth_takes(tmp_path / "b", millimetres)]
    with pytest.raises(DatasetError, match="cannot be merged: the depth"):
        demosmith.export(sources, tmp_path / "out", fps=10)


def with_depth(root, values, unit):
    """One episode, whose camera holds depth pictures."""
    small(root, count=1, video="png")
    stored = io.BytesIO()
    Image.fromarray(values).save(stored, "tiff")
    path = root / "data/chunk-000/episode_000000.parquet"
    rows = pq.read_table(path).drop_columns(CAMERA)
    pq.write_table(rows.append_column(CAMERA, pa.array([{"bytes": stored.getvalue(), "path": "d.tiff"}] * 8)), path)
    details = {"shape": [*values.shape, 1], "info": {"is_depth_map": True, "depth_unit": unit}}
    edit_json(root / "meta/info.json", lambda info: info["features"][CAMERA].update(details))
    return root


@pytest.mark.parametrize("units", [("mm", "m"), (None, None), ("mm", None)])
def test_depth_in_two_units_is_not_merged(tmp_path, units):
    sources = [
        with_depth(tmp_path / "a", np.full((4, 4), 1500, np.uint16), units[0]),
        with_depth(tmp_path / "b", np.full((4, 4), 1.5, np.float32), units[1]),
    ]
    with pytest.raises(DatasetError, match="cannot be merged: the depth"):
        demosmith.export(sources, tmp_path / "out")


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize(("version", "channels"), [("v3.0", 1), ("v2.1", 3)])
def test_depth_arrays_keep_every_value_and_their_unit(tmp_path, dtype, version, channels):
    pytest.importorskip("h5py")
    source, maps = depth_recording(tmp_path / "d", dtype)
    [(camera, recorded)] = [own for own in open_corpus(source, fps=10).meta.features.items() if "depth" in own[0]]
    out = demosmith.export(source, tmp_path / "out", fps=10, format=version).out
    written = [np.asarray(Image.open(io.BytesIO(own["bytes"]))) for own in all_rows(out)[camera].to_pylist()]
    np.testing.assert_array_equal(written, maps)
    assert info_of(out)["features"][camera] == {**recorded, "dtype": "image"}
    mean = np.array(json.loads((out / "meta/stats.json").read_text())[camera]["mean"])
    assert mean.shape == (channels, 1, 1)
    np.testing.assert_allclose(mean, maps.mean(), rtol=0.1)


def test_the_statistics_of_merged_depth_cover_every_source(tmp_path):
    sources = [with_depth(tmp_path / str(mm), np.full((4, 4), mm, np.uint16), "mm") for mm in (1000, 3000)]
    figures = json.loads((demosmith.export(sources, tmp_path / "out").out / "meta/stats.json").read_text())[CAMERA]
    assert (figures["min"], figures["max"]) == ([[[1000]]], [[[3000]]])
    assert figures["mean"][0][0][0] == pytest.approx(2000, rel=0.05)


@pytest.mark.parametrize(
    ("options", "tags", "kept"),
    [
        ({"format": "v2.1"}, {}, True),
        ({"format": "v3.0"}, {}, False),
        ({"format": "v2.1", "fps": 10}, {}, False),
        ({"format": "v2.1"}, {"comment": "/home/someone"}, False),
    ],
)
def test_sound_is_carried_or_named(tmp_path, options, tags, kept):
    source = small(tmp_path / "d", count=1, video="mpeg4")
    with av.open(str(next(source.rglob("*.mp4"))), "w") as container:
        container.metadata.update(tags)
        video = container.add_stream("mpeg4", 20, width=64, height=64)
        audio = container.add_stream("aac", 8000, layout="mono")
        for number in range(8):
            container.mux(video.encode(av.VideoFrame.from_ndarray(numbered_picture(number), "rgb24")))
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 3200), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux([*audio.encode(silence), *audio.encode(), *video.encode()])
    result = demosmith.export(source, tmp_path / "out", **options)
    with av.open(str(next(result.out.rglob("*.mp4")))) as container:
        assert bool(container.streams.audio) == info_of(result.out)["features"][CAMERA]["info"]["has_audio"] == kept
        assert "comment" not in container.metadata
    assert any("sound" in note for note in result.notes) != kept


def test_a_dataset_is_not_merged_with_itself(tmp_path):
    source = small(tmp_path / "d")
    (tmp_path / "link").symlink_to(source)
    for again in (source, f"{source}/meta/../", tmp_path / "link"):
        with pytest.raises(UsageError, match="sources 1 and 2 are the same dataset"):
            demosmith.export([source, again], tmp_path / "out")


def test_an_option_that_would_do_nothing_is_refused(run, tmp_path):
    source = put(small(tmp_path / "d"), {"channels.yaml": "actions: absolute"})
    channels = ["--channels", source / "channels.yaml"]
    for options, message in [
        ([*channels, "--plan", tmp_path / "plan"], "demosmith debias"),
        (channels, "no effect"),
        ([*channels, "--fps", "20"], "no effect"),
        (["--cameras", ""], "--cameras is empty"),
    ]:
        status, _, err = run("export", source, "--out", tmp_path / "out", *options)
        assert (status, message in err) == (2, True)
    assert run("export", source, "--out", tmp_path / "out", *channels, "--fps", "10")[0] == 0


@pytest.mark.parametrize("damaged", ["episode_000001.mp4", "episode_000000.mp4"])
def test_the_advice_in_a_merge_leaves_out_the_damaged_episode(tmp_path, damaged):
    sources = [small(tmp_path / "a", video="mpeg4"), small(tmp_path / "b", first=3, video="mpeg4")]
    next(sources[1].rglob(damaged)).unlink()
    put(sources[1], {".cache/huggingface/download/meta/a.metadata": ""})
    number = 3 + int(damaged[-5])
    with pytest.raises(DatasetError, match=rf"(?s)episode {number}, camera.*{damaged}.*--exclude {number}\b"):
        demosmith.export(sources, tmp_path / "out")
    out = demosmith.export(sources, tmp_path / "out", exclude=[number]).out
    assert firsts(out) == [own for own in range(6) if own != number]
    assert len(all_rows(out)) == 40
