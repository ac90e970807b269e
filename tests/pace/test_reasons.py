"""A step takes time only for a reason, and the default method's floor on speed."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

import demosmith
from tests.builders import write_dataset
from tests.pace.test_methods import SLOW, advances, debiased, frames_near, whole
from tests.planted import FPS, NAMES, curve, following, operators, perform, write_takes

SCENE = "observation.environment_state"
DELTAS = ["delta_x", "delta_y", "delta_z"]


def tapped(rng, tremor=0.0):
    """90 taps of a key along three axes and 8 of the gripper's, each followed by up to three idle frames."""
    keys = np.repeat([0, 1, 4, 2], [30, 30, 8, 30])
    steps = np.vstack([np.pad(np.eye(5)[[key]], [(0, rng.integers(4)), (0, 0)]) for key in keys])
    return np.cumsum(steps, axis=0) + rng.normal(0, tremor, steps.shape) * [1, 1, 1, 0, 0]


def keyboard(tmp_path, count=4, tremor=0.0, **options):
    rng = np.random.default_rng(0)
    actions = [tapped(rng, tremor) for _ in range(count)]
    source = write_dataset(tmp_path / "d", actions, [following(own, 1) for own in actions], names=NAMES)
    return demosmith.debias(source, tmp_path / "plan", **options)


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize("tremor", [0, 0.02, 0.05])
def test_the_time_between_keys_goes_with_or_without_exact_repeats(tmp_path, count, tremor):
    result = keyboard(tmp_path, count, tremor)
    assert not result.channels.action[4].on_off
    assert result.frames / count > 220
    assert all(98 <= outcome.new_frames <= 116 + 250 * tremor for outcome in result.outcomes)
    assert result.kept["hand"] == pytest.approx(8 * count, abs=count)


def test_a_faster_pace_takes_larger_steps_than_a_key_does(tmp_path):
    actions = whole(demosmith.load_plan(keyboard(tmp_path, pace=1.5).plan), 0)
    assert np.abs(np.diff(actions[:, :3], axis=0)).max() == pytest.approx(1.5, abs=0.01)
    assert np.abs(np.diff(actions[:, 4])).max() <= 1 + 1e-6


def test_an_arm_that_glides_through_commands_at_a_lower_rate_keeps_its_time(tmp_path):
    paths = [curve(np.linspace(0, 1, 120)) + offset for offset in range(4)]
    actions = [path[::3].repeat(3, axis=0) for path in paths]
    source = write_dataset(tmp_path / "d", actions, [following(path, 3) for path in paths], names=NAMES[:4])
    assert demosmith.debias(source, tmp_path / "plan").new_frames == pytest.approx(480, rel=0.05)


def test_a_late_bump_does_not_make_the_standstill_before_it_a_wait(tmp_path):
    takes = [perform(np.random.default_rng(seed), 1, idle=(0, 200)) for seed in range(8)]
    for take in takes[2], takes[5]:
        take.actions[-30:-16, 0] += 12 * np.hanning(14)
    result, _ = debiased(tmp_path, takes)
    assert max(outcome.new_frames for outcome in result.outcomes) < 121 + 10 + 14 + 5


@pytest.mark.parametrize(("stop", "event", "kept"), [(44, False, 0), (44, True, 40), (80, False, 80)])
def test_with_a_scene_a_common_stop_stays_if_it_ends_in_an_event_or_is_long(tmp_path, stop, event, kept):
    takes = operators(count=4, pauses=[(0.5, stop)])
    scenes = []
    for take in takes:
        opens = np.argmax(take.places >= 0.5) + 40 if event else np.argmax(take.places >= 0.8)
        scenes.append(np.clip((np.arange(len(take.places)) - opens) / 3, 0, 1)[:, None] * [0.2, 0.3])
    result = demosmith.debias(write_takes(tmp_path / "d", takes, more={SCENE: scenes}), tmp_path / "plan")
    plan = demosmith.load_plan(result.plan)
    assert [frames_near(whole(plan, episode), 0.505) for episode in range(4)] == pytest.approx([kept + 4] * 4, abs=4)


