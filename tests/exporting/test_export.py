import json
import resource
import shutil
import signal
import subprocess
import sys

import av
import numpy as np
import pytest

import demosmith
from demosmith.corpus import open_corpus
from demosmith.errors import DatasetError, PlanError, UsageError
from tests.builders import CAMERA, edit_json, edit_parquet, number_in, snapshot, write_dataset
from tests.exporting.datasets import all_rows, info_of
from tests.planted import NAMES, following, operators, write_takes
from tests.stamped import stamped_plan, write_stamped

both_formats = pytest.mark.parametrize("version", ["v3.0", "v2.1"])


@pytest.fixture(scope="module")
def stamped(tmp_path_factory):
    return write_stamped(tmp_path_factory.mktemp("stamped") / "source")


@pytest.fixture(scope="module")
def plan(stamped):
    return stamped_plan(stamped, stamped.parent / "plan")


def decoded(root):
    """Every frame of every video, in order, read without demosmith."""
    frames = []
    for path in sorted(root.rglob("*.mp4")):
        with av.open(str(path)) as container:
            frames += list(container.decode(video=0))
    return frames


def stamps_in_step(root):
    rows = all_rows(root)
    action, state = (np.array(rows[key].to_pylist())[:, -1] for key in ("action", "observation.state"))
    shown = [number_in(frame.to_ndarray(format="rgb24")) for frame in decoded(root)]
    np.testing.assert_array_equal(action, state)
    np.testing.assert_allclose(shown, state, atol=0.501)
    assert rows["index"].to_pylist() == list(range(info_of(root)["total_frames"]))
    return state


