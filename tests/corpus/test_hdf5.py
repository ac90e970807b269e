"""An HDF5 reader presents all that the files hold, and names what it leaves out."""

import json

import h5py
import numpy as np
import pytest
from PIL import Image

import demosmith
from demosmith.corpus import open_corpus
from demosmith.corpus.columns import column_values
from demosmith.errors import DamagedFileError, DatasetError
from tests.corpus.test_formats import agibot

FRAMES = 12
RAMP = np.linspace(0, 1, FRAMES)[:, None]
CLOCK = 1.7e9 + np.arange(FRAMES) / 30
CORNER = np.zeros((FRAMES, 16, 16, 3), np.uint8)
CORNER[:, :4, :4] = 255  # the first rows and columns


def write(path, arrays, attributes=None):
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "a") as file:
        for name, values in arrays.items():
            file[name] = values
        for group, values in (attributes or {}).items():
            file.require_group(group).attrs.update(values)
    return path


def demos(path, *episodes, **attributes):
    arrays = {
        f"data/demo_{index}/{name}": values
        for index, arrays in enumerate(episodes)
        for name, values in ({"actions": RAMP * np.arange(7) + index} | arrays).items()
    }
    return write(path, arrays, {"data": attributes})


def column(corpus, index, key):
    return column_values(corpus.table(index)[key])


def test_robomimic_arrays_keep_their_type_and_the_rest_is_named(tmp_path):
    arrays = {
        "actions_abs": RAMP * np.ones(7),
        "obs/joint_pos": RAMP.astype("f4"),
        "obs/clock": CLOCK,
        "obs/signals/grasp": RAMP[:, 0] > 0.5,
        "obs/front_depth": np.full((FRAMES, 16, 20, 1), 0.75, "f4"),
        "obs/cloud": np.zeros((FRAMES, 2000, 3)),
        "next_obs/joint_pos": RAMP,
        "phase": np.array([b"reach"] * FRAMES),
        "timestamp": CLOCK,
        "phone": np.zeros(5 * FRAMES),
    }
    corpus = open_corpus(demos(tmp_path / "d.hdf5", arrays, arrays), fps=30)
    assert corpus.state.names == ("joint_pos_0", "clock_0")
    assert corpus.episode(1).states[:, 1].tolist() == CLOCK.tolist()
    assert column(corpus, 1, "timestamp_recorded")[:, 0].tolist() == CLOCK.tolist()
    assert corpus.table(1)["observation.signals.grasp"].to_pylist() == [False] * 6 + [True] * 6
    assert column(corpus, 1, "observation.signals.grasp").dtype == bool
    assert column(corpus, 1, "actions_abs")[-1].tolist() == [1] * 7
    assert set(corpus.table(1)["phase"].to_pylist()) == {"reach"}
    camera = "observation.images.front_depth"
    assert corpus.meta.features[camera]["info"] == {"is_depth_map": True, "depth_unit": "m"}
    np.testing.assert_array_equal(next(corpus.depth_maps(1, camera, np.array([3]))), np.full((16, 20), 0.75))
    assert all(name in " ".join(corpus.notes) for name in ("obs/cloud", "next_obs", "phone"))


def test_masks_and_attributes_become_fields_but_no_path_does(tmp_path):
    path = demos(tmp_path / "d.hdf5", {}, {}, {})
    masks = {"mask/train": [b"demo_0", b"demo_1"], "mask/valid": [b"demo_2"], "mask/20_percent": [b"demo_1"]}
    details = {"source": "from /home/ada/takes", "rig": r"C:\Users\ada", "hint": "left/right", "num_samples": FRAMES}
    write(path, masks, {f"data/demo_{index}": details | {"success": int(index != 1)} for index in range(3)})
    corpus = open_corpus(path, fps=30)
    fields = [record.fields for record in corpus.meta.episodes.values()]
    assert [(line["split"], line.get("masks")) for line in fields] == [
        ("train", None),
        ("train", ["20_percent"]),
        ("valid", None),
    ]
    assert json.dumps([line["success"] for line in fields]) == "[true, false, true]"
    assert fields[0]["hint"] == "left/right"
    assert "ada" not in str(fields)
    assert any("rig, source" in note for note in corpus.notes)


def test_an_array_that_some_episodes_lack_is_kept_and_marked(tmp_path):
    state = {"obs/joint_pos": RAMP}
    episodes = [state, *[state | {"force": RAMP + 1}] * 2, state | {"force": RAMP[:9]}]
    corpus = open_corpus(demos(tmp_path / "d.hdf5", *episodes), fps=30)
    assert [column(corpus, index, "force").max() for index in range(4)] == [0, 2, 2, 0]
    assert [record.fields["stored_width.force"] for record in corpus.meta.episodes.values()] == [0, 1, 1, 0]


