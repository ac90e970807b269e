"""A wrong kind stops the run, and the line that the message gives mends it."""

import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import demosmith
from demosmith.errors import ChannelError
from tests.builders import write_dataset
from tests.planted import curve, following

ACTION = ["joint.pos", "delta_x", "wrist.pos", "rx", "ry", "rz", "mode"]
STATE = ["joint.pos", "x", "wrist.pos", "qx", "qy", "qz", "qw"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    actions, states = [], []
    for frames in (40, 55, 70):
        along = np.linspace(0, 1, frames + 1)
        joint, x = curve(along)[:, :2].T
        wrist = (150 + 70 * along + 180) % 360 - 180
        turns = Rotation.from_rotvec(0.3 * np.sin(along[:, None] * [8, 5, 3])) * Rotation.from_rotvec([2, 1, 0])
        mode = 1 + (np.abs(along - 0.3) < 0.05) * 1 - (np.abs(along - 0.7) < 0.05)
        actions.append(np.column_stack([joint, np.append(np.diff(x), 0), wrist, turns.as_rotvec(), mode]))
        states.append(following(np.column_stack([joint, x, wrist, turns.as_quat()]), 1))
    return write_dataset(tmp_path_factory.mktemp("check") / "d", actions, states, names=ACTION, state_names=STATE)


@pytest.mark.parametrize(
    ("wrong", "line"),
    [
        ("action: {joint.pos: step}", "action: {joint.pos: blended}"),
        ("action: {delta_x: blended}", "action: {delta_x: step}"),
        ("action: {delta_x: held}", "action: {delta_x: step}"),
        ("action: {wrist.pos: blended}", "action: {wrist.pos: {wraps: 360}}"),
        ("action: {rx: step, ry: step, rz: step}", "action: {rx: {kind: rotation, form: axis_angle}}"),
        ("action: {mode: step}", "action: {mode: code}"),
        ("action: {mode: blended}", "action: {mode: code}"),
        ("state: {joint.pos: rate}\naction: {joint.pos: position}", "state: {joint.pos: blended}"),
    ],
)
@pytest.mark.parametrize("job", [demosmith.debias, lambda *given, **named: demosmith.export(*given, fps=30, **named)])
def test_a_wrong_kind_is_named_with_the_line_to_write(tmp_path, source, job, wrong, line):
    (tmp_path / "wrong.yaml").write_text(wrong)
    with pytest.raises(ChannelError, match=re.escape(f"Write `{line}`")):
        job(source, tmp_path / "out", channels=tmp_path / "wrong.yaml")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "text",
    [
        "action: {joint.pos: blended, delta_x: step, wrist.pos: {wraps: 360}, mode: code}",
        "action: {rx: &r {kind: rotation, form: axis_angle}, ry: *r, rz: *r}",
        "action: {delta_x: {kind: blended, check: false}}",
    ],
)
def test_the_right_lines_pass_and_so_does_one_that_is_not_to_be_checked(tmp_path, source, text):
    (tmp_path / "right.yaml").write_text(text)
    assert demosmith.export(source, tmp_path / "out", fps=30, channels=tmp_path / "right.yaml").episodes == 3
