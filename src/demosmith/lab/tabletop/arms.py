"""The tabletop's robots: a floating hand, and light MuJoCo arms that differ in kinematics and action space."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import mujoco
import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.operators import FPS, MAX_DELTA
from demosmith.motion.channels import Channel, Kind, Part

SUBSTEPS = 2
DAMPING = 1e-4
IK_ITERATIONS = 40
_GRIPPER = Channel("gripper", Kind.GRIPPER, Part.HAND)
X = "1 0 0"
Y = "0 1 0"
Z = "0 0 1"


@dataclass(frozen=True)
class Joint:
    """A hinge or a slide along `axis`. `reach` is the offset of the next joint, and `rest` a usual position."""

    kind: str
    axis: str
    reach: str
    rest: float = 0


@dataclass(frozen=True)
class ArmSpec:
    """An arm whose actions are positions or velocities (`kind`) of its joints or of its hand (`part`)."""

    name: str
    base: str
    chain: Sequence[Joint]
    part: Part
    kind: Kind

    @property
    def action(self) -> list[Channel]:
        count = len(self.chain) if self.part is Part.ARM else 3
        return [*(Channel(f"value_{index}", self.kind, self.part) for index in range(count)), _GRIPPER]

    @property
    def state(self) -> list[Channel]:
        joints = [Channel(f"joint_{index}", Kind.POSITION) for index in range(len(self.chain))]
        return [*joints, *(Channel(axis, Kind.POSITION, Part.END_EFFECTOR) for axis in "xyz"), _GRIPPER]

    @cached_property
    def model(self) -> mujoco.MjModel:
        links = "".join(
            f'<joint name="j{index}" type="{joint.kind}" axis="{joint.axis}" armature="1"/>'
            f'<geom size="0.02" mass="0.2" contype="0" conaffinity="0"/><body pos="{joint.reach}">'
            for index, joint in enumerate(self.chain)
        )
        servos = "".join(f'<position joint="j{index}" kp="1600" dampratio="1"/>' for index in range(len(self.chain)))
        return mujoco.MjModel.from_xml_string(
            f'<mujoco><option timestep="{1 / FPS / SUBSTEPS}" integrator="implicitfast" gravity="0 0 0"/><worldbody>'
            f'<body pos="{self.base}">{links}<site/>{"</body>" * (len(self.chain) + 1)}</worldbody>'
            f"<actuator>{servos}</actuator></mujoco>"
        )


class FloatingHands:
    """Hands with no arm. They take deltas, and close half of the gap to their command in each frame."""

    def __init__(self, hands: Floats) -> None:
        self.hands = hands.copy()
        self.joints = hands[:, :0]
        self._commands = hands.copy()

    def action_for(self, positions: Floats) -> Floats:
        return (positions - self._commands) / MAX_DELTA

    def step(self, values: Floats) -> None:
        self._commands += MAX_DELTA * values.clip(-1, 1)
        self.hands = (self.hands + self._commands) / 2


class SimulatedArms:
    def __init__(self, spec: ArmSpec, hands: Floats) -> None:
        self._spec = spec
        self._model = spec.model
        self._datas = [mujoco.MjData(self._model) for _ in hands]
        self._scratch = mujoco.MjData(self._model)
        self._targets = np.tile([float(joint.rest) for joint in spec.chain], (len(hands), 1))
        for _ in range(IK_ITERATIONS):
            self._targets += (self._joints_for(hands) - self._targets).clip(-0.1, 0.1)
        self._commands = self._targets if spec.part is Part.ARM else hands.copy()
        for data, targets in zip(self._datas, self._targets, strict=True):
            data.qpos[:] = targets
            mujoco.mj_kinematics(self._model, data)

    @property
    def hands(self) -> Floats:
        return np.array([data.site_xpos[0] for data in self._datas])

    @property
    def joints(self) -> Floats:
        return np.array([data.qpos for data in self._datas])

    def action_for(self, positions: Floats) -> Floats:
        """The action that takes the hands towards these positions, as teleoperation computes it."""
        wanted = self._joints_for(positions) if self._spec.part is Part.ARM else positions
        return wanted if self._spec.kind is Kind.POSITION else (wanted - self._commands) * FPS

    def step(self, values: Floats) -> None:
        self._commands[:] = values if self._spec.kind is Kind.POSITION else self._commands + values / FPS
        if self._spec.part is not Part.ARM:
            self._targets = self._joints_for(self._commands)
        for data, targets in zip(self._datas, self._targets, strict=True):
            data.ctrl[:] = targets
            mujoco.mj_step(self._model, data, SUBSTEPS)
            mujoco.mj_kinematics(self._model, data)

    def _joints_for(self, positions: Floats) -> Floats:
        """One step of damped least squares from the present targets: Δq = Jᵀ (J Jᵀ + λ I)⁻¹ Δx."""
        jacobians = np.empty((len(positions), 3, self._model.nv))
        reached = np.empty((len(positions), 3))
        for row, targets in enumerate(self._targets):
            self._scratch.qpos[:] = targets
            mujoco.mj_kinematics(self._model, self._scratch)
            mujoco.mj_comPos(self._model, self._scratch)
            mujoco.mj_jacSite(self._model, self._scratch, jacobians[row], None, 0)
            reached[row] = self._scratch.site_xpos[0]
        transposed = jacobians.transpose(0, 2, 1)
        weights = np.linalg.solve(jacobians @ transposed + DAMPING * np.eye(3), (positions - reached)[..., None])
        return self._targets + (transposed @ weights)[..., 0]


def _hinges(*links: tuple[str, str, float]) -> list[Joint]:
    return [Joint("hinge", *link) for link in links]


ELBOW = ArmSpec(
    "elbow arm",
    "-0.45 0 0",
    _hinges((Z, "0 0 0.15", 0), (Y, "0.42 0 0", -0.9), (Y, "0.4 0 0", 1.8)),
    Part.ARM,
    Kind.POSITION,
)
WRISTED = ArmSpec(
    "four-joint arm",
    "-0.4 0.15 0.1",
    _hinges((Z, "0 0 0.2", -0.3), (Y, "0.35 0 0", -0.8), (Y, "0.3 0 0", 1.3), (Y, "0.2 0 0", 0.8)),
    Part.ARM,
    Kind.POSITION,
)
SCARA = ArmSpec(
    "SCARA",
    "0 -0.45 0.3",
    [*_hinges((Z, "0.4 0 0", 0.6), (Z, "0.38 0 0", 1.9)), Joint("slide", Z, "0 0 -0.1")],
    Part.ARM,
    Kind.VELOCITY,
)
POLAR = ArmSpec(
    "polar arm",
    "0.5 0 0.3",
    [*_hinges((Z, "0 0 0", 0), (Y, "0 0 0", -0.2)), Joint("slide", X, "-0.5 0 0")],
    Part.END_EFFECTOR,
    Kind.POSITION,
)
GANTRY = ArmSpec(
    "gantry", "0 0 0.2", [Joint("slide", axis, "0 0 0") for axis in (X, Y, Z)], Part.END_EFFECTOR, Kind.VELOCITY
)
