import json

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from demosmith.corpus import open_corpus
from demosmith.corpus.survey import survey
from demosmith.errors import ChannelError
from demosmith.motion.channels import Kind, Part
from demosmith.motion.channels.file import channels_yaml, read_channels_file
from demosmith.motion.channels.infer import infer_channels
from demosmith.motion.channels.names import read_name
from demosmith.running.job import Job
from tests.builders import write_dataset
from tests.planted import following

POSE = ["x", "y", "z", "rx", "ry", "rz"]


def wander(width, seed=0, count=6, frames=150):
    rng = np.random.default_rng(seed)
    return [np.cumsum(gaussian_filter1d(rng.normal(0, 0.03, (frames, width)), 5, axis=0), axis=0) for _ in range(count)]


def switch(frames=150):
    return np.where((np.arange(frames) > 40) & (np.arange(frames) < 100), 1.0, -1.0)[:, None]


def steps(path):
    return np.diff(path, axis=0, append=path[-1:])


def inferred(root, stated=None):
    stated = stated and read_channels_file(stated)
    corpus = open_corpus(root, stated and stated.columns)
    return infer_channels(corpus, survey(corpus, list(corpus.lengths), Job(tuple)).sample, stated)


def kinds(channels):
    return [channel.kind.value for channel in channels]


@pytest.mark.parametrize(
    ("name", "kind", "part"),
    [
        ("shoulder_pan.pos", Kind.POSITION, Part.ARM),
        ("left_gripper", Kind.GRIPPER, Part.HAND),
        ("kRightHandThumbRotation", Kind.GRIPPER, Part.HAND),
        ("kLeftWristYaw", None, Part.ARM),
        ("hand_x", None, Part.END_EFFECTOR),
        ("ee.gripper_pos", Kind.GRIPPER, Part.HAND),
        ("eef_pos_x", None, Part.END_EFFECTOR),
        ("delta_x", Kind.DELTA, Part.END_EFFECTOR),
        ("x.vel", Kind.VELOCITY, Part.BASE),
        ("base_vx", Kind.VELOCITY, Part.BASE),
        ("vx", Kind.VELOCITY, Part.END_EFFECTOR),
        ("joint3_effort", Kind.UNKNOWN, Part.ARM),
        ("waist_yaw", None, Part.BODY),
        ("cube_pos_x", None, Part.SCENE),
        ("gripper_velocity", Kind.VELOCITY, Part.HAND),
        ("motor_3", None, Part.ARM),
    ],
)
def test_names(name, kind, part):
    assert (read_name(name).kind, read_name(name).part) == (kind, part)


def test_unnamed_positions_are_paired_by_behaviour_despite_an_extra_state_value(tmp_path):
    paths = wander(4)
    states = [np.column_stack([p[:, 3], following(p)[:, :3] * 57 + 9]) for p in paths]
    action = inferred(write_dataset(tmp_path / "d", [p[:, :3] for p in paths], states)).action
    assert [(c.kind, c.follows) for c in action] == [("position", f"state_{at}") for at in (1, 2, 3)]


def test_unnamed_deltas_and_their_gripper(tmp_path):
    paths = wander(6)
    actions = [np.hstack([steps(p) * 4, switch()]) for p in paths]
    action = inferred(write_dataset(tmp_path / "d", actions, [p[:, :3] for p in paths])).action
    assert kinds(action) == ["delta"] * 6 + ["gripper"]
    assert [c.angular for c in action] == [False] * 3 + [True] * 3 + [False]
    assert action[6].on_off


def test_velocities_are_told_from_deltas_and_found_in_the_state(tmp_path):
    paths = wander(3)
    states = [np.hstack([p, 20 * steps(following(p, 1))]) for p in paths]
    channels = inferred(write_dataset(tmp_path / "d", [20 * steps(p) for p in paths], states))
    assert kinds(channels.action) == ["velocity"] * 3
    assert kinds(channels.state) == ["position"] * 3 + ["velocity"] * 3


def test_a_base_velocity_beside_joint_positions(tmp_path):
    paths = wander(5)
    actions = [np.column_stack([p[:, :4], 20 * steps(p)[:, 4]]) for p in paths]
    assert kinds(inferred(write_dataset(tmp_path / "d", actions, paths)).action) == ["position"] * 4 + ["velocity"]


