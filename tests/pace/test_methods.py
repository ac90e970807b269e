"""Planted speeds, slow phases and pauses, through the public functions."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import demosmith
from demosmith.errors import ChannelError
from tests.builders import edit_json, write_dataset
from tests.planted import FPS, LENGTH, NAMES, curve, following, operators, perform, place_of, write_takes

SLOW = (0.4, 0.55, 0.3)


def debiased(tmp_path, takes, **options):
    result = demosmith.debias(write_takes(tmp_path / "d", takes), tmp_path / "plan", **options)
    return result, demosmith.load_plan(tmp_path / "plan")


def whole(plan, episode):
    planned = plan.planned(episode)
    return planned.actions.commands(planned.timing.episode_clock.sampling)


def advances(takes, place, plan=None):
    """How far along the path each episode's chunk gets from `place`."""
    found = []
    for episode, take in enumerate(takes):
        frame = int(np.searchsorted(take.places, place))
        chunk = plan.chunk(episode, frame)[0] if plan else take.actions[frame : frame + FPS]
        found.append(np.diff(place_of(chunk[[0, -1]]))[0])
    return np.array(found)


def frames_near(actions, place, within=0.01):
    return int(np.sum(np.abs(place_of(actions) - place) < within))


@pytest.mark.parametrize("method", ["floor", "warp", "paper"])
def test_planted_speeds_are_found_and_removed_and_a_shared_slow_phase_stays(tmp_path, method):
    takes = operators(idle=True, slow=SLOW, jitter=0.05)
    result, plan = debiased(tmp_path, takes, method=method)
    assert np.corrcoef(list(result.episode_speeds.values()), [take.speed for take in takes])[0, 1] >= 0.95
    assert np.median(list(result.episode_speeds.values())) == pytest.approx(1)
    places = np.arange(0.04, 0.74, 0.04)
    before, after = (
        np.mean([advances(takes, p, source).std() / advances(takes, p, source).mean() for p in places])
        for source in (None, plan)
    )
    assert after < before / 3
    assert advances(takes, 0.43, plan).mean() / advances(takes, 0.6, plan).mean() == pytest.approx(0.3, abs=0.08)


def test_a_uniform_rate_erases_the_slow_phase(tmp_path):
    takes = operators(slow=SLOW)
    _, plan = debiased(tmp_path, takes, method="uniform")
    assert advances(takes, 0.41, plan).mean() == pytest.approx(advances(takes, 0.7, plan).mean(), rel=0.1)


@pytest.mark.parametrize("drop_pauses", [False, True])
def test_equal_duration_gives_one_length(tmp_path, drop_pauses):
    takes = operators(count=6, idle=drop_pauses)
    result, _ = debiased(tmp_path, takes, method="equal-duration", drop_pauses=drop_pauses)
    assert np.ptp([outcome.new_frames for outcome in result.outcomes]) <= 1
    assert result.at_bound is None


def test_warp_removes_speed_changes_within_episodes(tmp_path):
    rng = np.random.default_rng(1)
    thirds = rng.uniform(0.6, 1.5, (14, 3))
    takes = [perform(rng, lambda at, own=own: own[int(at * 3)], frames=180) for own in thirds]
    _, plan = debiased(tmp_path, takes, method="warp")
    for place in (0.1, 0.45, 0.8):
        assert advances(takes, place, plan).std() < advances(takes, place).std() / 3


def test_warp_copes_with_steps_in_different_orders(tmp_path):
    """Three errands from one home, one of them slow for everybody."""
    rng = np.random.default_rng(2)
    goals, rates = np.array([[40, 0, 0, 0], [0, 40, 0, 10], [0, -10, 40, 0]]), [1, 0.35, 1]
    actions = []
    for speed in np.linspace(0.7, 1.4, 12):
        trips = [
            np.interp(np.arange(0, 2, rates[k] * speed / 25), [0, 1, 2], [0, 1, 0])[:, None] * goals[k]
            for k in rng.permutation(3)
        ]
        actions.append(np.vstack(trips) + rng.normal(0, 0.01, (sum(map(len, trips)), 4)))
    demosmith.debias(write_dataset(tmp_path / "d", actions, names=NAMES[:4]), tmp_path / "plan", method="warp")
    plan = demosmith.load_plan(tmp_path / "plan")
    slow, fast = (np.array([np.sum(whole(plan, e)[:, joint] > 10) for e in range(12)]) for joint in (1, 0))
    assert slow.std() / slow.mean() < 0.05
    assert fast.std() / fast.mean() < 0.07
    assert fast.mean() / slow.mean() == pytest.approx(0.35, abs=0.07)


