import numpy as np
import pytest
from gym_pusht.envs import PushTEnv
from metaworld.env_dict import ALL_V3_ENVIRONMENTS

import demosmith
from demosmith.corpus import open_corpus
from demosmith.lab.manipulation import Actions, Replay, record
from demosmith.lab.operators import Pacing, demonstrate
from demosmith.lab.policies import Examples, Head, Policy, Size
from demosmith.lab.pusht import Table
from demosmith.lab.tasks import TASKS
from demosmith.lab.world import HAND, LARGEST_STEP, THING, world_of

pytestmark = [pytest.mark.lab, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.mark.parametrize("task", TASKS)
def test_a_demonstration_also_succeeds_in_meta_worlds_own_step(task):
    demo = demonstrate(world_of(task), Pacing.OPERATOR, seed=7, number=2)
    ended = world_of(task).observe()
    env = ALL_V3_ENVIRONMENTS[TASKS[task].scene]()
    env._set_task_called, env._freeze_rand_vec, env._partially_observable, env.seeded_rand_vec = (
        True,
        False,
        False,
        True,
    )
    for attempt in range(5):
        if world_of(task).draw_start(7, 0, 2, attempt) is demo.start:
            env.np_random = np.random.default_rng((7, 0, 2, attempt))
    env.reset_model()
    for command in demo.commands:
        seen, *_, info = env.step(np.append((command[:3] - env.data.mocap_pos[0]) / LARGEST_STEP, command[3]))
    assert info["success"]
    np.testing.assert_allclose(seen[:3], ended[HAND], atol=0.005)
    np.testing.assert_allclose(seen[4:7], ended[THING], atol=0.01)


def test_operators_vary_as_people_do_and_never_stand_exactly_still():
    spreads = []
    for task in TASKS:
        demos = [demonstrate(world_of(task), Pacing.OPERATOR, 1000, number) for number in range(50)]
        lengths = [len(demo.commands) for demo in demos]
        spreads.append(max(lengths) / min(lengths))
        assert all(np.diff(demo.commands[:, :3], axis=0).any(axis=1).all() for demo in demos)
    assert np.mean(spreads) == pytest.approx(2.7, abs=0.2)


def test_the_ceiling_follows_the_same_path():
    slow, steady = (
        demonstrate(world_of("hammer"), pacing, 0, 0).commands[:, :3] for pacing in (Pacing.OPERATOR, Pacing.STEADY)
    )
    assert len(slow) > 1.3 * len(steady)
    assert np.linalg.norm(steady[:, None] - slow, axis=2).min(axis=1).max() < 0.01


@pytest.mark.parametrize(
    ("method", "sees_scene", "succeeds"), [("warp", False, True), ("uniform", True, True), ("uniform", False, False)]
)
def test_erasing_the_needed_pause_is_punished(tmp_path, method, sees_scene, succeeds):
    world = world_of("fill-and-place")
    demos = [demonstrate(world, Pacing.OPERATOR, 1000, number) for number in range(6)]
    recorded = record(tmp_path / "d", "fill", demos, Actions.ABSOLUTE)
    (tmp_path / "channels.yaml").write_text("{}" if sees_scene else "state: {filled: {active: false}}")
    plan = demosmith.debias(recorded, tmp_path / "plan", method=method, channels=tmp_path / "channels.yaml").plan
    retimed, outcomes = open_corpus(demosmith.export(recorded, tmp_path / "out", plan=plan).out), []
    for index, demo in enumerate(demos):
        world.restart(demo.start)
        for *place, grip in retimed.episode(index).actions:
            world.step(np.array(place), grip)
        outcomes.append(world.succeeded())
    assert outcomes == [succeeds] * 6


@pytest.mark.parametrize("actions", Actions)
def test_retimed_episodes_replay(actions):
    assert Replay("peg-insert-side", 1000, actions).run() == {"recorded": [True] * 12, "retimed": [True] * 12}


@pytest.mark.parametrize(("head", "spread"), [(Head.FLOW, 1), (Head.REGRESSION, 0)])
def test_only_the_flow_policy_keeps_two_modes(head, spread):
    rng = np.random.default_rng(0)
    inputs, modes = rng.uniform(-1, 1, (2000, 1)), rng.choice([-1, 1], (2000, 1))
    chunks = np.hstack([3 * inputs, modes])[:, None].repeat(4, axis=1)
    policy = Policy(Examples(inputs, chunks, np.zeros((2000, 4), bool)), head, Size(800), seed=0)
    drawn = np.array([policy.chunk(np.array([0.5]))[2] for _ in range(60)])
    assert drawn[:, 0].mean() == pytest.approx(1.5, abs=0.1)
    assert drawn[:, 1].std() == pytest.approx(spread, abs=0.2)


def test_the_push_t_table_steps_as_gym_pusht_does_and_replays_the_humans(demos):
    corpus, table, reference = open_corpus(demos / "pusht_v30"), Table(), Table()
    for episode in map(corpus.episode, range(10)):
        table.restart(episode.states[0])
        table.push(episode.actions[:-1])
        assert np.linalg.norm(table.observe()[2:4] - episode.states[-1, 2:4]) < 5
    reference.restart(episode.states[0])
    for action in episode.actions[:-1]:
        seen, *_, info = PushTEnv.step(reference._env, action)
    np.testing.assert_allclose(table.observe(), seen, atol=1e-3)
    assert table.coverage() == pytest.approx(info["coverage"])
