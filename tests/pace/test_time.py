"""Dropped frames, and what keeps its pace: throws, pours, and tasks that share a text."""

import json

import numpy as np
import pytest

import demosmith
from demosmith.corpus.gaps import frame_spans, without_false_gaps
from demosmith.errors import UsageError
from tests.builders import CAMERA, edit_parquet, number_in, write_dataset
from tests.exporting.test_export import decoded
from tests.planted import FPS, NAMES, curve, following, operators, perform, write_takes
from tests.retiming.rows import episodes_of, retimed
from tests.trainers.test_debiased import loader

FRAMES = np.arange(200)
RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "timestamps",
    [
        np.round(FRAMES / 30, 2),
        np.round(FRAMES / 30, 1),
        FRAMES / 27.5,
        FRAMES / 30 + RNG.uniform(-0.012, 0.012, 200),
        np.cumsum(RNG.uniform(0.95, 1.25, 200)) / 30,
        FRAMES / 30 + 0.03 * (FRAMES == 50),
        FRAMES / 30 + 3600 * (FRAMES > 50),
        FRAMES % 120 / 30,
        FRAMES * 0.0,
    ],
)
def test_rounding_jitter_drift_and_a_clock_that_was_set_are_no_dropped_frames(timestamps):
    assert frame_spans(timestamps, 30) is None


@pytest.mark.parametrize("jitter", [0, 0.003])
@pytest.mark.parametrize(
    "kept", [FRAMES[::2], FRAMES[::3], np.delete(FRAMES, [40, 90, 91, 92]), FRAMES[FRAMES % 5 > 0]]
)
def test_dropped_frames_are_found(kept, jitter):
    spans = frame_spans(kept / 30 + np.random.default_rng(1).uniform(-jitter, jitter, len(kept)), 30)
    np.testing.assert_allclose(np.cumsum(spans)[:-1], kept[1:] - kept[0], atol=0.3)


@pytest.mark.parametrize("row", [0, 90, 198])
def test_a_gap_holds_time_only_if_the_robot_moved_on(row):
    spans, places = np.where(row == FRAMES, 30.0, 1.0), curve(np.linspace(0, 0.5, 229))
    assert without_false_gaps(spans, places[:200]) is None
    assert without_false_gaps(spans, np.delete(places, range(row + 1, row + 30), axis=0)).sum() == 229


@pytest.fixture(scope="module")
def gapped(tmp_path_factory):
    """One motion six times. Episode 4 has every second frame, and 5 lacks a stretch."""
    places, frames = curve(np.linspace(0, 1, 81))[:, :3], np.arange(81)
    whole = np.column_stack([places[:, :2], FPS * np.gradient(places[:, 2])])
    kept = [frames] * 4 + [frames[::2], np.delete(frames, range(30, 34))]
    names = [*NAMES[:2], "base_vx"]
    actions = [whole[own] + [1e-3 * n, 0, 0] for n, own in enumerate(kept)]
    source = write_dataset(tmp_path_factory.mktemp("gapped") / "d", actions, names=names, video="libx264")

    def stamp(rows):
        for row in rows:
            row["timestamp"] = kept[row["episode_index"]][row["frame_index"]] / FPS

    edit_parquet(source / "data/chunk-000/file-000.parquet", stamp)
    return source, whole, kept


def test_an_export_fills_dropped_frames_in(tmp_path, gapped):
    source, whole, kept = gapped
    result = demosmith.export(source, tmp_path / "out")
    assert (result.videos_encoded, "dropped frames, which are filled in: 4, 5" in result.notes[0]) == (2, True)
    for rows in episodes_of(result.out):
        assert (np.abs(rows["action"] - whole).mean(axis=0) < 0.02 * np.ptp(whole, axis=0)).all()
    shown = np.array([number_in(frame.to_ndarray(format="rgb24")) for frame in decoded(result.out)[4 * 81 : 5 * 81]])
    assert np.abs(kept[4][shown - 4000] - np.arange(81)).max() == 1
    assert result.cameras == [CAMERA]


