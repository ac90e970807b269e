import json

import numpy as np
import pytest
from gym_pusht.envs import PushTEnv
from metaworld.env_dict import ALL_V3_ENVIRONMENTS

import demosmith
from demosmith.corpus import open_corpus
from demosmith.lab.datasets import Samples
from demosmith.lab.manipulation import ActionSpace, MetaWorldReplay, record
from demosmith.lab.metaworld_sim import HAND, OBJECT, SCENE_NAMES, demonstrate, simulator_for
from demosmith.lab.operators import MAX_DELTA, SPEEDS, Pacing
from demosmith.lab.policies import MlpPolicy, Objective
from demosmith.lab.pusht import PushTSim
from demosmith.lab.tasks import TASKS

pytestmark = [pytest.mark.lab, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.mark.parametrize("task", TASKS)
def test_a_demonstration_also_succeeds_in_meta_worlds_own_step(task):
    demo = demonstrate(simulator_for(task), Pacing.OPERATOR, seed=7, number=2)
    ended = simulator_for(task).observe()
    env = ALL_V3_ENVIRONMENTS[TASKS[task].scene]()
    env._set_task_called = env.seeded_rand_vec = True
    env._freeze_rand_vec = env._partially_observable = False
    for attempt in range(5):
        if simulator_for(task).draw_start(7, 0, 2, attempt) is demo.start:
            env.np_random = np.random.default_rng((7, 0, 2, attempt))
    env.reset_model()
    for command in demo.commands:
        seen, *_, info = env.step(np.append((command[:3] - env.data.mocap_pos[0]) / MAX_DELTA, command[3]))
    assert info["success"]
    np.testing.assert_allclose(seen[:3], ended[HAND], atol=0.005)
    np.testing.assert_allclose(seen[4:7], ended[OBJECT], atol=0.01)


@pytest.mark.parametrize(("pacing", "exponent"), [(Pacing.OPERATOR, -0.7), (Pacing.PHASE, 0), (Pacing.STEADY, 0)])
def test_durations_follow_the_operators_speed_only_under_that_pacing(pacing, exponent):
    """Waits take as long for everyone, so the duration falls more slowly than 1 / speed."""
    lengths = [len(demonstrate(simulator_for("hammer"), pacing, 0, number).commands) for number in range(36)]
    slope, _ = np.polyfit(np.log(np.tile(SPEEDS, 6)), np.log(lengths), 1)
    assert slope == pytest.approx(exponent, abs=0.25)


def test_the_ceiling_follows_the_same_path():
    slow, steady = (
        demonstrate(simulator_for("hammer"), pacing, 0, 0).commands[:, :3]
        for pacing in (Pacing.OPERATOR, Pacing.STEADY)
    )
    assert len(slow) > 1.3 * len(steady)
    assert np.linalg.norm(steady[:, None] - slow, axis=2).min(axis=1).max() < 0.01


@pytest.mark.parametrize(
    ("method", "sees_scene", "succeeds"),
    [("floor", True, True), ("floor", False, True), ("uniform", True, True), ("uniform", False, False)],
)
def test_erasing_the_needed_pause_is_punished(tmp_path, method, sees_scene, succeeds):
    sim = simulator_for("fill-and-place")
    demos = [demonstrate(sim, Pacing.OPERATOR, 1000, number) for number in range(6)]
    recorded = record(tmp_path / "d", "fill", demos, ActionSpace.ABSOLUTE)
    hidden = {} if sees_scene else {"state": {name: {"active": False} for name in SCENE_NAMES}}
    (tmp_path / "channels.yaml").write_text(json.dumps(hidden))
    plan = demosmith.debias(recorded, tmp_path / "plan", method=method, channels=tmp_path / "channels.yaml").plan
    retimed, outcomes = open_corpus(demosmith.export(recorded, tmp_path / "out", plan=plan).out), []
    for index, demo in enumerate(demos):
        sim.reset(demo.start)
        for *place, grip in retimed.episode(index).actions:
            sim.step(np.array(place), grip)
        outcomes.append(sim.succeeded())
    assert outcomes == [succeeds] * 6


@pytest.mark.parametrize("actions", ActionSpace)
def test_retimed_episodes_replay(actions):
    assert MetaWorldReplay("peg-insert-side", 1000, actions).run() == {"recorded": [True] * 12, "retimed": [True] * 12}


@pytest.mark.parametrize(("objective", "spread"), [(Objective.FLOW, 1), (Objective.REGRESSION, 0)])
def test_only_the_flow_policy_keeps_two_modes(objective, spread):
    rng = np.random.default_rng(0)
    inputs, modes = rng.uniform(-1, 1, (2000, 1)), rng.choice([-1, 1], (2000, 1))
    chunks = np.hstack([3 * inputs, modes])[:, None].repeat(4, axis=1)
    samples = Samples(inputs, chunks, np.zeros((2000, 4), bool))
    drawn = MlpPolicy(samples, 0, objective).fit(samples, 800).predict(np.full((60, 1), 0.5))[:, 2]
    assert drawn[:, 0].mean() == pytest.approx(1.5, abs=0.1)
    assert drawn[:, 1].std() == pytest.approx(spread, abs=0.2)


def test_the_push_t_simulator_steps_as_gym_pusht_does_and_replays_the_humans(demos):
    corpus, sim, reference = open_corpus(demos / "pusht_v30"), PushTSim(), PushTSim()
    for episode in map(corpus.episode, range(10)):
        sim.reset(episode.states[0])
        sim.push(episode.actions[:-1])
        assert np.linalg.norm(sim.observe()[2:4] - episode.states[-1, 2:4]) < 5
    reference.reset(episode.states[0])
    for action in episode.actions[:-1]:
        seen, *_, info = PushTEnv.step(reference._env, action)
    np.testing.assert_allclose(sim.observe(), seen, atol=1e-3)
    assert sim.coverage() == pytest.approx(info["coverage"])