def test_a_merge_names_the_arrays_in_which_its_sources_differ(tmp_path):
    first = demos(tmp_path / "a.hdf5", {"forces": RAMP * np.ones(3), "rewards": RAMP[:, 0]})
    second = demos(tmp_path / "b.hdf5", {"forces": RAMP * np.ones(6), "rewards": RAMP[:, 0]})
    result = demosmith.export([first, second], tmp_path / "out", fps=20)
    merged = open_corpus(tmp_path / "out")
    assert "forces" not in merged.meta.features
    assert any("differ in them: forces" in note for note in result.notes)
    np.testing.assert_allclose(column(merged, 1, "next.reward"), RAMP)


def test_a_short_state_is_its_episodes_fault_and_a_final_observation_is_none(tmp_path):
    episodes = [{"obs/joint_pos": np.arange(rows)} for rows in (FRAMES + 1, FRAMES + 1, 7)]
    corpus = open_corpus(demos(tmp_path / "d.hdf5", *episodes), fps=30)
    assert corpus.episode(0).states[:, 0].tolist() == list(range(FRAMES))
    with pytest.raises(DatasetError, match="7 rows of obs/joint_pos"):
        corpus.episode(2)


def test_a_link_out_of_the_folder_is_not_followed(tmp_path):
    other = write(tmp_path / "other.hdf5", {"values": RAMP})
    links = {"private": h5py.ExternalLink(str(other), "values"), "loop": h5py.SoftLink("/data/demo_0")}
    corpus = open_corpus(demos(tmp_path / "d/d.hdf5", links), fps=30)
    assert list(corpus.meta.features) == ["action"]
    assert any("private" in note for note in corpus.notes)


def libero(path, task, width, convention="opengl", rate=20):
    arrays = {"states": RAMP + np.arange(width), "obs/ee_pos": RAMP * [1, 2, 3], "obs/agentview_rgb": CORNER}
    problem = {"problem_info": json.dumps({"language_instruction": task})} if task else {}
    arguments = json.dumps({"env_kwargs": {"control_freq": rate}})
    return demos(path, arrays, arrays, env_args=arguments, macros_image_convention=convention, **problem)


def test_a_folder_of_a_file_a_task_exports_as_one(tmp_path):
    libero(tmp_path / "d/a.hdf5", "open it", 4)
    libero(tmp_path / "d/b.hdf5", "shut it", 6)
    (tmp_path / "d/._a.hdf5").write_bytes(b"\0\5")
    result = demosmith.export(tmp_path / "d", tmp_path / "new")
    copy = open_corpus(result.out)
    assert [copy.episode(index).task for index in range(4)] == ["open it", "open it", "shut it", "shut it"]
    assert column(copy, 0, "simulator_state")[0].tolist() == [0, 1, 2, 3, 0, 0]
    assert column(copy, 3, "simulator_state")[0].tolist() == [0, 1, 2, 3, 4, 5]
    assert next(copy.pictures(3, copy.cameras[0].name, np.array([0])))[-2, -2].min() > 200
    assert any("180°" in note for note in result.notes)


@pytest.mark.parametrize(
    ("task", "convention", "corner"),
    [("lift", "opengl", (-1, -1)), ("lift", "opencv", (0, -1)), ("", "opengl", (-1, 0)), ("", "", (0, 0))],
)
def test_pictures_are_turned_as_their_convention_demands(tmp_path, task, convention, corner):
    corpus = open_corpus(libero(tmp_path / "d.hdf5", task, 4, convention))
    assert next(corpus.pictures(0, corpus.cameras[0].name, np.array([0])))[corner].tolist() == [255] * 3


@pytest.mark.parametrize(("task", "rate", "cause"), [("a", 20, "the same demonstrations"), ("b", 10, "frame rate 20")])
def test_files_that_repeat_or_contradict_each_other_are_refused(tmp_path, task, rate, cause):
    libero(tmp_path / "d/image.hdf5", "a", 4)
    libero(tmp_path / "d/low_dim.hdf5", task, 4, rate=rate)
    with pytest.raises(DatasetError, match=cause):
        open_corpus(tmp_path / "d")


