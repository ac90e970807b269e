"""An SO-100 in MuJoCo carries a cube past an obstacle into a bin. Its operators moved the hand's target by key."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.people.world import World

FRAME_SECONDS = 0.1
HAND_ORIENTATION = (-0.005226, 0.005228, 0.707087, 0.707087)
# In metres.
CUBE_SPREAD = 0.006
OBSTACLE_SPREAD = 0.01
BIN_HALF_WIDTH = 0.05
BIN_HEIGHT = 0.04
_JAW = 5
_CUBE = slice(6, 9)


class So100World(World):
    """An observation is the hand's position, the jaw's angle, the cube's position, and the obstacle's x and y."""

    axes = 3

    def __init__(self, scene: Path) -> None:
        self._model = mujoco.MjModel.from_xml_path(str(scene))
        self._data = mujoco.MjData(self._model)
        self._obstacle = self._model.body("obstacle").pos
        self._usual_obstacle = self._obstacle.copy()
        self._keyframe = self._model.key("student_start")

    def restore(self, fields: Mapping[str, Any], observation: Floats) -> None:
        self._reset(np.array(fields["start_qpos"]), np.array(fields["obstacle_pos"]))

    def start_afresh(self, fields: Mapping[str, Any], rng: np.random.Generator) -> None:
        qpos = self._keyframe.qpos.copy()
        qpos[_CUBE][:2] += rng.normal(0, CUBE_SPREAD, 2)
        self._reset(qpos, self._usual_obstacle + np.array([rng.normal(0, OBSTACLE_SPREAD), 0, 0]))

    def step(self, action: Floats) -> None:
        self._data.mocap_pos[0] = action[:3]
        self._data.ctrl[_JAW] = action[3]
        mujoco.mj_step(self._model, self._data, round(FRAME_SECONDS / self._model.opt.timestep))

    def observe(self) -> Floats:
        qpos = self._data.qpos
        return np.concatenate([self._data.site("ee_site").xpos, [qpos[_JAW]], qpos[_CUBE], self._obstacle[:2]])

    def score(self) -> float:
        cube = self._data.qpos[_CUBE]
        offset = cube[:2] - self._data.site("bin_center").xpos[:2]
        return float(np.abs(offset).max() < BIN_HALF_WIDTH and 0 < cube[2] < BIN_HEIGHT)

    def inputs(self, observations: Floats) -> Floats:
        return np.hstack([observations, observations[:, 4:7] - observations[:, :3]])

    def _reset(self, qpos: Floats, obstacle: Floats) -> None:
        mujoco.mj_resetDataKeyframe(self._model, self._data, self._keyframe.id)
        self._data.ctrl[:] = *self._data.qpos[:_JAW], 0
        self._data.qpos[:] = qpos
        self._data.mocap_quat[0] = HAND_ORIENTATION
        self._obstacle[:] = obstacle
        mujoco.mj_forward(self._model, self._data)
