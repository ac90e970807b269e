"""Files of each format are written here from its description, and real ones are held against their own libraries."""

import io
import json

import h5py
import numpy as np
import pytest
from PIL import Image

import demosmith
from demosmith.corpus import open_corpus
from demosmith.errors import DemosmithError
from tests.builders import number_in, numbered_picture, write_video
from tests.planted import following, operators

TAKES = [take.actions.astype(np.float32) for take in operators(count=5, frames=30, closes_at=0.5)]
ARMS = [np.hstack([take[:, [0, 1, 2, 3, 0, 1]] / 50, take[:, 4:] / 100] * 2) for take in TAKES]


def pictures(episode):
    return np.array([numbered_picture(1000 * episode + frame) for frame in range(len(TAKES[episode]))])


def robomimic(root):
    root.mkdir()
    options = {"control_freq": 20, "robots": ["Panda"], "controller_configs": {"type": "OSC_POSE"}}
    actions = [np.hstack([np.diff(take[:, :6], axis=0, append=take[-1:, :6]), take[:, 6:7] * 2 - 1]) for take in ARMS]
    with h5py.File(root / "demo.hdf5", "w") as file:
        file.create_group("data").attrs["env_args"] = json.dumps({"env_name": "Lift", "env_kwargs": options})
        for index, take in enumerate(actions):
            file[f"data/demo_{index}/actions"] = take
            file[f"data/demo_{index}/obs/robot0_eef_pos"] = ARMS[index][:, :3]
            file[f"data/demo_{index}/obs/agentview_image"] = pictures(index)
        for name, members in {"better_operator_1": [0, 2], "worse_operator_1": [1], "train": [0, 1]}.items():
            file[f"mask/{name}"] = np.array([f"demo_{index}" for index in members], "S")
    return actions


def aloha(root):
    root.mkdir()
    for index, take in enumerate(ARMS):
        with h5py.File(root / f"episode_{index}.hdf5", "w") as file:
            file["action"], file["observations/qpos"] = take, following(take)
            jpegs = [io.BytesIO() for _ in take]
            for picture, stored in zip(pictures(index), jpegs, strict=True):
                Image.fromarray(picture).save(stored, "jpeg")
            padded = [list(stored.getvalue().ljust(4000, b"\0")) for stored in jpegs]
            file["observations/images/cam_high"] = np.array(padded, np.uint8)
    return ARMS


def agibot(root):
    actions, entries = [], []
    for index, take in enumerate(ARMS):
        (root / f"proprio_stats/327/{index}").mkdir(parents=True)
        with h5py.File(root / f"proprio_stats/327/{index}/proprio_stats.h5", "w") as file:
            joints, grippers = take[:, [0, 1, 2, 3, 4, 5, 0] * 2], take[:, [6, 13]]
            file["action/joint/position"], file["state/joint/position"] = joints, following(joints)
            file["action/effector/position"], file["state/effector/position"] = grippers, 35 + 85 * following(grippers)
        write_video(root / f"observations/327/{index}/videos/head_color.mp4", pictures(index), 30)
        steps = [
            {"start_frame": 0, "end_frame": 12, "skill": "Pick"},
            {"start_frame": 12, "end_frame": 20, "skill": "Place"},
        ]
        entries.append(
            {
                "episode_id": index,
                "task_name": "Shop",
                "init_scene_text": f"aisle {index % 2}",
                "label_info": {"action_config": steps},
            }
        )
        actions.append(np.hstack([joints, grippers]))
    (root / "task_info").mkdir()
    (root / "task_info/task_327.json").write_text(json.dumps(entries))
    return actions


def replay_buffer(root):
    store = pytest.importorskip("zarr").open_group(root, mode="w")
    store["data/action"], store["data/state"] = np.vstack(TAKES), np.vstack(list(map(following, TAKES)))
    store["data/img"] = np.vstack([pictures(index) for index in range(len(TAKES))])
    store["meta/episode_ends"] = np.cumsum(list(map(len, TAKES)))
    return TAKES