@pytest.mark.parametrize("method", ["floor", "warp", "paper"])
def test_an_episode_that_dropped_frames_is_no_fast_operator(tmp_path, gapped, method):
    source, whole, _ = gapped
    result = demosmith.debias(source, tmp_path / "plan", method=method, encoder="none")
    exported = episodes_of(demosmith.export(source, tmp_path / "out", plan=result.plan, cameras=[]).out)
    assert list(result.episode_speeds.values()) == pytest.approx([1] * 6, abs=0.02)
    assert [len(rows["action"]) for rows in exported] == pytest.approx([81] * 6, abs=3)
    assert sum(len(rows["action"]) for rows in exported) == result.new_frames
    chunk = demosmith.load_plan(result.plan).chunk(4, 10)[0]
    assert (np.abs(chunk - whole[20:40]).mean(axis=0) < 0.06 * np.ptp(whole, axis=0)).all()


def test_the_audit_names_dropped_frames_and_measures_one_speed(gapped):
    result = demosmith.audit(gapped[0])
    assert [own.episodes for own in result.findings if own.id in ("dropped-frames", "timestamps")] == [[4, 5]]
    assert list(result.facts.relative_speeds().values()) == pytest.approx([1] * 6, abs=0.02)


def test_debiased_serves_the_frames_that_were_dropped(tmp_path):
    take = operators(count=1)[0].actions
    source = write_dataset(tmp_path / "d", [take, take + 0.01, take[::2]], names=NAMES)
    halved = lambda rows: [row.update(timestamp=row["frame_index"] / 10) for row in rows if row["episode_index"] == 2]  # noqa: E731
    edit_parquet(source / "data/chunk-000/file-000.parquet", halved)
    served = demosmith.Debiased(loader(source, [2]), demosmith.debias(source, tmp_path / "plan").plan)
    assert len(served) == pytest.approx(len(take), abs=3)


