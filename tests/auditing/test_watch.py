"""Which takes to watch, and where the grasps lie."""

import json
import re

import numpy as np
import pytest

import demosmith
from tests.mishaps import FUMBLES
from tests.performed import FPS, OBJECT, performed


def kinds(watched):
    return [reason.kind for reason in watched.reasons]


@pytest.mark.parametrize("kind", FUMBLES)
def test_a_failure_of_normal_length_comes_first_with_its_reason(tmp_path, kind):
    takes = performed(3)
    length = len(takes.actions[7])
    FUMBLES[kind](takes, np.random.default_rng(0), 7)
    first = demosmith.audit(takes.write(tmp_path / "d")).watch[0]
    assert (len(takes.actions[7]), first.episode, kind in kinds(first)) == (length, 7, True)


def test_length_alone_is_no_reason(tmp_path):
    takes = performed(3)
    for episode, pace in ((4, 0.5), (9, 1.3)):
        takes.resample(episode, np.arange(0, len(takes.actions[episode]) - 1, pace))
    assert demosmith.audit(takes.write(tmp_path / "d")).watch == []


def test_reasons_have_their_moments_and_findings_come_first(tmp_path, run):
    takes = performed(3)
    takes.rearrange(2, np.sort(np.append(np.arange(len(takes.actions[2])), [4 * FPS] * 6 * FPS)))
    takes.states[5][:, 5] = takes.actions[5][:, 5]
    takes.actions[11][:, 5] = takes.states[11][:, 5] = 1
    root = takes.write(tmp_path / "d")
    watch = json.loads(run("audit", root, "--json")[1])["watch"]
    moments = {entry["episode"]: entry["moments"][0] for entry in watch}
    assert {episode: own["kind"] for episode, own in moments.items()} == {
        11: "never-grasps",
        2: "stall",
        5: "empty-grasp",
    }
    assert (watch[0]["episode"], moments[2]["frames"]) == (11, pytest.approx([4 * FPS, 10 * FPS], abs=FPS / 2))
    assert "Watch these 3 of 24:" in (output := run("audit", root)[1])
    assert all(entry["reasons"][0] in output for entry in watch)


def test_takes_are_compared_within_their_task(tmp_path):
    takes = performed(places=[(0, 0)] * 19 + [(60, -50)] * 5)
    takes.tasks = ["near"] * 19 + ["far"] * 5
    assert demosmith.audit(takes.write(tmp_path / "d")).watch == []


def test_the_region_without_grasps_is_named(tmp_path, run):
    grid = [(x, y) for x in np.linspace(-30, 30, 6) for y in np.linspace(-30, 30, 6) if x < 10 or y < 10]
    root = performed(places=grid).write(tmp_path / "d")
    grasps, releases = demosmith.audit(root).coverage
    assert (grasps.event, releases.event, grasps.axes) == (
        "grasp",
        "release",
        ["shoulder_pan.pos", "shoulder_lift.pos"],
    )
    np.testing.assert_allclose(grasps.points, OBJECT[:2] + np.array(grid), atol=1)
    (thin,) = grasps.thin
    assert (thin.count, [*thin.low, *thin.high]) == (0, pytest.approx([-20, 30, 0, 50], abs=1))
    assert re.search(r"shoulder_pan.pos -\S+ to \S+, shoulder_lift.pos \S+ to \S+: 0 grasps", run("audit", root)[1])


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("blocked", [False, True])
def test_a_grasp_is_told_from_a_release_whichever_way_the_gripper_counts(tmp_path, inverted, blocked):
    takes = performed()
    for actions, states in zip(takes.actions, takes.states, strict=True):
        states[:, 5] = states[:, 5] if blocked else actions[:, 5]
        for values in (actions, states) if inverted else ():
            values[:, 5] = 60 - values[:, 5]
    grasps, _ = demosmith.audit(takes.write(tmp_path / "d")).coverage
    assert np.median(grasps.points[:, 0]) == pytest.approx(OBJECT[0], abs=5)