@both_formats
def test_picture_state_and_action_stay_in_step_through_retiming_subsetting_and_merging(
    tmp_path, stamped, plan, version
):
    retimed = demosmith.export(stamped, tmp_path / "retimed", plan=plan, format=version)
    stamps = stamps_in_step(retimed.out)
    assert (stamps % 1 > 0).mean() > 0.5
    assert retimed.frames < info_of(stamped)["total_frames"]
    subset = demosmith.export(retimed.out, tmp_path / "subset", episodes=[1, 3, 4], exclude=[3], format=version)
    np.testing.assert_array_equal(stamps_in_step(subset.out), stamps[np.isin(stamps // 1000, [1, 4])])
    other = write_stamped(tmp_path / "other", seed=1, count=3, video="mpeg4", version="v2.1", tasks=["pour"] * 3)
    merged = demosmith.export([subset.out, other], tmp_path / "merged", exclude=[3], format=version)
    assert list(dict.fromkeys(stamps_in_step(merged.out) // 1000)) == [1, 4, 0, 2]
    corpus = open_corpus(merged.out)
    assert [corpus.episode(index).task for index in corpus.lengths] == ["stack the cups"] * 2 + ["pour"] * 2
    record = json.loads((merged.out / "meta/demosmith.json").read_text())
    assert [(line["source"], line["source_episode"]) for line in record["episodes"]] == [(0, 0), (0, 1), (1, 0), (1, 2)]


def test_velocities_in_the_state_match_the_retimed_positions(tmp_path, stamped, plan):
    corpus = open_corpus(demosmith.export(stamped, tmp_path / "out", plan=plan, cameras=[]).out)
    for index in corpus.lengths:
        states = corpus.episode(index).states
        measured = 20 * np.gradient(states[:, 0])
        assert states[:, 5] @ measured / (measured @ measured) == pytest.approx(1, abs=0.07)


def test_a_chunk_plan_becomes_one_clock(tmp_path):
    source = write_takes(tmp_path / "d", operators(count=6))
    result = demosmith.debias(source, tmp_path / "plan", method="paper")
    lengths = list(open_corpus(demosmith.export(source, tmp_path / "out", plan=result.plan).out).lengths.values())
    assert sum(lengths) == result.new_frames
    assert np.std(lengths) < np.std(list(open_corpus(source).lengths.values())) / 3


@pytest.mark.parametrize("video", ["libx264", "libx265", "libsvtav1", "mpeg4", "png"])
def test_a_round_trip_returns_the_same_numbers_and_pictures(tmp_path, video, monkeypatch):
    monkeypatch.setenv("SVT_LOG", "0")
    source = write_stamped(tmp_path / "a", count=3, version="v2.1", video=video, tasks=["b", "a", "b"])
    there = demosmith.export(source, tmp_path / "b", format="v3.0")
    back = demosmith.export(there.out, tmp_path / "c", format="v2.1")
    assert all_rows(back.out).to_pydict() == all_rows(source).to_pydict()
    assert there.videos_encoded == back.videos_encoded == 0
    assert len(list(there.out.rglob("*.mp4"))) == (video != "png")
    for one, other in zip(decoded(source), decoded(back.out), strict=True):
        np.testing.assert_array_equal(one.to_ndarray(), other.to_ndarray())
        assert other.time == pytest.approx(one.time, abs=1e-6)


@pytest.mark.parametrize("video", ["libx264", "mpeg4"])
def test_only_episodes_that_a_cut_parts_from_their_keyframe_are_encoded(tmp_path, stamped, video):
    assert demosmith.export(stamped, tmp_path / "a", exclude=[1]).videos_encoded == 0
    source = write_stamped(tmp_path / "d", count=9, aligned=False, video=video, per_file=9)
    whole, cut = (demosmith.export(source, tmp_path / name, exclude=left) for name, left in (("b", []), ("c", [6])))
    assert whole.videos_encoded == 0
    assert 0 < cut.videos_encoded <= 4
    corpus = open_corpus(cut.out)
    stamps_in_step(cut.out)
    for index in corpus.lengths:
        stamps = corpus.episode(index).actions[[0, -1], -1].tolist()
        assert list(map(number_in, corpus.pictures(index, CAMERA, np.array([0, corpus.lengths[index] - 1])))) == stamps
        assert corpus.meta.episodes[index].fields[f"videos/{CAMERA}/to_timestamp"] * 20 == pytest.approx(
            corpus.clip(index, CAMERA).numbers[-1] + 1
        )


@pytest.mark.parametrize("fps", [10, 30])
def test_resampling_keeps_distances_and_velocities(tmp_path, fps):
    actions = [np.column_stack([np.full(41, 0.01), np.full(41, 0.5), np.linspace(0, 1, 41)])]
    source = write_dataset(tmp_path / "d", actions, names=["delta_x", "base_vx", "joint_1.pos"], video="libx264")
    out = demosmith.export(source, tmp_path / "out", fps=fps).out
    resampled = open_corpus(out).episode(0).actions
    assert (info_of(out)["fps"], len(resampled), len(decoded(out))) == (fps, 2 * fps + 1, 2 * fps + 1)
    np.testing.assert_allclose(resampled[:-1, :2], [[0.2 / fps, 0.5]] * 2 * fps, rtol=1e-5)
    np.testing.assert_allclose(resampled[:, 2], np.linspace(0, 1, 2 * fps + 1), atol=1e-6)


@pytest.mark.parametrize(("pixels", "codec"), [("gray12le", "libx265"), ("gray16le", "ffv1")])
def test_depth_keeps_every_value(tmp_path, stamped, plan, pixels, codec):
    source = shutil.copytree(stamped, tmp_path / "d")
    edit_json(
        source / "meta/info.json",
        lambda info: info["features"][CAMERA].update(shape=[64, 64, 1], info={"is_depth_map": True}),
    )
    rng = np.random.default_rng(0)
    for path in source.rglob("*.mp4"):
        with av.open(str(path)) as old:
            count = old.streams.video[0].frames
        with av.open(str(path), "w") as container:
            if codec not in container.supported_codecs:
                pytest.skip(f"this PyAV cannot put {codec} into MP4")
            stream = container.add_stream(
                codec,
                20,
                {"x265-params": "lossless=1:log-level=none", "preset": "ultrafast"} if codec == "libx265" else {},
            )
            coding = stream.codec_context
            coding.width, coding.height, coding.pix_fmt = 64, 64, pixels
            for _ in range(count):
                frame = av.VideoFrame(64, 64, pixels)
                frame.planes[0].update(rng.integers(0, 4096, frame.planes[0].buffer_size // 2, np.uint16))
                container.mux(stream.encode(frame))
            container.mux(stream.encode())

    def values(frame):
        return np.frombuffer(frame.planes[0], np.uint16).reshape(64, -1)[:, :64].tobytes()

    written = decoded(demosmith.export(source, tmp_path / "out", plan=plan, episodes=[0]).out)
    assert {frame.format.name for frame in written} == {pixels}
    assert set(map(values, written)) <= set(map(values, decoded(source)))


@both_formats
def test_labels_annotations_and_unknown_things_move_with_their_frames(tmp_path, version):
    takes = operators(count=4, frames=60, idle=True, closes_at=0.5)
    grasps = [int(np.argmax(take.actions[:, 4] > 0)) for take in takes]
    more = {
        "holding": [(take.actions[:, 4] > 0) * 1 for take in takes],
        "next.done": [np.arange(len(take.actions)) == len(take.actions) - 1 for take in takes],
    }
    source = write_takes(tmp_path / "d", takes, version="v2.1", more=more)
    segments = {
        str(e): [{"start_frame_index": at, "end_frame_index": len(takes[e].actions), "skill": "carry"}]
        for e, at in enumerate(grasps)
    }
    edit_json(
        source / "meta/info.json",
        lambda info: info.update(instruction_segments=segments, lab="B2", splits={"train": "0:3", "val": "3:4"}),
    )
    lines = [json.loads(line) for line in (source / "meta/episodes.jsonl").read_text().splitlines()]
    (source / "meta/episodes.jsonl").write_text(
        "".join(
            json.dumps(line | {"steps": [{"start_frame": at}], "sub_tasks": [{"start": at, "end": line["length"]}]})
            + "\n"
            for line, at in zip(lines, grasps, strict=True)
        )
    )
    (source / "meta/grades.jsonl").write_text(
        "".join(json.dumps({"episode_index": e, "grade": "ABCD"[e]}) + "\n" for e in range(4))
    )
    (source / "annotations").mkdir()
    (source / "annotations/episode_000003.json").write_text(
        json.dumps({"skill_annotation": [{"frame_duration": [0, grasps[3]]}]})
    )
    (source / "meta/relative_stats.json").write_text("{}")
    (source / "LICENSE").write_text("MIT")
    (source / "README.md").write_text("---\nlicense: mit\n---\nRecorded in lab B2.")

    result = demosmith.export(
        source,
        tmp_path / "out",
        plan=demosmith.debias(source, tmp_path / "plan").plan,
        episodes=[1, 3],
        format=version,
        include="meta/grades.jsonl",
    )
    out, corpus = result.out, open_corpus(result.out)
    rows = corpus.rows(1, ["holding", "next.done"])
    grasp = int(np.argmax(corpus.episode(1).actions[:, 4] > 0))
    assert abs(grasp - grasps[3]) > 3
    assert rows["holding"].to_pylist().index(1) == grasp
    assert rows["next.done"].to_pylist().index(True) == len(rows) - 1
    [segment] = info_of(out)["instruction_segments"]["1"]
    assert segment == {"start_frame_index": pytest.approx(grasp, abs=1), "end_frame_index": len(rows), "skill": "carry"}
    assert corpus.meta.episodes[1].fields["steps"] == [{"start_frame": segment["start_frame_index"]}]
    assert corpus.meta.episodes[1].fields["sub_tasks"] == [{"start": segment["start_frame_index"], "end": len(rows)}]
    assert json.loads((out / "annotations/episode_000001.json").read_text())["skill_annotation"] == [
        {"frame_duration": [0, segment["start_frame_index"]]}
    ]
    assert [json.loads(line) for line in (out / "meta/grades.jsonl").read_text().splitlines()] == [
        {"grade": "B", "episode_index": 0},
        {"grade": "D", "episode_index": 1},
    ]
    assert (info_of(out)["lab"], info_of(out)["splits"]) == ("B2", {"train": "0:1", "val": "1:2"})
    assert any("relative_stats.json" in note for note in result.notes)
    assert (out / "LICENSE").read_text() == "MIT"
    card = (out / "README.md").read_text()
    assert "license: mit" in card
    assert "Recorded in lab B2." in card
    assert str(tmp_path) not in card + (out / "meta/demosmith.json").read_text()


def test_language_events_happen_once_and_persistent_entries_move(tmp_path):
    source = write_dataset(tmp_path / "d", [np.linspace(0, 1, 21)[:, None]], names=["joint_1.pos"])

    def add_language(rows):
        for frame, row in enumerate(rows):
            row["language_events"] = [{"content": "stop"}] if frame == 7 else []
            row["language_persistent"] = [{"content": "reach", "timestamp": 0.5}]

    edit_parquet(source / "data/chunk-000/file-000.parquet", add_language)
    columns = {
        key: {"dtype": "language", "shape": [1], "names": None} for key in ("language_events", "language_persistent")
    }
    edit_json(source / "meta/info.json", lambda info: info["features"].update(columns))
    for fps in (4, 60):
        rows = all_rows(demosmith.export(source, tmp_path / str(fps), fps=fps).out)
        assert [frame for frame, events in enumerate(rows["language_events"].to_pylist()) if events] == [
            round(0.35 * fps)
        ]
        assert rows["language_persistent"][0].as_py() == [{"content": "reach", "timestamp": 0.5}]


def test_what_the_rows_prove_is_repaired(tmp_path, stamped):
    source = shutil.copytree(stamped, tmp_path / "d")
    edit_json(source / "meta/info.json", lambda info: info.update(total_frames=7, total_episodes=99))
    edit_parquet(
        source / "meta/episodes/chunk-000/file-000.parquet",
        lambda rows: rows[4].update({"data/file_index": 0, "dataset_to_index": 3}),
    )
    edit_parquet(
        source / "data/chunk-000/file-000.parquet", lambda rows: [row.update(index=0, timestamp=0.0) for row in rows]
    )
    out = demosmith.export(source, tmp_path / "out").out
    stamps = stamps_in_step(out)
    assert info_of(out)["total_episodes"] == 5
    np.testing.assert_allclose(all_rows(out)["timestamp"], stamps % 1000 / 20, atol=1e-6)
    stored, actions = json.loads((out / "meta/stats.json").read_text()), np.array(all_rows(out)["action"].to_pylist())
    np.testing.assert_allclose(stored["action"]["q99"], np.quantile(actions, 0.99, axis=0), rtol=1e-6)
    assert np.shape(stored[CAMERA]["mean"]) == (3, 1, 1)


def test_a_plan_follows_an_exported_subset_and_refuses_other_data(tmp_path, stamped, plan):
    subset = demosmith.export(stamped, tmp_path / "subset", episodes=[2, 4], format="v2.1").out
    np.testing.assert_array_equal(
        demosmith.load_plan(plan, source=subset).chunk(1, 30)[0], demosmith.load_plan(plan).chunk(4, 30)[0]
    )
    retimed = demosmith.export(subset, tmp_path / "retimed", plan=plan).out
    with pytest.raises(PlanError, match="demosmith debias"):
        demosmith.export(retimed, tmp_path / "twice", plan=plan)


def test_episodes_that_the_plan_left_out_stay_out(tmp_path, stamped):
    result = demosmith.export(
        stamped, tmp_path / "out", plan=stamped_plan(stamped, tmp_path / "plan", exclude=[2]), cameras=[]
    )
    assert (result.episodes, result.notes) == (4, ["Episodes left out, as they were from the plan: 2."])


@pytest.mark.parametrize(
    ("options", "difference"),
    [
        ({"fps": 30}, "fps is 20.0 in .* and 30.0 in"),
        ({"names": NAMES[::-1]}, "action is .* named joint_1.pos.* named gripper.pos"),
        ({"video": "libx264"}, f"{CAMERA} is absent in .* and video of 64"),
    ],
)
def test_sources_that_disagree_are_not_merged(tmp_path, options, difference):
    sources = [
        write_takes(tmp_path / "a", operators(count=1)),
        write_takes(tmp_path / "b", operators(count=1), **options),
    ]
    with pytest.raises(DatasetError, match=difference):
        demosmith.export(sources, tmp_path / "out")


def test_bad_usage_leaves_nothing_and_touches_nothing(run, tmp_path, stamped, monkeypatch):
    before = snapshot(stamped)
    for arguments, message in [
        (["--out", stamped / "new"], "inside the dataset"),
        (["--out", stamped.parent], "already exists"),
        (["--out", tmp_path / "new", "--episodes", "14"], "no episode 14"),
        (["--out", tmp_path / "new", "--format", "v1"], "v3.0 or v2.1"),
        (["--out", tmp_path / "new", "--fps", "0"], "--fps is 0"),
        (["--out", tmp_path / "new", "--cameras", "side"], "no cameras called side"),
    ]:
        status, _, err = run("export", stamped, *arguments)
        assert status == 2
        assert message in err
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(10**9, 10**9, 1000))
    with pytest.raises(UsageError, match="Free some space"):
        demosmith.export(stamped, tmp_path / "new")
    assert list(tmp_path.iterdir()) == []
    assert snapshot(stamped) == before


def test_a_disk_that_fills_half_way_gives_one_message(tmp_path, stamped):
    def small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    command = [sys.executable, "-B", "-m", "demosmith", "export", stamped, "--out", tmp_path / "new"]
    ended = subprocess.run(command, capture_output=True, text=True, preexec_fn=small_files)
    assert (ended.returncode, ended.stderr.count("error: cannot write"), "Traceback" in ended.stderr) == (2, 1, False)
    assert list(tmp_path.iterdir()) == []


def test_a_kill_leaves_no_dataset_and_the_next_run_cleans_up(tmp_path, stamped):
    program = (
        "import demosmith, os, sys\n"
        "def dying(items, label, total):\n"
        "    yield next(iter(items))\n"
        "    label == 'Writing' and os.kill(os.getpid(), 9)\n"
        "demosmith.export(sys.argv[1], sys.argv[2], progress=dying)"
    )
    assert subprocess.run([sys.executable, "-c", program, stamped, tmp_path / "new"]).returncode == -9
    assert list(tmp_path.rglob("*.parquet"))
    assert not (tmp_path / "new").exists()
    assert not list(tmp_path.rglob("info.json"))
    demosmith.export(stamped, tmp_path / "new")
    assert [path.name for path in tmp_path.iterdir()] == ["new"]


def test_a_dataset_without_its_videos_is_not_silently_stripped(run, tmp_path, stamped):
    source = shutil.copytree(stamped, tmp_path / "d", ignore=shutil.ignore_patterns("videos"))
    assert "--cameras none" in run("export", source, "--out", tmp_path / "out")[2]
    assert (
        json.loads(run("export", source, "--out", tmp_path / "out", "--cameras", "none", "--json")[1])["cameras"] == []
    )


def test_real_annotations_survive(tmp_path, demos):
    out = demosmith.export(demos / "gr1_sim_v20", tmp_path / "gr1", episodes=[2, 4], format="v2.1").out
    corpus, source = open_corpus(out), open_corpus(demos / "gr1_sim_v20")
    assert corpus.episode(1).task == source.episode(4).task
    assert corpus.meta.tasks[corpus.rows(1, ["annotation.human.validity"])[0][0].as_py()] == "valid"
    assert json.loads((out / "meta/modality.json").read_text()) == json.loads(
        (source.root / "meta/modality.json").read_text()
    )
    gong = demos / "agibot_gong_v30_novideo"
    out = demosmith.export(
        gong, tmp_path / "gong", plan=demosmith.debias(gong, tmp_path / "plan", episodes=range(5, 10)).plan
    ).out
    before, after = info_of(gong)["instruction_segments"]["7"][1], info_of(out)["instruction_segments"]["2"][1]
    start = "start_frame_index"
    assert before[start] != after[start]
    hands = [
        open_corpus(root).episode(e).actions[segment[start], 2:8]
        for root, e, segment in ((gong, 7, before), (out, 2, after))
    ]
    np.testing.assert_allclose(*hands, atol=0.01)


@pytest.mark.parametrize("lag", [4, 6])
def test_a_robot_that_trails_its_commands_trails_the_retimed_ones_alike(tmp_path, lag):
    actions = [take.actions for take in operators(count=6, idle=True, closes_at=0.5, pauses=[(0.3, 8)])]
    states = [np.column_stack([following(own, lag)[:, :4], own[:, 4]]) for own in actions]
    source = write_dataset(tmp_path / "d", actions, states, names=NAMES)
    errors = {}
    for name, stated in (("measured", None), ("ignored", 0)):
        result = demosmith.debias(source, tmp_path / name, lag=stated)
        assert result.lag == pytest.approx(lag if stated is None else 0, abs=0.1)
        corpus = open_corpus(demosmith.export(source, tmp_path / f"{name} export", plan=result.plan).out)
        episodes = list(map(corpus.episode, corpus.lengths))
        errors[name] = np.mean([np.abs(e.states - following(e.actions, lag))[:, :4].mean() for e in episodes])
        for episode, recorded in zip(episodes, states, strict=True):
            np.testing.assert_array_equal(episode.states[:, 4], episode.actions[:, 4])
            np.testing.assert_allclose(episode.states[[0, -1]], recorded[[0, -1]], atol=1e-4)
    assert errors["measured"] < errors["ignored"] / 10