def test_the_parts_of_a_roboturk_command_are_joined(tmp_path):
    parts = {"right_dpos": RAMP * [1, 2, 3], "right_dquat": np.tile([0, 0, 0, 1.0], (FRAMES, 1))}
    parts |= {"left_dpos": np.zeros((FRAMES, 0)), "gripper_actuations": -RAMP, "joint_velocities": RAMP}
    corpus = open_corpus(write(tmp_path / "d.hdf5", {f"data/demo_1/{n}": v for n, v in parts.items()}), fps=10)
    assert corpus.episode(1).actions[-1].tolist() == [1, 2, 3, 0, 0, 0, 1, -1]
    assert corpus.action.names[-2:] == ("right_eef_delta_qw", "gripper_0")
    assert "joint_velocities" in corpus.meta.features


@pytest.mark.parametrize("name", ["tool/pose", "data/demo_0/tool/pose", "data/tool/pose"])
def test_an_unknown_layout_is_refused_with_its_arrays(tmp_path, name):
    write(tmp_path / "d/episode_0.hdf5", {name: RAMP})
    with pytest.raises(DatasetError, match=r"tool/pose \(12 × 1\)") as refusal:
        open_corpus(tmp_path / "d", fps=30)
    assert not isinstance(refusal.value, DamagedFileError)


@pytest.mark.parametrize("name", ["episode_{}.hdf5", "take{}.h5"])
def test_agilex_depth_and_a_base_that_the_first_episode_lacks(tmp_path, name):
    depth = np.arange(FRAMES * 10 * 12, dtype="u2").reshape(FRAMES, 10, 12)
    arrays = {
        "action": RAMP,
        "observations/images_depth/high": depth,
        "observations/force": RAMP,
        "instruction": "wipe",
    }
    write(tmp_path / "d" / name.format(9), arrays)
    write(tmp_path / "d" / name.format(10), arrays | {"base_action": RAMP * [2, 3]})
    corpus = open_corpus(tmp_path / "d", fps=30)
    assert [corpus.episode(index).actions[-1].tolist() for index in corpus.lengths] == [[1, 0, 0], [1, 2, 3]]
    last, camera = max(corpus.lengths), "observation.images.high_depth"
    assert corpus.episode(last).task == "wipe"
    assert column(corpus, last, "observation.force").tolist() == RAMP.tolist()
    assert corpus.meta.features[camera]["info"]["depth_unit"] == "mm"
    np.testing.assert_array_equal(list(corpus.depth_maps(last, camera, np.array([2, 2, 5]))), depth[[2, 2, 5]])
    assert next(corpus.pictures(last, camera, np.array([0]), 8)).shape == (8, 8, 3)


def test_agibot_is_laid_out_by_all_its_episodes(tmp_path):
    actions = agibot(tmp_path)
    for index, take in enumerate(actions):
        path = tmp_path / f"proprio_stats/327/{index}/proprio_stats.h5"
        base = {"action/robot/velocity": [[0.5, 0.25]], "action/robot/index": [3]}
        empty = {name: np.zeros(0) for name in base}
        write(path, (base if index else empty) | {"timestamp": 17 * 10**17 + np.arange(len(take))})
    with h5py.File(tmp_path / "proprio_stats/327/0/proprio_stats.h5", "a") as file:
        del file["action/effector/position"]
        file["state/effector/position"][:] = [35, 120]
    (folder := tmp_path / "observations/327/1/depth").mkdir()
    for frame in range(len(actions[1])):
        Image.fromarray(np.full((10, 12), 900 + frame, "u2")).save(folder / f"head_depth_{frame:06d}.png")
    corpus = open_corpus(tmp_path)
    assert corpus.episode(0).actions[3, -4:].tolist() == [0, 1, 0, 0]
    assert corpus.episode(1).actions[2:5, -2:].tolist() == [[0, 0], [0.5, 0.25], [0, 0]]
    assert column(corpus, 1, "timestamp_recorded")[1, 0] == 17 * 10**17 + 1
    assert next(corpus.depth_maps(1, "observation.images.head_depth", np.array([11]))).max() == 911


def test_the_sound_episodes_of_a_crashed_recorder_export(tmp_path):
    paths = [write(tmp_path / f"d/episode_{index}.hdf5", {"action": RAMP + index}) for index in range(3)]
    paths[1].write_bytes(paths[1].read_bytes()[:900])
    result = demosmith.export(tmp_path / "d", tmp_path / "new", fps=30)
    assert (result.episodes, result.lost_episodes) == (2, [[1]])
    assert open_corpus(result.out).episode(1).actions[0, 0] == 2