def test_warp_falls_back_to_the_rate_model_where_no_other_episode_went(tmp_path):
    rng = np.random.default_rng(3)
    actions = []
    for speed in np.linspace(0.6, 1.5, 8):
        fine = CubicSpline(np.arange(6), rng.normal(0, 30, (6, 14)))(np.linspace(0, 5, 2000))
        along = np.cumsum(np.linalg.norm(np.gradient(fine, axis=0), axis=1))
        actions.append(fine[np.searchsorted(along, np.arange(0, along[-1], 4 * speed))])
    result = demosmith.debias(
        write_dataset(tmp_path / "d", actions, names=[f"j{n}.pos" for n in range(14)]), tmp_path / "plan", method="warp"
    )
    plan = demosmith.load_plan(tmp_path / "plan")
    speeds = [np.median(np.linalg.norm(np.diff(whole(plan, e), axis=0), axis=1)) for e in range(8)]
    assert result.fallback > 0.8
    assert np.std(speeds) / np.mean(speeds) < 0.15


@pytest.mark.parametrize("seed", range(3))
def test_an_episode_that_strays_at_the_common_speed_keeps_its_length(tmp_path, seed):
    """The others go slowly in one half and fast in the other, which the rate model carries far beyond them."""
    rng = np.random.default_rng(seed)
    actions = [perform(rng, 1.6, slow=(0.5, 1, 0.3)).actions[:, :4] for _ in range(6)]
    actions.append(actions[0] + 2 * (actions[0][-1] - actions[0][0]) + rng.normal(0, 60, 4))
    result = demosmith.debias(
        write_dataset(tmp_path / "d", actions, names=NAMES[:4], fps=20), tmp_path / "plan", method="warp"
    )
    stray = result.outcomes[-1]
    assert stray.sums["fallback"] > 0.8 * stray.frames
    assert stray.new_frames == pytest.approx(stray.frames, rel=0.1)


def test_warp_handles_episodes_of_ten_thousand_frames(tmp_path):
    rng = np.random.default_rng(4)
    corners = np.cumsum(rng.normal(0, 20, (201, 4)), axis=0)
    places = [np.arange(0, 200, speed / 50) for speed in (0.75, 0.9, 1.1, 1.3)]
    actions = [np.column_stack([np.interp(at, np.arange(201), joint) for joint in corners.T]) for at in places]
    result = demosmith.debias(
        write_dataset(tmp_path / "d", actions, names=NAMES[:4]), tmp_path / "plan", method="warp", speed_limit=False
    )
    lengths = [outcome.new_frames for outcome in result.outcomes]
    assert max(lengths) / min(lengths) < 1.05
    assert result.fallback < 0.05


@pytest.mark.parametrize("method", ["floor", "warp", "paper", "none"])
@pytest.mark.parametrize("jitter", [0, 0.15])
def test_hesitations_go_and_needed_pauses_stay(tmp_path, method, jitter):
    rng = np.random.default_rng(5)
    spots = rng.permutation([0.15, 0.25, 0.35, 0.75, 0.85] * 2)
    takes = [
        perform(rng, rng.uniform(0.8, 1.2), idle=(30, 40), pauses=[(0.55, 24), (spot, 30)], jitter=jitter)
        for spot in spots
    ]
    result, plan = debiased(tmp_path, takes, method=method, drop_pauses=True)
    for episode, spot in enumerate(spots):
        retimed = whole(plan, episode)
        assert frames_near(retimed, 0) <= 5
        assert frames_near(retimed, spot + 0.005) <= 8
        assert frames_near(retimed, 0.555) >= (20 if method == "paper" else 23)
        assert 8 <= frames_near(retimed, 1) <= 19
    assert result.removed["hesitation"] == pytest.approx(300, rel=0.2)


