"""Solved commands, replayed through a controller that is written out here."""

import numpy as np
import pytest

import demosmith
from tests.builders import write_dataset
from tests.planted import NAMES, following, operators
from tests.retiming.rows import episodes_of
from tests.trainers.test_debiased import loader

DELTAS = ["delta_x", "delta_y", "delta_z"]


def driven(targets):
    """A spring and a damper for each joint, of different strengths."""
    stiffness = np.array([0.12, 0.2, 0.3])
    position, velocity = targets[0].astype(float), np.zeros(3)
    positions = []
    for target in targets:
        positions.append(position)
        velocity = velocity + stiffness * (target - position) - 0.85 * velocity
        position = position + velocity
    return np.array(positions)


def targets_of(actions, start, relative):
    return start + np.cumsum(actions, axis=0) if relative else actions


def recording(root, relative, robot=driven):
    paths = [take.actions[:, :3] for take in operators(count=8, idle=True, pauses=[(0.3, 12)], slow=(0.6, 0.7, 0.3))]
    actions = [np.diff(path, axis=0, prepend=path[:1]) for path in paths] if relative else paths
    names = {"names": DELTAS, "state_names": list("xyz")} if relative else {"names": NAMES[:3]}
    return write_dataset(root, actions, list(map(robot, paths)), **names)


@pytest.mark.parametrize("relative", [False, True])
def test_solved_commands_produce_the_states_that_they_are_stored_with(tmp_path, relative):
    source = recording(tmp_path / "d", relative)
    errors = []
    for name, options in (("solved", {}), ("plain", {"lag": 0})):
        result = demosmith.debias(source, tmp_path / name, pace=1.2, **options)
        assert len(result.solved_channels) == 3 * (name == "solved")
        exported = episodes_of(demosmith.export(source, tmp_path / f"{name} out", plan=result.plan).out)
        pairs = [(rows["action"], rows["observation.state"]) for rows in exported]
        errors.append(np.mean([np.abs(driven(targets_of(a, s[0], relative)) - s).mean() for a, s in pairs]))
    assert errors[0] < errors[1] / 8


@pytest.mark.parametrize("relative", [False, True])
def test_every_route_serves_the_same_commands_within_the_recorded_limits(tmp_path, relative):
    source = recording(tmp_path / "d", relative)
    plan = demosmith.load_plan(demosmith.debias(source, tmp_path / "plan", pace=2).plan)
    recorded = [rows["action"] for rows in episodes_of(source)]
    exported = [
        rows["action"] for rows in episodes_of(demosmith.export(source, tmp_path / "out", plan=plan.folder).out)
    ]
    served = [sample["action"] for sample in demosmith.Debiased(loader(source), plan)]
    np.testing.assert_allclose(
        [np.array(own.tolist()).reshape(-1, 3)[0] for own in served], np.vstack(exported), atol=1e-4
    )
    np.testing.assert_allclose(plan.chunk(1, 0, size=30)[0], exported[1][:30], atol=1e-4)

    def largest(episodes):
        return np.max([np.abs(own if relative else np.diff(own, axis=0)).max(axis=0) for own in episodes], axis=0)

    assert (largest(exported) <= largest(recorded) + 0.02).all()
    for old, new in zip(recorded, exported, strict=True):
        np.testing.assert_allclose(*(targets_of(own, 0, relative)[-1] for own in (old, new)), atol=1e-3)


def test_a_command_that_presses_keeps_its_offset(tmp_path):
    """The first joint meets a stop."""
    source = recording(tmp_path / "d", False, lambda path: np.minimum(driven(path), [path[:, 0].max() - 4, 999, 999]))
    result = demosmith.debias(source, tmp_path / "plan")
    assert NAMES[0] in result.solved_channels
    for rows in episodes_of(demosmith.export(source, tmp_path / "out", plan=result.plan).out):
        assert rows["action"][:, 0].max() - rows["observation.state"][:, 0].max() == pytest.approx(4, abs=1)


def test_nothing_is_solved_where_the_state_is_too_late_for_a_controller(tmp_path):
    source = recording(tmp_path / "d", False, lambda path: following(path, 26))
    result = demosmith.debias(source, tmp_path / "plan")
    assert (result.lag, result.solved_channels) == (0, [])


def test_a_response_that_differs_between_episodes_is_not_used(tmp_path):
    lags = iter([1, 9] * 4)
    source = recording(tmp_path / "d", False, lambda path: path[np.maximum(np.arange(len(path)) - next(lags), 0)])
    assert demosmith.debias(source, tmp_path / "plan").solved_channels == []