@pytest.mark.parametrize(
    ("pours", "encoder", "held"), [(True, "siglip", 80), (False, "siglip", 10), (True, "none", 10)]
)
def test_pictures_tell_a_pour_from_a_parked_arm(tmp_path, pours, encoder, held):
    """The camera is noisy, the lamp flickers, and a light blinks in a corner. A cup fills for four seconds of eight."""
    rng = np.random.default_rng(0)
    takes = [perform(rng, 1, frames=40, idle=(40, 160)) for _ in range(2)]
    table = rng.uniform(60, 160, (16, 16, 3)).repeat(8, axis=0).repeat(8, axis=1)
    pictures = []
    for take in takes:
        frames = np.repeat(table[None], len(take.places), axis=0)
        for frame, picture in enumerate(frames):
            level = round(np.clip((frame - len(frames) + 160) / 80, 0, 1) * 16 * pours)
            picture[80 - level : 80, 60:72] = 230
            picture[:8, :8] = 255 * (frame // 7 % 2)
        frames = frames * rng.uniform(0.92, 1.08, (len(frames), 1, 1, 1)) + rng.normal(0, 4, frames.shape)
        pictures.append(frames.clip(0, 255).astype(np.uint8))
    source = write_takes(tmp_path / "d", takes, video="libx264", pictures=pictures)
    plan = demosmith.load_plan(demosmith.debias(source, tmp_path / "plan", encoder=encoder).plan)
    for episode in range(2):
        durations = plan.planned(episode).timing.clock.durations
        assert held <= durations[-160:].sum() <= held + (2 * FPS if held > 10 else 3)
        assert durations[:38].sum() < 2


def test_a_slow_stretch_is_lifted_unless_all_episodes_are_slow_there(tmp_path):
    rng = np.random.default_rng(0)
    takes = [perform(rng, lambda at, k=k: 0.3 if k == 0 and at > 0.7 else 1, slow=SLOW) for k in range(8)]
    _, plan = debiased(tmp_path, takes)
    assert advances(takes, 0.75, plan)[0] == pytest.approx(advances(takes, 0.75)[1], rel=0.15)
    np.testing.assert_allclose(advances(takes, 0.45, plan), advances(takes, 0.45), rtol=0.2)


@pytest.mark.parametrize("count", [2, 8])
@pytest.mark.parametrize("insertion", [(0.5, 0.53), (0.97, 1)])
def test_a_slow_insertion_is_no_pause(tmp_path, count, insertion):
    """It takes three seconds, at 6% of the speed."""
    rng = np.random.default_rng(0)
    takes = [perform(rng, 1, slow=(*insertion, 0.06), idle=(20, 20)) for _ in range(count)]
    _, plan = debiased(tmp_path, takes)
    inside = (takes[0].places >= insertion[0]) & (takes[0].places < insertion[1])
    assert plan.planned(0).timing.clock.durations[inside].sum() > 0.6 * inside.sum()


def test_a_gripper_that_closes_very_slowly_keeps_its_time(tmp_path):
    takes = operators(count=4, pauses=[(0.5, 160)])
    for take in takes:
        start = np.argmax(take.places >= 0.5)
        take.actions[:, 4] = np.interp(np.arange(len(take.places)) - start, [-22, -12, 0, 160], [0, 110, 110, 10])
    _, plan = debiased(tmp_path, takes[:2])
    assert frames_near(whole(plan, 0), 0.505) > 155


def test_fingers_that_wander_hold_no_travel_back(tmp_path):
    takes = operators(count=8)
    for take in takes:
        grasp = np.interp(take.places, [0.5, 0.53], [0, 100])
        take.actions[:, 4] = grasp + 14 * np.sin(np.arange(len(grasp)) / 3)
    result, _ = debiased(tmp_path, takes)
    lengths = np.array([(outcome.frames, outcome.new_frames) for outcome in result.outcomes])
    assert lengths[:, 1].std() < lengths[:, 0].std() / 2


def test_an_unused_joint_that_trembles_keeps_no_dead_time(tmp_path):
    rng = np.random.default_rng(0)
    takes = [perform(rng, 1, idle=(60, 0)) for _ in range(4)]
    for take in takes:
        take.actions[:, 3] = gaussian_filter1d(rng.normal(0, 0.25, len(take.places)), 2)
    result, plan = debiased(tmp_path, takes)
    assert not result.channels.action[3].active
    assert plan.planned(0).timing.clock.durations[:58].sum() < 2


def test_stops_between_keys_add_up_to_no_wait(tmp_path):
    rng = np.random.default_rng(0)
    actions = [np.repeat(curve(np.linspace(0, 1, 100)), rng.integers(3, 7, 100), axis=0) for _ in range(6)]
    source = write_dataset(tmp_path / "d", actions, [following(own, 1) for own in actions], names=NAMES[:4], fps=10)
    assert demosmith.debias(source, tmp_path / "plan").kept["wait"] == 0


def test_the_offset_of_a_device_at_rest_is_no_press(tmp_path):
    paths = [take.actions[:, :3] for take in (perform(np.random.default_rng(n), 1, idle=(60, 0)) for n in range(4))]
    actions = [np.diff(path, axis=0, append=path[-1:]) + np.array([0.2, 0, 0]) for path in paths]
    source = write_dataset(tmp_path / "d", actions, paths, names=DELTAS, state_names=list("xyz"))
    plan = demosmith.load_plan(demosmith.debias(source, tmp_path / "plan").plan)
    assert plan.planned(0).timing.clock.durations[:60].sum() < 20


def test_a_faster_pace_spares_a_grasp_and_a_place_where_the_episodes_agree(tmp_path):
    rng = np.random.default_rng(0)
    takes = [perform(rng, 1, frames=400, closes_at=0.8) for _ in range(8)]
    for take in takes:
        apart = np.clip(np.abs(take.places - 0.45) / 0.05 - 1.5, 0, 1)[:, None]
        take.actions[:, :4] = curve(take.places) + apart * rng.normal(0, 2, 4)
    source = write_takes(tmp_path / "d", takes)
    usual, faster = (
        demosmith.load_plan(demosmith.debias(source, tmp_path / f"{pace}", pace=pace, speed_limit=False).plan)
        .planned(0)
        .timing.clock.durations
        for pace in (1, 2)
    )
    free, narrow, approach = (usual[at].sum() / faster[at].sum() for at in np.s_[30:100, 170:190, 312:320])
    assert free == pytest.approx(2, rel=0.05)
    assert max(narrow, approach) < 1.25


@pytest.mark.parametrize("strays", [False, True])
def test_where_relative_commands_do_not_predict_the_motion_only_slow_episodes_are_sped_up(tmp_path, strays):
    """One episode dawdles in its last third, and another is slow throughout."""
    rng = np.random.default_rng(0)
    speeds = [lambda at: 0.3 if at > 0.7 else 1, 0.6, *[1] * 6]
    actions = [np.diff(perform(rng, speed).actions[:, :3], axis=0) for speed in speeds]
    gains = [1 + 0.6 * strays * np.sin(np.arange(len(own))[:, None] / 9 + rng.uniform(0, 7, 3)) for own in actions]
    states = [np.cumsum(own * gain, axis=0) - own * gain for own, gain in zip(actions, gains, strict=True)]
    source = write_dataset(tmp_path / "d", actions, states, names=DELTAS, state_names=list("xyz"))
    result = demosmith.debias(source, tmp_path / "plan")
    dawdling, slow = (outcome.new_frames for outcome in result.outcomes[:2])
    assert result.strays == strays
    assert dawdling > 180 if strays else dawdling < 150
    assert slow < 0.75 * len(actions[1])


def test_the_last_step_of_a_short_episode_is_no_press(tmp_path):
    rng = np.random.default_rng(0)
    actions = [rng.uniform(0.5, 1.5, (10, 3)) * rng.normal(size=3) for _ in range(20)]
    states = [np.cumsum(own, axis=0) - own for own in actions]
    source = write_dataset(tmp_path / "d", actions, states, names=DELTAS, state_names=list("xyz"), fps=3)
    assert demosmith.debias(source, tmp_path / "plan").pinned == 0


def test_a_relative_command_that_presses_keeps_its_size(tmp_path):
    """The arm meets a wall, and is told to go on at a fifth of the usual speed."""
    actions, states = [], []
    for pressing in (30, 0, 0, 0):
        steps = np.diff(curve(np.linspace(0, 1, 120))[:, :3], axis=0)
        commands = np.insert(steps, [60] * pressing, [0.5, 0, 0], axis=0)
        actions.append(commands)
        states.append(np.cumsum(np.insert(steps, [0] + [60] * pressing, 0, axis=0), axis=0)[:-1])
    source = write_dataset(tmp_path / "d", actions, states, names=DELTAS, state_names=list("xyz"))
    commands = whole(demosmith.load_plan(demosmith.debias(source, tmp_path / "plan").plan), 0)
    assert np.sum(np.abs(commands - [0.5, 0, 0]).max(axis=1) < 0.05) >= 27
