"""RLDS datasets with the schemas of Open X-Embodiment."""

import io
import json
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from demosmith.corpus import Columns, open_corpus
from demosmith.corpus.columns import column_values
from demosmith.corpus.formats.tfrecord import _Example, _masked_checksum
from demosmith.errors import DatasetError

STEPS = 6
RAMP = np.arange(STEPS, dtype="f4")[:, None]
FLAGS = {"steps/is_first": np.arange(STEPS) == 0, "steps/is_last": np.arange(STEPS) == STEPS - 1}


def png(picture):
    stored = io.BytesIO()
    Image.fromarray(picture.view("u1") if picture.dtype == "f4" else picture[..., 0]).save(stored, "png")
    return stored.getvalue()


def declared(name, values):
    if values.dtype.kind == "S":
        return {"text": {}}
    shape = values.shape[name.startswith("steps/") :]
    kind = "image" if "image" in name else "tensor"
    return {kind: {"dtype": values.dtype.name, "shape": {"dimensions": list(map(str, shape))}}}


def record(arrays):
    example = _Example()
    for name, values in arrays.items():
        feature = example.features.entries.add(key=name).feature
        if "image" in name or values.dtype.kind == "S":
            feature.bytes.value.extend(map(png, values) if "image" in name else values.ravel().tolist())
        elif values.dtype.kind == "f":
            feature.floats.value.extend(values.ravel().tolist())
        else:
            feature.integers.value.extend(values.astype(int).ravel().tolist())
    payload = example.SerializeToString()
    parts = (struct.pack("<Q", len(payload)), payload)
    return b"".join(part + struct.pack("<I", _masked_checksum(part)) for part in parts)


def rlds(root, arrays, columns=None):
    """The same episode in the splits train and val."""
    arrays = FLAGS | {name: np.asarray(values) for name, values in arrays.items()}
    features = {}
    for name, values in arrays.items():
        node = features
        for part in name.split("/"):
            node = node.setdefault("featuresDict", {"features": {}})["features"].setdefault(part, {})
        node.update(declared(name, values))
    top = features["featuresDict"]["features"]
    top["steps"] = {"sequence": {"feature": top["steps"]}}
    (root / "features.json").write_text(json.dumps(features))
    splits = [{"name": split, "shardLengths": ["1"]} for split in ("train", "val")]
    (root / "dataset_info.json").write_text(json.dumps({"name": "d", "splits": splits}))
    for split in splits:
        (root / f"d-{split['name']}.tfrecord-00000-of-00001").write_bytes(record(arrays))
    return open_corpus(root, columns, fps=5)


@pytest.mark.parametrize("name", ["robot_obs", "ee_position", "tcp_pose", "pose"])
def test_a_pose_is_the_state(tmp_path, name):
    corpus = rlds(tmp_path, {"steps/action": RAMP, f"steps/observation/{name}": RAMP * [2, 3]})
    assert corpus.state.columns == ("observation.state",)
    assert corpus.episode(0).states[-1].tolist() == [10, 15]


def test_threads_share_the_cached_record(tmp_path):
    rlds(tmp_path, {"steps/action": RAMP})
    (tmp_path / "d-val.tfrecord-00000-of-00001").write_bytes(record(FLAGS | {"steps/action": -RAMP}))
    with ThreadPoolExecutor(6) as threads:
        episodes = threads.map(open_corpus(tmp_path, fps=5).episode, [0, 1] * 50)
    assert [episode.actions[-1, 0] for episode in episodes] == [5, -5] * 50


def test_a_pose_beside_a_gripper_joins_the_state_as_a_column_of_its_own(tmp_path):
    arrays = {"steps/action": RAMP, "steps/observation/gripper": RAMP, "steps/observation/tcp_pose": RAMP * [2, 3]}
    assert rlds(tmp_path, arrays).episode(0).states[-1].tolist() == [5, 10, 15]
    assert rlds(tmp_path, arrays, Columns(state=("observation.state",))).state.names == ("gripper_0",)


def test_one_of_several_whole_actions_is_chosen_but_two_arms_are_joined(tmp_path):
    forms = ("actions", "rel_actions_gripper", "rel_actions_world")
    corpus = rlds(tmp_path, {f"steps/action/{name}": np.full((STEPS, 7), at, "f4") for at, name in enumerate(forms)})
    assert corpus.episode(0).actions[0].tolist() == [2] * 7
    assert column_values(corpus.table(0)["action.rel_actions_gripper"])[0].tolist() == [1] * 7
    assert any("action/rel_actions_world is used" in note for note in corpus.notes)
    arms = {f"steps/action/{side}_action": np.ones((STEPS, 7), "f4") for side in ("left", "right")}
    assert len(rlds(tmp_path, arms).action.names) == 14


def test_an_instruction_stored_as_integers_is_text(tmp_path):
    codes = np.tile(np.frombuffer("push the café's cube".encode().ljust(512, b"\0"), "u1").astype("i4"), (STEPS, 1))
    corpus = rlds(tmp_path, {"steps/action": RAMP, "steps/observation/instruction": codes})
    assert corpus.episode(1).task == "push the café's cube"
    assert "observation.instruction" not in corpus.meta.features


def test_droids_commands_flags_and_verdict_are_carried_without_its_paths(tmp_path):
    arrays = {
        "steps/action": RAMP,
        "steps/action_dict/joint_velocity": RAMP * [1, -1],
        "steps/discount": np.ones(STEPS, "f4"),
        "steps/language_instruction": [b"wipe"] * STEPS,
        "steps/language_instruction_2": [b"clean it"] * STEPS,
        "episode_metadata/file_path": b"/nfs/lab/failure/2023/trajectory.h5",
        "episode_metadata/episode_id": np.int32(41),
    }
    corpus = rlds(tmp_path, arrays)
    row = corpus.table(1).to_pylist()[-1]
    assert (row["action_dict.joint_velocity"], row["language_instruction_2"]) == ([5, -5], "clean it")
    assert (row["is_first"], row["is_last"], row["discount"]) == (False, True, 1)
    line = {"episode_index": 1, "length": STEPS, "tasks": ["wipe"], "split": "val"}
    assert corpus.meta.episodes[1].fields == line | {"success": False, "episode_id": 41}


@pytest.mark.parametrize(("name", "dtype"), [("depth_image", "u2"), ("depth_image", "f4"), ("depth", "f4")])
def test_depth_comes_as_it_was_stored(tmp_path, name, dtype):
    depth = (np.arange(STEPS * 10 * 12) * 1.25).astype(dtype).reshape(STEPS, 10, 12, 1)
    corpus = rlds(tmp_path, {"steps/action": RAMP, f"steps/observation/{name}": depth})
    maps = corpus.depth_maps(1, f"observation.images.{name}", np.array([1, 4]))
    np.testing.assert_array_equal(np.array(list(maps)), depth[[1, 4], ..., 0], strict=True)


def test_a_dataset_without_actions_is_refused_with_its_features(tmp_path):
    with pytest.raises(DatasetError, match=r"steps/command \(1\)"):
        rlds(tmp_path, {"steps/command": RAMP})
