"""Pictures of the tabletop, rendered by MuJoCo in software with no antialiasing."""

import mujoco
import numpy as np
from PIL import Image

from demosmith.arrays import Floats, Picture
from demosmith.lab.tabletop.simulator import GOAL, HAND, OBJECT

_SCENE = """
<mujoco>
  <visual><quality offsamples="0" shadowsize="0" numslices="12" numstacks="6"/><headlight ambient=".5 .5 .5"/></visual>
  <worldbody>
    <camera pos="0 -0.25 0.6" xyaxes="1 0 0 0 0.92 0.39" fovy="42"/>
    <geom type="plane" size="1 1 1" rgba=".45 .45 .42 1"/>
    <body mocap="true"><geom type="sphere" size=".008" pos="0 0 .03" rgba=".2 .3 1 1"/></body>
    <body mocap="true"><geom type="box" size=".014 .014 .014" rgba="1 .15 .1 1"/></body>
    <body mocap="true"><geom type="cylinder" size=".02 .002" pos="0 0 -.02" rgba=".1 .9 .2 1"/></body>
  </worldbody>
</mujoco>
"""


class TabletopCamera:
    def __init__(self, side: int) -> None:
        self._model = mujoco.MjModel.from_xml_string(_SCENE)
        self._data = mujoco.MjData(self._model)
        self._renderer = mujoco.Renderer(self._model, side, side)

    def pictures(self, observations: Floats, side: int) -> Picture:
        """Returns (N, side, side, 3). A larger render is shrunk with a filter, as training pipelines do."""
        images = map(self._render, observations)
        return np.array([image.resize((side, side), Image.Resampling.BILINEAR) for image in images])

    def close(self) -> None:
        self._renderer.close()

    def _render(self, observation: Floats) -> Image.Image:
        self._data.mocap_pos[:] = observation[HAND], observation[OBJECT], observation[GOAL]
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_camlight(self._model, self._data)
        self._renderer.update_scene(self._data, camera=0)
        return Image.fromarray(self._renderer.render())
