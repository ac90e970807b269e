"""A Meta-World scene, stepped without its reward code and restarted from snapshots, which is several times faster."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import mujoco
import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS

from demosmith.arrays import Floats
from demosmith.lab.tasks import FILL_FRAMES, SPOUT, SPOUT_RADIUS, TASKS

# A step is 12.5 ms of physics. The arm and gripper take as many steps to respond as real ones do at 20 fps.
FPS = 20
LARGEST_STEP = 0.01  # metres
_PHYSICS = mujoco.mjtState.mjSTATE_INTEGRATION
_SCENE_FIELDS = ("_target_pos", "obj_init_pos", "init_tcp", "objHeight", "heightTarget", "maxPlacingDist")

STATE_NAMES = ("ee.x", "ee.y", "ee.z", "gripper", "ee.vx", "ee.vy", "ee.vz")
SCENE_NAMES = ("object.x", "object.y", "object.z", "goal.x", "goal.y", "goal.z", "filled")
HAND = slice(0, 3)
GRIPPER = 3
VELOCITY = slice(4, 7)
THING = slice(7, 10)
GOAL = slice(10, 13)
FILLED = 13


@dataclass(frozen=True)
class Start:
    physics: Floats
    bodies: Floats
    sites: Floats
    fields: dict[str, Any]


class World:
    """An observation is the state followed by the scene. A command is a place for the hand, and a grip."""

    def __init__(self, task: str) -> None:
        self.task = TASKS[task]
        self._env = env = ALL_V3_ENVIRONMENTS[self.task.scene]()
        env._set_task_called = True
        env._freeze_rand_vec = False
        env._partially_observable = False
        env.seeded_rand_vec = True
        self._model = env.model
        self._data = env.data
        self._pristine = self._model.body_pos.copy(), self._model.site_pos.copy()
        self._hand = self._data.body("hand").xpos
        self.draw_start = lru_cache(4096)(self._draw_start)

    def _draw_start(self, *seed: int) -> Start:
        env = self._env
        self._model.body_pos[:], self._model.site_pos[:] = self._pristine
        mujoco.mj_resetData(self._model, self._data)
        mujoco.mj_forward(self._model, self._data)
        env.np_random = np.random.default_rng(seed)
        env.reset_model()
        physics = np.empty(mujoco.mj_stateSize(self._model, _PHYSICS))
        mujoco.mj_getState(self._model, self._data, physics, _PHYSICS)
        fields = {name: np.copy(value) for name in _SCENE_FIELDS if (value := getattr(env, name, None)) is not None}
        return Start(physics, self._model.body_pos.copy(), self._model.site_pos.copy(), fields)

    def restart(self, start: Start) -> Floats:
        self._model.body_pos[:] = start.bodies
        self._model.site_pos[:] = start.sites
        mujoco.mj_setState(self._model, self._data, start.physics, _PHYSICS)
        mujoco.mj_forward(self._model, self._data)
        vars(self._env).update({name: np.copy(value) for name, value in start.fields.items()})
        self._before = self._hand.copy()
        self._filled = 0.0
        return self.observe()

    @property
    def command(self) -> Floats:
        """Where the hand is being told to be."""
        return np.array(self._data.mocap_pos[0])

    def step(self, place: Floats, grip: float) -> None:
        """As Meta-World's `step`: the command moves at most a centimetre along each axis."""
        command = self._data.mocap_pos[0]
        command += np.minimum(np.maximum(place - command, -LARGEST_STEP), LARGEST_STEP)
        np.minimum(np.maximum(command, self._env.mocap_low), self._env.mocap_high, out=command)
        self._data.ctrl[:] = grip, -grip
        self._before = self._hand.copy()
        mujoco.mj_step(self._model, self._data, self._env.frame_skip)
        if self.task.fills and np.linalg.norm(self._env._get_pos_objects() - SPOUT) < SPOUT_RADIUS:
            self._filled = min(self._filled + 1 / FILL_FRAMES, 1.0)

    def observe(self) -> Floats:
        opening = np.linalg.norm(self._data.body("rightclaw").xpos - self._data.body("leftclaw").xpos) / 0.1
        velocity = (self._hand - self._before) * FPS
        thing = self._env._get_pos_objects()[:3]
        return np.concatenate([self._hand, [min(opening, 1)], velocity, thing, self._env._target_pos, [self._filled]])

    def succeeded(self) -> bool:
        """Meta-World's own test, and a full cup where there is one."""
        _, info = self._env.evaluate_state(self._env._get_obs(), np.zeros(4, np.float32))
        return bool(info["success"]) and (not self.task.fills or self._filled > 0.999)


@lru_cache(len(TASKS))
def world_of(task: str) -> World:
    return World(task)