def test_a_dropped_frame_gives_the_next_moment_kept(tmp_path):
    takes = [perform(np.random.default_rng(seed), 1, idle=(30, 0)) for seed in range(3)]
    _, plan = debiased(tmp_path, takes)
    np.testing.assert_array_equal(plan.chunk(0, 0)[0], plan.chunk(0, 20)[0])
    assert place_of(plan.chunk(0, 0)[0][-1]) > 0.12


def test_a_gripper_that_closes_while_the_arm_waits_keeps_its_time(tmp_path):
    """Each episode grasps somewhere else, so no other episode vouches for the pause."""
    rng = np.random.default_rng(6)
    takes = [perform(rng, 0.6 + 0.2 * k, pauses=[(0.15 + 0.15 * k, 16)]) for k in range(5)]
    for take in takes:
        waiting = np.flatnonzero(np.diff(take.places) == 0)
        take.actions[:, 4] = np.interp(np.arange(len(take.places)), waiting[[0, -1]], [0, 100])
    _, plan = debiased(tmp_path, takes)
    for episode in range(5):
        closing = whole(plan, episode)[:, 4]
        assert np.sum((closing > 1) & (closing < 99)) >= 14


@pytest.mark.parametrize("method", ["floor", "warp", "paper", "uniform", "equal-duration", "none"])
@pytest.mark.parametrize("relative", [False, True])
def test_no_channel_is_driven_past_what_was_demonstrated(tmp_path, method, relative):
    takes = operators(count=6, frames=70, idle=True, closes_at=0.5, pauses=[(0.3, 10)], jitter=0.1)
    actions = [take.actions.astype("f4").astype(float) for take in takes]
    if relative:
        actions = [np.column_stack([np.diff(a[:, :4], axis=0, append=a[-1:, :4]), a[:, 4]]) for a in actions]
    root = write_dataset(tmp_path / "d", actions, [take.actions for take in takes], names=[name[:7] for name in NAMES])
    result = demosmith.debias(root, tmp_path / "plan", method=method, pace=1.6, drop_pauses=True)
    plan = demosmith.load_plan(tmp_path / "plan")

    def moves(rows):
        return rows[:, :4] if relative else np.abs(np.diff(rows[:, :4], axis=0))

    recorded = np.vstack([moves(a) for a in actions])
    for episode, own in enumerate(actions):
        for rows in [whole(plan, episode), *(plan.chunk(episode, frame)[0] for frame in range(len(own)))]:
            assert (moves(rows) <= recorded.max(axis=0) + 1e-4).all()
            assert (moves(rows) >= np.minimum(recorded.min(axis=0), 0) - 1e-4).all()
            assert set(rows[:, 4]) <= {0, 100}
    assert result.held_back > 0.05


def test_a_brief_gripper_pulse_survives_a_speed_up(tmp_path):
    takes = operators(count=6)
    for take in takes:
        take.actions[[40, 43], 4] = 100
    _, plan = debiased(tmp_path, takes, pace=2, speed_limit=False)
    assert [np.count_nonzero(np.diff(whole(plan, episode)[:, 4])) for episode in range(6)] == [4] * 6


def test_a_target_pace_other_than_the_mean(tmp_path):
    result, _ = debiased(tmp_path, operators(count=6), method="warp", pace=0.8)
    assert result.new_frames / result.frames == pytest.approx(1.25, rel=0.03)


def test_operators_who_agree_are_left_alone(tmp_path):
    result, _ = debiased(tmp_path, [perform(np.random.default_rng(seed), 1, slow=SLOW) for seed in range(6)])
    assert all(abs(outcome.new_frames - outcome.frames) <= 3 for outcome in result.outcomes)
    assert not result.speeds_differ
    assert not result.often_idle