def test_clear_evidence_overrules_a_misleading_name(tmp_path):
    paths, names = wander(3), ["a.pos", "b.pos", "c.pos"]
    assert (
        kinds(inferred(write_dataset(tmp_path / "d", [steps(p) for p in paths], paths, names=names)).action)
        == ["delta"] * 3
    )


def test_an_unnamed_quaternion_is_found_despite_sign_flips(tmp_path):
    flips = np.random.default_rng(0).choice([-1, 1], (150, 1))
    actions = [np.hstack([p[:, :3], Rotation.from_rotvec(p[:, 3:] + 1).as_quat() * flips, switch()]) for p in wander(6)]
    action = inferred(write_dataset(tmp_path / "d", actions, [following(a) for a in actions])).action
    assert kinds(action) == ["position"] * 3 + ["rotation"] * 4 + ["gripper"]
    assert (action[0].part, action[3].form, action[3].follows) == ("end_effector", "quaternion", "state_3")


@pytest.mark.parametrize("form", ["euler", "axis_angle"])
def test_three_angles_get_the_form_in_which_they_are_smooth(tmp_path, form):
    def spelled(path):
        turned = Rotation.from_rotvec(path[:, 3:] * 2) * Rotation.from_rotvec([2.2, 2.2, 0.3])
        return np.hstack([path[:, :3], turned.as_euler("xyz") if form == "euler" else turned.as_rotvec()])

    actions = [spelled(path) for path in wander(6)]
    assert inferred(write_dataset(tmp_path / "d", actions, actions, names=POSE)).action[3].form == form


def test_an_angle_that_wraps(tmp_path):
    actions = [np.column_stack([p[:, :2], (p[:, 2] - p[70, 2] + 1e-4) % (2 * np.pi)]) for p in wander(3)]
    action = inferred(write_dataset(tmp_path / "d", actions, actions)).action
    assert [c.wraps for c in action] == [None, None, pytest.approx(2 * np.pi)]


def test_channels_that_only_jitter_or_barely_move_take_no_part(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.02, (150, 1))
    actions = [np.hstack([p * [1, 1, 0.01], noise]) for p in wander(3)]
    action = inferred(write_dataset(tmp_path / "d", actions, names=[f"joint_{at}.pos" for at in range(4)])).action
    assert [c.active for c in action] == [True, True, False, False]


def test_the_previous_frame_and_a_clock_in_the_state_are_not_pose(tmp_path):
    paths = wander(2)
    states = [np.column_stack([p, following(p, 1), np.arange(150) / 20]) for p in paths]
    state = inferred(write_dataset(tmp_path / "d", paths, states)).state
    assert [c.active and c.kind is Kind.POSITION for c in state] == [True, True, False, False, False]


def test_one_unclear_channel_does_not_stop_the_run(tmp_path):
    paths = wander(4)
    action = inferred(
        write_dataset(tmp_path / "d", [p[:, [3, 0, 1, 2]] for p in paths], [p[:, :3] for p in paths])
    ).action
    assert kinds(action) == ["unknown"] + ["position"] * 3


@pytest.mark.parametrize(("word", "kind"), [("absolute", "position"), ("Relative", "delta")])
def test_with_no_evidence_the_user_is_told_which_line_to_write(tmp_path, word, kind):
    root = write_dataset(tmp_path / "d", [np.hstack([p, switch()]) for p in wander(3)])
    with pytest.raises(ChannelError, match=r"`actions: absolute`.*`actions: relative`"):
        inferred(root)
    (tmp_path / "c.yaml").write_text(f"actions: {word}")
    assert kinds(inferred(root, tmp_path / "c.yaml").action) == [kind] * 3 + ["gripper"]


@pytest.mark.parametrize(
    ("robot", "width", "grippers", "velocities"),
    [
        ("so100", 6, [5], []),
        ("aloha", 14, [6, 13], []),
        ("A2D", 22, [14, 15], [20, 21]),
        ("R1Pro", 23, [14, 22], [0, 1, 2]),
    ],
)
def test_presets_need_neither_names_nor_a_state(tmp_path, robot, width, grippers, velocities):
    action = inferred(write_dataset(tmp_path / "d", wander(width), robot=robot)).action
    assert kinds(action) == [
        "gripper" if at in grippers else "velocity" if at in velocities else "position" for at in range(width)
    ]


