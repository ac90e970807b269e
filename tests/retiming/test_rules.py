"""Each kind of value, through `debias` and `export`, with no options."""

import json

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.spatial.transform import Rotation

import demosmith
from demosmith.errors import ChannelError, PlanError
from tests.builders import edit_json, write_dataset
from tests.planted import FPS, NAMES, curve, following, operators, write_takes
from tests.retiming.rows import episodes_of, resampled, retimed
from tests.trainers.test_debiased import loader

STATE = "observation.state"
LENGTHS = (50, 65, 80, 100)


def runs_of(values):
    return values[np.append(True, np.diff(values) != 0)].tolist()


def path(frames):
    return curve(np.linspace(0, 1, frames))


def stated(tmp_path, text):
    (tmp_path / "channels.yaml").write_text(text)
    return tmp_path / "channels.yaml"


def strokes(frames):
    """Steps that add up to (1, −2), in three strokes with rests between."""
    steps, bell = np.zeros((frames, 2)), np.hanning(frames // 6)
    for start, axis, size in ((0.05, 0, 1), (0.4, 1, -3), (0.7, 1, 1)):
        steps[round(start * frames) :][: len(bell), axis] = size * bell / bell.sum()
    return steps


@pytest.mark.parametrize("names", [None, ["x", "y"], ["a.pos", "b.pos"]])
def test_steps_whose_readings_are_steps_too_are_not_taken_for_positions(tmp_path, names):
    actions = [strokes(2 * frames) for frames in LENGTHS]
    source = write_dataset(tmp_path / "d", actions, [0.5 * following(own, 1) for own in actions], names=names)
    with pytest.raises(ChannelError, match="rest only at zero"):
        demosmith.debias(source, tmp_path / "plan")
    for rows in retimed(source, channels=stated(tmp_path, "actions: relative")):
        np.testing.assert_allclose([rows["action"].sum(axis=0), 2 * rows[STATE].sum(axis=0)], [[1, -2]] * 2, atol=1e-4)


@pytest.mark.parametrize("names", [None, ["x", "y"], ["a.pos", "b.pos"]])
def test_steps_that_never_rest_are_known_by_growing_with_the_pace(tmp_path, names):
    places = [np.sin(np.linspace(0, 1, frames)[:, None] ** 2 * [2, 3]) for frames in LENGTHS]
    actions = [100 * np.diff(own, axis=0) for own in places]
    source = write_dataset(tmp_path / "d", actions, [following(own, 1) for own in actions], names=names)
    with pytest.raises(ChannelError, match="grow with the pace"):
        resampled(source, 40)


def test_every_small_velocity_beside_an_arm_is_asked_about(tmp_path):
    actions = [np.column_stack([path(2 * frames), 0.3 * strokes(2 * frames)]) for frames in LENGTHS]
    source = write_dataset(tmp_path / "d", actions, [following(own, 1) for own in actions], names=None)
    with pytest.raises(ChannelError, match="action_4: position, action_5: position"):
        resampled(source, 40)


def test_a_joint_whose_home_is_zero_is_a_position(tmp_path):
    bumps = [30 * np.pad(np.hanning(frames // 4), (frames // 2, frames))[:frames] for frames in LENGTHS]
    actions = [np.column_stack([bump, path(len(bump))]) for bump in bumps]
    source = write_dataset(tmp_path / "d", actions, [following(own, 1) for own in actions], names=None)
    assert [rows["action"][:, 0].max() for rows in resampled(source, 40)] == pytest.approx([30] * 4, rel=0.03)


def test_a_steady_turn_that_nothing_reads_keeps_its_sum(tmp_path):
    places = [path(frames)[:, :3] / 100 for frames in LENGTHS]
    actions = [np.column_stack([np.diff(own, axis=0), np.full(len(own) - 1, 1 / (len(own) - 1))]) for own in places]
    source = write_dataset(tmp_path / "d", actions, [own[:-1] for own in places], names=None)
    assert [rows["action"][:, 3].sum() for rows in resampled(source, 40)] == pytest.approx([1] * 4, rel=1e-4)


@pytest.mark.parametrize("fps", [10, 60])
def test_further_columns_of_unusual_recorders(tmp_path, fps):
    actions = [path(2 * frames) for frames in LENGTHS]
    bonuses = [np.isin(np.arange(len(own)), [20, 41, 77]) * 1.0 for own in actions]
    more = {
        "reward_with_cost": [own - 0.01 for own in bonuses],
        "reward_with_gap": [np.append(own[:-1], np.nan) for own in bonuses],
        "reward_that_lasts_once": [np.append(bonuses[0][:-20], np.ones(20)), *bonuses[1:]],
        "tool_speed": [np.clip(200.0 * np.arange(len(own)) - 5000, 0, 2000) for own in actions],
        "base_action": [strokes(len(own)) for own in actions],
    }
    source = write_dataset(tmp_path / "d", actions, names=NAMES[:4], more=more)
    exported = resampled(source, fps)
    assert [rows["reward_that_lasts_once"].sum() for rows in exported] == [23, 3, 3, 3]
    for rows in exported:
        assert (np.sum(rows["reward_with_cost"] > 0), np.nansum(rows["reward_with_gap"])) == (3, 3)
        assert rows["tool_speed"].max() == 2000
        np.testing.assert_allclose(rows["base_action"].sum(axis=0) * FPS / fps, [1, -2], atol=1e-4)


def test_a_glitch_hides_no_wrap(tmp_path):
    wrists = [(np.linspace(60, 125, 3 * frames) + 100) % 200 - 100 for frames in LENGTHS]
    actions = [np.column_stack([path(len(wrist)) + 200, wrist]) for wrist in wrists]
    actions[0][30, 4] = 2047
    states = [following(own, 1) for own in actions]
    source = write_dataset(tmp_path / "d", actions, states, names=[f"joint_{n}.pos" for n in range(5)])
    for rows in resampled(source, 50)[1:]:
        assert np.abs(rows["action"][:, 4]).min() >= 60


def test_steps_that_are_called_so_need_no_question(tmp_path):
    actions = [strokes(2 * frames) for frames in LENGTHS]
    states = [0.5 * following(own, 1) for own in actions]
    source = write_dataset(tmp_path / "d", actions, states, names=["delta_x", "delta_y"], state_names=["x", "y"])
    for rows in resampled(source, 50):
        np.testing.assert_allclose([rows["action"].sum(axis=0), 2 * rows[STATE].sum(axis=0)], [[1, -2]] * 2, atol=1e-4)


@pytest.mark.parametrize(("name", "rest"), [("gripper_delta", 1), ("gripper", 0), ("mode", 3)])
def test_every_code_survives_and_none_is_invented(tmp_path, name, rest):
    actions = []
    for frames in LENGTHS:
        code = np.full(frames, rest)
        code[[21, 23, 41]] = rest - 1, rest + 1, rest + 1
        actions.append(np.column_stack([np.diff(path(frames + 1), axis=0)[:, :3], code]))
    states = [path(frames) for frames in LENGTHS]
    source = write_dataset(tmp_path / "d", actions, states, names=["dx", "dy", "dz", name], state_names=NAMES[:4])
    for rows in [*retimed(source), *resampled(source, 4), *resampled(source, 50)]:
        assert runs_of(rows["action"][:, 3] - rest) == [0, -1, 0, 1, 0, 1, 0]


@pytest.mark.parametrize(("low", "turn"), [(-100, 200), (0, 1), (-90, 360), (0, 4096), (0, 300)])
def test_an_angle_goes_the_short_way_round_in_any_unit(tmp_path, low, turn):
    ends = (0.95, 1.1, 0.97, 1.15)
    angles = [low + turn * (np.linspace(0.8, end, frames) % 1) for end, frames in zip(ends, LENGTHS, strict=True)]
    actions = [np.column_stack([path(len(own))[:, :3], own]) for own in angles]
    source = write_dataset(tmp_path / "d", actions, list(map(following, actions)), names=NAMES[:4])
    for rows in resampled(source, 70):
        shares = (np.append(rows["action"][:, 3], rows[STATE][:, 3]) - low) / turn
        assert ((np.abs(shares - 0.5) > 0.29) & (np.abs(shares - 0.5) < 0.503)).all()
    assert [own.episodes for own in demosmith.audit(source).findings if own.id == "angle-wraps"] == [[1, 3]]


def test_a_jump_back_to_the_start_is_neither_blended_nor_called_a_wrap(tmp_path):
    line = [np.linspace(0, 1, frames)[:, None] * [30, -20, 10] for frames in LENGTHS]
    actions = [*line[:3], np.vstack([line[3], line[0]])]
    source = write_dataset(tmp_path / "d", actions, actions, names=NAMES[:3])
    moves = np.diff(resampled(source, 60)[3]["action"][:, 0])
    assert moves[moves < 0].tolist() == [-30]
    assert "angle-wraps" not in [finding.id for finding in demosmith.audit(source).findings]


@pytest.mark.parametrize("names", [None, ["x", "y", "z", "roll", "pitch", "yaw"]])
def test_angles_that_follow_the_speed_keep_their_values(tmp_path, names):
    places = [path(frames)[:, :3] / 200 for frames in LENGTHS]
    states = [np.hstack([own, (20 if names else 6) * np.gradient(own, axis=0) / 3 ** bool(names)]) for own in places]
    source = write_dataset(tmp_path / "d", places, states, state_names=names)
    for rows, recorded in zip(retimed(source), states, strict=True):
        np.testing.assert_allclose(np.ptp(rows[STATE][:, 3:], axis=0), np.ptp(recorded[:, 3:], axis=0), rtol=0.05)


@pytest.mark.parametrize("names", [None, ["delta_x", "delta_y"]])
def test_every_tap_of_a_key_is_kept_whole(tmp_path, names):
    rng, taps, actions = np.random.default_rng(0), [(0, 2.5)] * 8 + [(1, 2.5), (1, -2.5)] * 4 + [(0, -2.5)] * 3, []
    for _ in range(5):
        frames = np.cumsum(rng.choice([2, 3, 4, 12], len(taps)))
        actions.append(np.zeros((frames[-1] + 5, 2)))
        actions[-1][frames, [axis for axis, _ in taps]] = [size for _, size in taps]
    source = write_dataset(tmp_path / "d", actions, names=names)
    for rows in [*retimed(source), *resampled(source, 50)]:
        assert rows["action"][rows["action"] != 0].tolist() == [size for _, size in taps]


def test_whole_number_steps_keep_their_sum_and_never_overflow(tmp_path):
    actions = [np.diff(np.rint(path(frames + 1)[:, :2] * 9), axis=0).astype(np.int8) for frames in LENGTHS]
    source = write_dataset(tmp_path / "d", actions, names=["delta_x", "delta_y"])
    for exported in (retimed(source), resampled(source, 70)):
        assert [rows["action"].sum(axis=0).tolist() for rows in exported] == [a.sum(axis=0).tolist() for a in actions]
    with pytest.raises(ChannelError, match="cannot be retimed"):
        resampled(source, 1)


@pytest.fixture(scope="module")
def flagged(tmp_path_factory):
    """Every take ends parked, and succeeds in the middle of that."""
    takes = operators(count=4, frames=50)
    for take in takes:
        take.actions = np.pad(take.actions, [(0, 60), (0, 0)], "edge")

    def at(frames, value=True):
        return [np.isin(np.arange(n := len(take.actions)), np.array(frames) % n) * value for take in takes]

    more = {
        "next.reward": at([7, 8, 20, -40], 0.5),
        "solved": at([-30]),
        "is_first": at([0]),
        "next.done": at([-2, -1], 1.0),
        "stage": [np.digitize(np.arange(len(take.actions)), [10, 11, 30]) for take in takes],
        "belt_speed": [np.full(len(take.actions), 0.25) for take in takes],
        "fan_speed": [np.linspace(1, 2, len(take.actions)) ** 2 for take in takes],
        "motors": [20 * np.gradient(following(take.actions)[:, :2], axis=0) for take in takes],
    }
    source = write_takes(tmp_path_factory.mktemp("flagged") / "d", takes, more=more)
    demosmith.debias(source, source.with_name("plan"))
    return source


@pytest.mark.parametrize("options", [{"plan": "plan"}, {"fps": 5}, {"fps": 60}, {"plan": "plan", "fps": 10}])
def test_rewards_flags_and_other_measurements_keep_their_meaning(tmp_path, flagged, options):
    plan = flagged.with_name("plan") if "plan" in options else None
    fps = options.get("fps", 20)
    for rows in episodes_of(demosmith.export(flagged, tmp_path / "out", plan=plan, fps=fps).out):
        assert rows["next.reward"][rows["next.reward"] != 0].tolist() == [0.5] * 4
        assert rows["solved"].sum() == 1
        assert np.flatnonzero(rows["is_first"]).tolist() == [0]
        assert np.flatnonzero(rows["next.done"][::-1]).tolist() == [0, 1]
        assert runs_of(rows["stage"][:, 0]) == [0, 1, 2, 3]
        assert (rows["belt_speed"] == 0.25).all()
        assert rows["fan_speed"][[0, -1], 0].tolist() == [1, 4]
        measured = fps * np.gradient(rows[STATE][:, 0])
        assert rows["motors"][:, 0] @ measured / (measured @ measured) == pytest.approx(1, abs=0.1 if fps > 5 else 0.3)


def test_a_frame_in_which_a_flag_changes_is_no_pause(flagged):
    planned = demosmith.load_plan(flagged.with_name("plan")).planned(0)
    durations = planned.timing.clock.durations
    assert durations[[-41, -40, -31, -30]].min() >= 1
    assert durations[-25:-15].max() == 0


def test_debiased_serves_the_other_columns_of_the_export(tmp_path, flagged):
    exported = episodes_of(demosmith.export(flagged, tmp_path / "out", plan=flagged.with_name("plan")).out)
    served = list(demosmith.Debiased(loader(flagged, [1]), flagged.with_name("plan")))
    for key in ("next.reward", "solved", "stage", "motors"):
        np.testing.assert_array_equal(np.reshape([s[key] for s in served], (len(served), -1)), exported[1][key])


def test_the_rules_are_stored_shown_and_open_to_correction(tmp_path, flagged, run):
    plan = flagged.with_name("plan")
    assert json.loads((plan / "plan.json").read_text())["channels"]["other"]["solved"]["solved"]["kind"] == "event"
    corrected = stated(tmp_path, (plan / "channels.yaml").read_text().replace("motors: {kind: rate}", "motors: held"))
    status, out, err = run("debias", flagged, "--out", tmp_path / "plan", "--channels", corrected, "--json")
    assert status == 0
    assert "2 × held      motors[0], motors[1]" in err
    rules = {own["name"]: own["rule"] for own in json.loads(out)["other_channels"]}
    assert [rules[name] for name in ("next.reward", "stage", "fan_speed")] == ["event", "code", "blended"]
    before = episodes_of(flagged)[0]["motors"]
    after = episodes_of(demosmith.export(flagged, tmp_path / "out", plan=tmp_path / "plan").out)[0]["motors"]
    assert np.isin(after, before).all()


def test_channels_that_were_corrected_inside_a_plan_are_not_ignored(tmp_path, flagged):
    plan = demosmith.debias(flagged, tmp_path / "plan").plan
    text = (plan / "channels.yaml").read_text()
    (plan / "channels.yaml").write_bytes(("# read on Monday\n" + text).replace("\n", "\r\n").encode())
    assert demosmith.load_plan(plan).episodes == [0, 1, 2, 3]
    (plan / "channels.yaml").write_text(text.replace("kind: rate", "kind: held"))
    for use in (demosmith.load_plan, lambda plan: demosmith.debias(flagged, tmp_path / "new", model=plan)):
        with pytest.raises(PlanError, match=r"(?s)was corrected.*demosmith debias .* --channels"):
            use(plan)


def test_a_wall_clock_keeps_its_precision(tmp_path):
    source = write_takes(tmp_path / "d", operators(count=3, frames=40))
    for file in source.glob("data/*/*.parquet"):
        table = pq.read_table(file)
        stamps = 1.8e9 + table["index"].to_numpy() / 20
        states = np.column_stack([table[STATE].to_pylist(), stamps])
        table = table.drop_columns(STATE).append_column(STATE, pa.array(states.tolist()))
        pq.write_table(
            table.append_column("ns", pa.array(1_800_000_000_000_000_001 + 2 * table["index"].to_numpy())), file
        )
    more = {STATE: {"dtype": "float64", "shape": [6], "names": [*NAMES, "t"]}, "ns": {"dtype": "int64", "shape": [1]}}
    edit_json(source / "meta/info.json", lambda info: info["features"].update(more))
    for rows, recorded in zip(retimed(source), episodes_of(source), strict=True):
        assert np.diff(rows[STATE][:, 5]).min() > 0.005
        assert rows[STATE][[0, -1], 5].tolist() == recorded[STATE][[0, -1], 5].tolist()
        assert np.isin(rows["ns"], recorded["ns"]).all()


def absolute_poses(frames):
    """A hand that points down, so that its axis and angle flip."""
    along = np.linspace(0, 1, frames)[:, None]
    turns = Rotation.from_rotvec(0.2 * np.sin(along * [9, 4, 2])) * Rotation.from_rotvec([0, np.pi, 0])
    return path(frames)[:, :3] / 300 + [0.4, 0, 0.9], turns


@pytest.mark.parametrize("observed", [True, False])
def test_the_data_outranks_a_flag_that_says_delta(tmp_path, observed):
    with h5py.File(tmp_path / "abs.hdf5", "w") as file:
        options = {"control_freq": 20, "controller_configs": {"type": "OSC_POSE", "control_delta": True}}
        file.create_group("data").attrs["env_args"] = json.dumps({"env_name": "Can", "env_kwargs": options})
        for number, (places, turns) in enumerate(map(absolute_poses, LENGTHS)):
            file[f"data/demo_{number}/actions"] = np.column_stack([places, turns.as_rotvec(), np.sign(places[:, 1])])
            if observed:
                file[f"data/demo_{number}/obs/robot0_eef_pos"] = following(places)
    if not observed:
        with pytest.raises(ChannelError, match="do not rest at zero"):
            retimed(tmp_path / "abs.hdf5")
        return
    truth = absolute_poses(2000)[1].as_quat()
    for rows in retimed(tmp_path / "abs.hdf5"):
        nearness = np.abs(Rotation.from_rotvec(rows["action"][:, 3:6]).as_quat() @ truth.T).max(axis=1)
        assert np.degrees(2 * np.arccos(min(nearness.min(), 1))) < 0.3


@pytest.mark.parametrize("lengths", [LENGTHS, (90,) * 3])
def test_among_many_unnamed_positions_none_is_taken_for_a_velocity(tmp_path, lengths):
    rng = np.random.default_rng(1)
    phases, turns = rng.uniform(0, 6, 200), rng.uniform(2, 6, 200)
    actions = [np.sin(np.linspace(0, 1, frames)[:, None] * turns + phases) for frames in lengths]
    source = write_dataset(tmp_path / "d", actions, [following(own, 3) for own in actions])
    channels = demosmith.debias(source, tmp_path / "plan").channels
    assert {channel.rule for channel in (*channels.action, *channels.state)} == {"blended"}


def test_codes_that_cannot_fit_stop_the_export_with_the_line_to_write(tmp_path, flagged):
    with pytest.raises(ChannelError, match=r"(?s)do not fit.*`other: \{next.reward: held\}`"):
        demosmith.export(flagged, tmp_path / "out", fps=0.2)
    assert not (tmp_path / "out").exists()
