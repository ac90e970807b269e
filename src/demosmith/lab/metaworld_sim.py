"""A Meta-World scene, stepped without its reward code and restarted from snapshots, which is several times faster."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import mujoco
import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS

from demosmith.arrays import Floats
from demosmith.errors import DemosmithError
from demosmith.lab.operators import FPS, MAX_DELTA, Operator, Pacing
from demosmith.lab.tasks import FILL_FRAMES, SPOUT, SPOUT_RADIUS, TASKS

MAX_TRIES = 20
_PHYSICS = mujoco.mjtState.mjSTATE_INTEGRATION
_SCENE_FIELDS = ("_target_pos", "obj_init_pos", "init_tcp", "objHeight", "heightTarget", "maxPlacingDist")

STATE_NAMES = ("ee.x", "ee.y", "ee.z", "gripper", "ee.vx", "ee.vy", "ee.vz")
SCENE_NAMES = ("object.x", "object.y", "object.z", "goal.x", "goal.y", "goal.z", "filled")
HAND = slice(0, 3)
GRIPPER = 3
VELOCITY = slice(4, 7)
OBJECT = slice(7, 10)
GOAL = slice(10, 13)
FILLED = 13


@dataclass(frozen=True)
class Snapshot:
    physics: Floats
    bodies: Floats
    sites: Floats
    fields: dict[str, Any]


class MetaWorldSim:
    """An observation is the state followed by the scene. A command is a position for the hand, and a grip."""

    def __init__(self, task: str) -> None:
        self.task = TASKS[task]
        self._env = env = ALL_V3_ENVIRONMENTS[self.task.scene]()
        env._set_task_called = True
        env._freeze_rand_vec = False
        env._partially_observable = False
        env.seeded_rand_vec = True
        self._model = env.model
        self._data = env.data
        self._initial_layout = self._model.body_pos.copy(), self._model.site_pos.copy()
        self._hand = self._data.body("hand").xpos
        self.draw_start = lru_cache(4096)(self._draw_start)

    def _draw_start(self, *seed: int) -> Snapshot:
        env = self._env
        self._model.body_pos[:], self._model.site_pos[:] = self._initial_layout
        mujoco.mj_resetData(self._model, self._data)
        mujoco.mj_forward(self._model, self._data)
        env.np_random = np.random.default_rng(seed)
        env.reset_model()
        physics = np.empty(mujoco.mj_stateSize(self._model, _PHYSICS))
        mujoco.mj_getState(self._model, self._data, physics, _PHYSICS)
        fields = {name: np.copy(value) for name in _SCENE_FIELDS if (value := getattr(env, name, None)) is not None}
        return Snapshot(physics, self._model.body_pos.copy(), self._model.site_pos.copy(), fields)

    def reset(self, start: Snapshot) -> Floats:
        self._model.body_pos[:] = start.bodies
        self._model.site_pos[:] = start.sites
        mujoco.mj_setState(self._model, self._data, start.physics, _PHYSICS)
        mujoco.mj_forward(self._model, self._data)
        vars(self._env).update({name: np.copy(value) for name, value in start.fields.items()})
        self._previous_hand = self._hand.copy()
        self._filled = 0.0
        return self.observe()

    @property
    def command(self) -> Floats:
        """The commanded position of the hand."""
        return np.array(self._data.mocap_pos[0])

    def step(self, position: Floats, grip: float) -> None:
        """As in Meta-World's `step`, the command moves at most a centimetre along each axis."""
        command = self._data.mocap_pos[0]
        command += np.minimum(np.maximum(position - command, -MAX_DELTA), MAX_DELTA)
        np.minimum(np.maximum(command, self._env.mocap_low), self._env.mocap_high, out=command)
        self._data.ctrl[:] = grip, -grip
        self._previous_hand = self._hand.copy()
        mujoco.mj_step(self._model, self._data, self._env.frame_skip)
        if self.task.fills and np.linalg.norm(self._env._get_pos_objects() - SPOUT) < SPOUT_RADIUS:
            self._filled = min(self._filled + 1 / FILL_FRAMES, 1.0)

    def observe(self) -> Floats:
        opening = np.linalg.norm(self._data.body("rightclaw").xpos - self._data.body("leftclaw").xpos) / 0.1
        velocity = (self._hand - self._previous_hand) * FPS
        obj = self._env._get_pos_objects()[:3]
        return np.concatenate([self._hand, [min(opening, 1)], velocity, obj, self._env._target_pos, [self._filled]])

    def grasp_offset(self) -> Floats:
        return self._hand - self._env._get_pos_objects()[:3]

    def succeeded(self) -> bool:
        """Whether Meta-World's test of success holds, and any cup is full."""
        _, info = self._env.evaluate_state(self._env._get_obs(), np.zeros(4, np.float32))
        return bool(info["success"]) and (not self.task.fills or self._filled > 0.999)


simulator_for = lru_cache(len(TASKS))(MetaWorldSim)


@dataclass(frozen=True)
class MetaWorldDemo:
    """`commands` (N, 4), the `observations` (N, 14) before each, and the commanded position at the start."""

    start: Snapshot
    origin: Floats
    observations: Floats
    commands: Floats


def demonstrate(sim: MetaWorldSim, pacing: Pacing, seed: int, number: int) -> MetaWorldDemo:
    """Record demonstration `number` of a seed. As in a real recording, failed attempts are discarded."""
    for attempt in range(MAX_TRIES):
        key = (seed, 0, number, attempt)
        start = sim.draw_start(*key)
        observations = [sim.reset(start)]
        origin = sim.command
        waypoints = sim.task.script(observations[0][OBJECT], observations[0][GOAL])
        commands = []
        for position, grip in Operator(pacing, number, key).perform(origin, waypoints, sim.grasp_offset):
            sim.step(position, grip)
            commands.append([*sim.command, grip])
            observations.append(sim.observe())
        if sim.succeeded():
            return MetaWorldDemo(start, origin, np.array(observations[:-1]), np.array(commands))
    raise DemosmithError(
        f"the simulated operator failed {MAX_TRIES} times in a row.\n"
        "Use the versions of Meta-World and MuJoCo in uv.lock."
    )