def test_aloha_names_its_first_joint_waist(tmp_path):
    joints = ["waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate", "gripper"]
    paths = wander(14)
    action = inferred(
        write_dataset(tmp_path / "d", paths, paths, names=[f"{side}_{j}" for side in ("left", "right") for j in joints])
    ).action
    assert [c.part.value for c in action] == (["arm"] * 6 + ["hand"]) * 2


def test_modality_json_is_read(tmp_path):
    root = write_dataset(tmp_path / "d", [steps(p) for p in wander(7)])
    parts = {
        "eef_position": {"start": 0, "end": 3, "absolute": False},
        "eef_rotation": {"start": 3, "end": 6, "absolute": False, "rotation_type": "axis_angle"},
        "gripper": {"start": 6, "end": 7},
    }
    (root / "meta/modality.json").write_text(json.dumps({"action": parts}))
    action = inferred(root).action
    assert kinds(action) == ["delta"] * 6 + ["gripper"]
    assert action[3].form == "axis_angle"


def test_the_saved_file_gives_the_same_channels(tmp_path, demos):
    channels = inferred(demos / "agibot_gong_v30_novideo")
    (tmp_path / "c.yaml").write_text(channels_yaml(channels))
    assert inferred(demos / "agibot_gong_v30_novideo", tmp_path / "c.yaml") == channels


@pytest.mark.parametrize(
    "text",
    [
        b"action:\n  joint_2.pos: unknown\n",
        b"\xef\xbb\xbfAction:\r\n\r\n  JOINT_2.pos : {Kind: Unknown}  # odd\r\n",
        "action:\n  'joint_2.pos':\n    kind: unknown\n".encode("utf-16"),
        b'{"action": {"joint_2.pos": "unknown"}, "state": null}',
    ],
)
def test_a_correction_however_it_is_typed(tmp_path, recording, text):
    (tmp_path / "c.yaml").write_bytes(text)
    assert kinds(inferred(recording, tmp_path / "c.yaml").action) == [
        "position",
        "unknown",
        "position",
        "position",
        "gripper",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("action:\n  joint_9.pos: delta", "Did you mean.*joint_"),
        ("action:\n  joint_1.pos: speedy", "joint_1.pos.*'position'.*speedy"),
        ("actoins: absolute", "actoins is not a known field"),
        ("action:\n\tjoint_2.pos: unknown", "line 2.*indented with spaces"),
        ("actions:absolute", "space after the colon"),
        ("action:\n  joint_1.pos: delta\n  joint_1.pos: position", "line 3: joint_1.pos is given twice"),
        ("action:\n  joint_1.pos: rotation", "no form"),
        ("action:\n  joint_1.pos: {kind: rotation, form: euler}", "takes 3"),
        ("action:\n  joint_1.pos: {follows: nothing}", "not in the state"),
        ("format_version: 3", "format_version"),
    ],
)
def test_a_wrong_file_names_its_fault(tmp_path, recording, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(ChannelError, match=f"(?s){message}"):
        inferred(recording, tmp_path / "c.yaml")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("g1_bottle_v21", "p" * 14 + "g" * 12),
        ("lingzu_panel_v30", "p" * 14 + "g" * 20),
        ("pusht_v30", "pp"),
        ("agibot_gong_v30_novideo", "gg" + "p" * 6 + "r" * 8 + "p" * 18 + "vv"),
        ("piper_grape_v30_novideo", "pppppg"),
        ("so101_cube_v30", "ppppug"),
        ("so101_cloth_v21", "pppppg" * 2),
        ("so101_timer_v30_novideo", "pppppg"),
        ("gr1_sim_v20", "p" * 7 + "g" * 6 + "p" * 16 + "g" * 6 + "p" * 9),
    ],
)
def test_real_recordings(demos, name, expected):
    assert "".join(kind[0] for kind in kinds(inferred(demos / name).action)) == expected


def test_real_oddities(demos):
    assert [c.follows for c in inferred(demos / "piper_grape_v30_novideo").action[2:4]] == [
        "joint_3.pos",
        "joint_5.pos",
    ]
    assert [c.active for c in inferred(demos / "lingzu_panel_v30").action[:14]] == [False] * 7 + [True] * 7
    assert not any(c.active for c in inferred(demos / "agibot_gong_v30_novideo").action[30:])
