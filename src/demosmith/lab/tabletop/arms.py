"""Light MuJoCo arms that differ in their kinematics and in their action spaces."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import mujoco
import numpy as np

from demosmith.arrays import Floats
from demosmith.lab.world import FPS
from demosmith.motion.channels import Channel, Kind, Part

SUBSTEPS = 2
DAMPING = 1e-4
SETTLING_TRIES = 40
_GRIPPER = Channel("gripper", Kind.GRIPPER, Part.HAND)
X = "1 0 0"
Y = "0 1 0"
Z = "0 0 1"


@dataclass(frozen=True)
class Joint:
    """It turns about, or slides along, its `axis`. Its link then leads to `reach`. `rest` is a usual position."""

    kind: str
    axis: str
    reach: str
    rest: float = 0


@dataclass(frozen=True)
class Design:
    """Its actions are positions or velocities (`kind`) of its joints or of its hand (`part`)."""

    name: str
    base: str
    chain: Sequence[Joint]
    part: Part
    kind: Kind

    @property
    def action(self) -> list[Channel]:
        count = len(self.chain) if self.part is Part.ARM else 3
        return [*(Channel(f"value_{at}", self.kind, self.part) for at in range(count)), _GRIPPER]

    @property
    def state(self) -> list[Channel]:
        joints = [Channel(f"joint_{at}", Kind.POSITION) for at in range(len(self.chain))]
        return [*joints, *(Channel(axis, Kind.POSITION, Part.END_EFFECTOR) for axis in "xyz"), _GRIPPER]

    @cached_property
    def model(self) -> mujoco.MjModel:
        links = "".join(
            f'<joint name="j{at}" type="{joint.kind}" axis="{joint.axis}" armature="1"/>'
            f'<geom size="0.02" mass="0.2" contype="0" conaffinity="0"/><body pos="{joint.reach}">'
            for at, joint in enumerate(self.chain)
        )
        servos = "".join(f'<position joint="j{at}" kp="1600" dampratio="1"/>' for at in range(len(self.chain)))
        return mujoco.MjModel.from_xml_string(
            f'<mujoco><option timestep="{1 / FPS / SUBSTEPS}" integrator="implicitfast" gravity="0 0 0"/><worldbody>'
            f'<body pos="{self.base}">{links}<site/>{"</body>" * (len(self.chain) + 1)}</worldbody>'
            f"<actuator>{servos}</actuator></mujoco>"
        )

    def __call__(self, hands: Floats) -> "SimulatedArms":
        return SimulatedArms(self, hands)


class SimulatedArms:
    def __init__(self, design: Design, hands: Floats) -> None:
        self._design = design
        self._model = design.model
        self._datas = [mujoco.MjData(self._model) for _ in hands]
        self._scratch = mujoco.MjData(self._model)
        self._targets = np.tile([float(joint.rest) for joint in design.chain], (len(hands), 1))
        for _ in range(SETTLING_TRIES):
            self._targets += (self._joints_for(hands) - self._targets).clip(-0.1, 0.1)
        self._commands = hands.copy()
        for data, targets in zip(self._datas, self._targets, strict=True):
            data.qpos[:] = targets
            mujoco.mj_kinematics(self._model, data)

    @property
    def hands(self) -> Floats:
        return np.array([data.site_xpos[0] for data in self._datas])

    @property
    def joints(self) -> Floats:
        return np.array([data.qpos for data in self._datas])

    def action_for(self, places: Floats) -> Floats:
        wanted, told = (
            (self._joints_for(places), self._targets) if self._design.part is Part.ARM else (places, self._commands)
        )
        return wanted if self._design.kind is Kind.POSITION else (wanted - told) * FPS

    def step(self, values: Floats) -> None:
        told = self._targets if self._design.part is Part.ARM else self._commands
        told[:] = values if self._design.kind is Kind.POSITION else told + values / FPS
        if self._design.part is not Part.ARM:
            self._targets = self._joints_for(self._commands)
        for data, targets in zip(self._datas, self._targets, strict=True):
            data.ctrl[:] = targets
            mujoco.mj_step(self._model, data, SUBSTEPS)
            mujoco.mj_kinematics(self._model, data)

    def _joints_for(self, places: Floats) -> Floats:
        """One step of damped least squares from the present targets: Δq = Jᵀ (J Jᵀ + λ I)⁻¹ Δx."""
        jacobians = np.empty((len(places), 3, self._model.nv))
        reached = np.empty((len(places), 3))
        for row, targets in enumerate(self._targets):
            self._scratch.qpos[:] = targets
            mujoco.mj_kinematics(self._model, self._scratch)
            mujoco.mj_comPos(self._model, self._scratch)
            mujoco.mj_jacSite(self._model, self._scratch, jacobians[row], None, 0)
            reached[row] = self._scratch.site_xpos[0]
        transposed = jacobians.transpose(0, 2, 1)
        pulls = np.linalg.solve(jacobians @ transposed + DAMPING * np.eye(3), (places - reached)[..., None])
        return self._targets + (transposed @ pulls)[..., 0]


def _hinges(*links: tuple[str, str, float]) -> list[Joint]:
    return [Joint("hinge", *link) for link in links]


ELBOW = Design(
    "elbow arm",
    "-0.45 0 0",
    _hinges((Z, "0 0 0.15", 0), (Y, "0.42 0 0", -0.9), (Y, "0.4 0 0", 1.8)),
    Part.ARM,
    Kind.POSITION,
)
WRISTED = Design(
    "four-joint arm",
    "-0.4 0.15 0.1",
    _hinges((Z, "0 0 0.2", -0.3), (Y, "0.35 0 0", -0.8), (Y, "0.3 0 0", 1.3), (Y, "0.2 0 0", 0.8)),
    Part.ARM,
    Kind.POSITION,
)
SCARA = Design(
    "SCARA",
    "0 -0.45 0.3",
    [*_hinges((Z, "0.4 0 0", 0.6), (Z, "0.38 0 0", 1.9)), Joint("slide", Z, "0 0 -0.1")],
    Part.ARM,
    Kind.VELOCITY,
)
POLAR = Design(
    "polar arm",
    "0.5 0 0.3",
    [*_hinges((Z, "0 0 0", 0), (Y, "0 0 0", -0.2)), Joint("slide", X, "-0.5 0 0")],
    Part.END_EFFECTOR,
    Kind.POSITION,
)
GANTRY = Design(
    "gantry", "0 0 0.2", [Joint("slide", axis, "0 0 0") for axis in (X, Y, Z)], Part.END_EFFECTOR, Kind.VELOCITY
)