@pytest.mark.parametrize("method", ["floor", "warp", "uniform"])
def test_a_throw_keeps_its_speed_and_the_carry_before_it_does_not(tmp_path, method):
    actions, speeds = [], np.linspace(5, 9, 6)
    for speed, frames in zip(speeds, (70, 130, 90, 150, 110, 80), strict=True):
        carry = curve(np.linspace(0, 0.3, frames))
        swing = carry[-1] + speed * np.arange(1, 70 // speed)[:, None] * [1, 0, 0, 0]
        arm = np.pad(np.vstack([carry, swing]), [(0, 8), (0, 0)], "edge")
        actions.append(np.column_stack([arm, np.interp(np.arange(len(arm)) - len(arm), [-13, -11], [0, 80])]))
    exported = retimed(
        write_dataset(tmp_path / "d", actions, list(map(following, actions)), names=NAMES), method=method
    )
    released = [np.diff(rows["action"][:, 0])[np.argmax(rows["action"][:, 4] > 20) - 1] for rows in exported]
    np.testing.assert_allclose(released, speeds, rtol=0.01)
    assert np.ptp([len(rows["action"]) for rows in exported]) < 25


@pytest.mark.parametrize(
    ("column", "noise"), [("observation.environment_state", 0), ("scale", 0.01), ("force", 0), (None, 0)]
)
def test_a_hold_stays_while_the_scene_changes_and_goes_once_it_does_not(tmp_path, column, noise):
    rng = np.random.default_rng(0)
    takes = [perform(rng, speed, frames=60, idle=(0, 200)) for speed in (0.7, 1, 1.2, 1.4)]
    levels = [np.clip(np.arange(n := len(t.actions)) - n + 200, 0, 100) / 100 + rng.normal(0, noise, n) for t in takes]
    actions = [take.actions for take in takes]
    if column:
        source = write_takes(tmp_path / "d", takes, more={column: levels})
    else:
        states = [np.column_stack([following(own), level]) for own, level in zip(actions, levels, strict=True)]
        source = write_dataset(tmp_path / "d", actions, states, names=NAMES)
    plan = demosmith.load_plan(demosmith.debias(source, tmp_path / "plan").plan)
    for episode in range(4):
        durations = plan.planned(episode).timing.clock.durations
        assert durations[-200:-100].sum() == pytest.approx(100, abs=3)
        assert durations[-100:].sum() < 45


@pytest.mark.parametrize("tremor", [0, 0.05])
def test_a_hesitation_with_an_object_in_hand_still_goes(tmp_path, tremor):
    rng = np.random.default_rng(0)
    takes = [perform(rng, 1, pauses=[(place, 40)]) for place in (0.2, 0.4, 0.6, 0.8)]
    for take in takes:
        take.actions[:, :3] += tremor * np.sin(0.8 * np.arange(len(take.actions)))[:, None]
    more = {"observation.environment_state": [following(take.actions)[:, :3] / 100 for take in takes]}
    result = demosmith.debias(write_takes(tmp_path / "d", takes, more=more), tmp_path / "plan")
    assert result.removed["hesitation"] > 0.8 * 160


@pytest.mark.parametrize("told_by", ["id", "path"])
def test_tasks_that_share_a_text_keep_a_pace_each(tmp_path, told_by):
    takes = operators(count=4, frames=40) + operators(count=4, frames=140)
    for take in takes[4:] if told_by == "path" else ():
        take.actions = take.actions[::-1].copy()
    more = (
        {"task_id": [np.full(len(take.actions), at // 4) for at, take in enumerate(takes)]} if told_by == "id" else {}
    )
    source = write_takes(tmp_path / "d", takes, more=more)
    result = demosmith.debias(source, tmp_path / "plan")
    assert [own.new_frames for own in result.outcomes] == pytest.approx([42] * 4 + [146] * 4, rel=0.2)
    assert [own.episodes for own in demosmith.audit(source).findings if own.id == "shared-task-text"] == [[*range(8)]]
    again = demosmith.debias(source, tmp_path / "again", model=result.plan, episodes=[1, 6])
    assert [own.new_frames for own in again.outcomes] == pytest.approx([42, 146], rel=0.2)
    pooled = demosmith.debias(source, tmp_path / "pooled", pool_tasks=True)
    assert pooled.outcomes[0].new_frames > 55


def test_fast_and_slow_operators_of_one_task_are_not_two_tasks(tmp_path):
    source = write_takes(tmp_path / "d", operators(count=4, frames=50) + operators(count=4, frames=110))
    assert demosmith.debias(source, tmp_path / "plan").notes == []


def test_the_summary_says_how_many_episodes_were_retimed(tmp_path, run):
    source = write_takes(tmp_path / "d", operators(count=7, frames=40), tasks=["stack"] * 3 + list("abcd"))
    warp = "--method", "warp"
    assert "Retimed 3 of the episodes; 4 left as recorded" in run("debias", source, "--out", tmp_path / "a", *warp)[1]
    assert json.loads(run("debias", source, "--out", tmp_path / "b", "--json", *warp)[1])["retimed_episodes"] == 3


def test_an_option_is_used_or_refused(tmp_path, run):
    source, out = write_takes(tmp_path / "d", operators(count=3, frames=40)), tmp_path / "out"
    paper = demosmith.debias(source, tmp_path / "paper", method="paper").plan
    with pytest.raises(UsageError, match="brings its own"):
        demosmith.debias(source, out, model=paper, method="warp")
    for arguments, message in [
        (["--model", paper, "--method", "warp"], "brings its own"),
        (["--model", paper, "--device", "cuda"], "--device would have no effect"),
        (["--bounds", "0.6", "1.4"], "--bounds belongs"),
        (["--encoder", "none", "--cameras", "top"], "--cameras would have no effect"),
    ]:
        status, _, err = run("debias", source, "--out", out, *arguments)
        assert (status, message in err) == (2, True)
    assert run("debias", source, "--out", out, "--model", paper, "--method", "paper")[0] == 0