def test_each_task_keeps_its_own_pace(tmp_path):
    takes = operators(count=4, frames=60) + operators(count=4, frames=180) + operators(count=2)
    root = write_takes(tmp_path / "d", takes, tasks=["quick"] * 4 + ["careful"] * 4 + ["rare"] * 2)
    result = demosmith.debias(root, tmp_path / "plan", method="warp")
    lengths = np.array([outcome.new_frames for outcome in result.outcomes])
    assert lengths[4:] / lengths[:4] == pytest.approx(3, rel=0.1)
    assert "fewer than 3: 8, 9" in result.notes[0]
    np.testing.assert_array_equal(
        demosmith.load_plan(tmp_path / "plan").chunk(9, 5)[0], takes[9].actions[5:25].astype("f4")
    )


def test_speed_cannot_leak_in_through_velocities_or_be_memorised(tmp_path):
    """The speeds are all that differs, so an honest model explains none of it before the last chunk."""
    takes = operators(count=10, frames=400)
    states = [np.hstack([curve(t.places), np.gradient(curve(t.places), axis=0) * FPS]) for t in takes]
    demosmith.debias(
        write_dataset(tmp_path / "d", [t.actions for t in takes], states, names=NAMES),
        tmp_path / "plan",
        method="paper",
    )
    frames, episodes = (np.load(tmp_path / "plan" / name) for name in ("frames.npy", "episodes.npy"))
    means = [frames["predicted"][start : start + length - 30].mean() for _, start, length, *_ in episodes.tolist()]
    assert np.std(means) / np.mean(means) < 0.08


def test_reached_poses_replace_commands_except_the_grippers(tmp_path):
    takes = operators(count=4, closes_at=0.5)
    states = [following(take.actions, 4) * [1, 1, 1, 1, 0.6] for take in takes]
    demosmith.debias(
        write_dataset(tmp_path / "d", [t.actions for t in takes], states, names=NAMES),
        tmp_path / "plan",
        method="none",
        reached=True,
    )
    chunk, _ = demosmith.load_plan(tmp_path / "plan").chunk(1, 20, size=60)
    np.testing.assert_allclose(chunk[:, :4], states[1][21:81, :4], atol=1e-4)
    np.testing.assert_array_equal(chunk[:, 4], takes[1].actions[20:80, 4])


def test_reached_poses_in_another_unit_are_refused(tmp_path):
    actions = [take.actions for take in operators(count=4)]
    with pytest.raises(ChannelError, match="same unit"):
        demosmith.debias(
            write_dataset(tmp_path / "d", actions, [np.radians(a) for a in actions], names=NAMES),
            tmp_path / "plan",
            reached=True,
        )


def test_the_rate_comes_from_the_end_effector_where_the_state_has_it(tmp_path):
    takes = operators(count=4)
    states = [np.hstack([take.actions, take.actions[:, :3] / LENGTH]) for take in takes]
    root = write_dataset(
        tmp_path / "d", [t.actions for t in takes], states, names=NAMES, state_names=[*NAMES, "ee.x", "ee.y", "ee.z"]
    )
    assert demosmith.debias(root, tmp_path / "plan").rate_channels == ["ee.x", "ee.y", "ee.z"]


def test_an_annotated_wait_stays_though_only_one_episode_has_it(tmp_path):
    rng = np.random.default_rng(0)
    takes = [perform(rng, 1, pauses=[(0.5, 80)] * (episode < 2)) for episode in range(8)]
    root = write_takes(tmp_path / "d", takes)
    wait = {"0": [{"track": "hold", "start_frame": 58, "end_frame": 143}]}
    edit_json(root / "meta/info.json", lambda info: info.update(instruction_segments=wait))
    plan = demosmith.load_plan(demosmith.debias(root, tmp_path / "plan").plan)
    assert frames_near(whole(plan, 0), 0.5) > 75
    assert frames_near(whole(plan, 1), 0.5) < 10


def test_several_folders_share_one_pace(tmp_path):
    rng = np.random.default_rng(0)
    roots = [write_takes(tmp_path / f"{speed}", [perform(rng, speed) for _ in range(4)]) for speed in (0.8, 1.25)]
    plan = demosmith.debias(roots, tmp_path / "plan", exclude=[5]).plan
    lengths = demosmith.audit(demosmith.export(roots, tmp_path / "merged", plan=plan).out).facts.lengths
    assert len(lengths) == 7
    assert lengths.max() < 1.1 * lengths.min()