@pytest.mark.parametrize(("write", "fps"), [(robomimic, None), (aloha, 20), (agibot, None), (replay_buffer, 20)])
def test_every_job_works_on_every_format(tmp_path, write, fps):
    root, actions = tmp_path / "d", write(tmp_path / "d")
    assert [f.message for f in demosmith.audit(root, fps=fps).findings if f.severity != "note"] == []
    subset = demosmith.sample(root, tmp_path / "s.json", count=2, fps=fps, files=tmp_path / "files")
    assert subset.bytes > 0
    copy = open_corpus(demosmith.export(root, tmp_path / "copy", fps=fps, subset=tmp_path / "s.json").out)
    np.testing.assert_array_equal(copy.episode(1).actions, actions[subset.episodes[1]])
    shown = map(number_in, copy.pictures(1, copy.cameras[0].name, np.array([0, 7])))
    assert list(shown) == [1000 * subset.episodes[1], 1000 * subset.episodes[1] + 7]
    plan = demosmith.debias(root, tmp_path / "plan", fps=fps, encoder="none").plan
    retimed = open_corpus(demosmith.export(root, tmp_path / "retimed", plan=plan).out)
    assert np.std(list(retimed.lengths.values())) < 0.6 * np.std(list(map(len, actions)))


def test_labels_of_robomimic_and_agibot(tmp_path):
    robomimic(tmp_path / "r")
    operators = demosmith.audit(tmp_path / "r", meta_only=True).composition.operators.largest
    assert [(group.name, group.episodes) for group in operators] == [("better_operator_1", 2), ("worse_operator_1", 1)]
    agibot(tmp_path / "a")
    held = demosmith.audit(tmp_path / "a", meta_only=True).composition
    assert (held.tasks.largest[0].name, held.scenes.count, [s.name for s in held.skills]) == (
        "Shop",
        2,
        ["pick", "place"],
    )


def test_a_damaged_file_is_a_finding_and_a_missing_rate_is_asked_for(tmp_path):
    aloha(tmp_path / "d")
    path = tmp_path / "d/episode_0.hdf5"
    path.write_bytes(path.read_bytes()[:900])
    findings = demosmith.audit(tmp_path / "d", fps=20).findings
    assert [(f.id, f.episodes) for f in findings if f.severity != "note"] == [("unreadable", [0])]
    with pytest.raises(DemosmithError, match="with --fps"):
        demosmith.audit(tmp_path / "d")


def test_an_absurd_array_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "d.hdf5", "w") as file:
        file.create_dataset("data/demo_0/actions", (10**6, 10**6), "f4", chunks=(1, 8))
    with pytest.raises(DemosmithError, match="the limit is 1024"):
        open_corpus(tmp_path / "d.hdf5", fps=20)


def test_real_files_read_as_their_libraries_read_them(demos):
    with h5py.File(next((demos / "indy7_reach_hdf5").glob("*.hdf5"))) as file:
        np.testing.assert_array_equal(
            open_corpus(demos / "indy7_reach_hdf5", fps=30).episode(17).actions, file["data/demo_17/actions"]
        )
    pytest.importorskip("zarr")
    stored, converted = open_corpus(demos / "pusht_zarr", fps=10), open_corpus(demos / "pusht_v30")
    assert stored.lengths == converted.lengths
    np.testing.assert_array_equal(stored.episode(205).states, converted.episode(205).states)
    assert sum(open_corpus(demos / "robosuite_handover_hdf5").lengths.values()) == 2775


def test_real_rlds_through_every_job(demos, tmp_path):
    root = demos / "bridge_rlds"
    assert demosmith.sample(root, count=4, fps=5).subset.tasks == 4
    plan = demosmith.debias(root, tmp_path / "plan", fps=5, encoder="none", episodes=range(25)).plan
    result = demosmith.export(root, tmp_path / "new", plan=plan, cameras=["image_0"])
    assert (result.episodes, open_corpus(result.out).episode(0).actions.shape[1]) == (25, 7)
