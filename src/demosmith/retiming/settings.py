"""What a user can choose about debiasing."""

import math
from dataclasses import dataclass
from typing import Any

from demosmith.compat import Self, StrEnum
from demosmith.errors import UsageError
from demosmith.files.schemas import stored_form, stored_keys

LONGEST_CHUNK = 2000
SETTINGS_KEYS = stored_keys(
    "method chunk bounds pace drop_pauses speed_limit reached lag encoder inputs cameras picture_every pool_tasks seed"
)


class MethodName(StrEnum):
    """Each has a module of the same name in `demosmith.pace.methods`."""

    FLOOR = "floor"
    WARP = "warp"
    PAPER = "paper"
    UNIFORM = "uniform"
    EQUAL_DURATION = "equal-duration"
    NONE = "none"


class Inputs(StrEnum):
    """What the rate model sees. `pose` and `both` include the task."""

    IMAGES = "images"
    POSE = "pose"
    BOTH = "both"


@dataclass(frozen=True)
class Settings:
    """The options of `debias`; `docs/method.md` explains them. None leaves a choice to the data and method."""

    method: MethodName = MethodName.FLOOR
    chunk: int | None = None
    bounds: tuple[float, float] = (0.5, 1.5)
    pace: float = 1.0
    drop_pauses: bool | None = None
    speed_limit: bool = True
    reached: bool = False
    lag: float | None = None
    encoder: str = "siglip"
    inputs: Inputs | None = None
    cameras: tuple[str, ...] | None = None
    picture_every: float | None = None
    pool_tasks: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        # Callers may pass plain strings and lists.
        try:
            object.__setattr__(self, "method", MethodName(self.method))
            object.__setattr__(self, "inputs", self.inputs and Inputs(self.inputs))
        except ValueError as error:
            raise UsageError(f"{error}.\nMethods: {', '.join(MethodName)}. Inputs: {', '.join(Inputs)}.") from error
        object.__setattr__(self, "bounds", tuple(self.bounds))
        object.__setattr__(self, "cameras", self.cameras and tuple(self.cameras))
        if self.chunk is not None and not 2 <= self.chunk <= LONGEST_CHUNK:
            raise UsageError(
                f"--chunk is {self.chunk}.\nGive the policy's chunk size, from 2 to {LONGEST_CHUNK} frames."
            )
        if not 0 < self.bounds[0] <= 1 <= self.bounds[1] <= 10:
            raise UsageError(
                f"--bounds are {self.bounds[0]:g} and {self.bounds[1]:g}.\n"
                "Give a lower one above 0 and at most 1, and an upper one from 1 to 10."
            )
        if not 0.1 <= self.pace <= 10:
            raise UsageError(f"--pace is {self.pace:g}.\nGive a multiple of the mean pace, from 0.1 to 10.")
        if self.picture_every is not None and not 0 <= self.picture_every < math.inf:
            raise UsageError(f"--picture-every is {self.picture_every:g}.\nGive seconds, or 0 for every frame.")
        if self.lag is not None and not 0 <= self.lag <= LONGEST_CHUNK:
            raise UsageError(f"--lag is {self.lag:g}.\nGive the frames by which the robot trails its commands, or 0.")
        if self.seed < 0:
            raise UsageError(f"--seed is {self.seed}.\nGive a whole number of 0 or more.")
        if self.encoder.lower() == "none" and self.inputs in (Inputs.IMAGES, Inputs.BOTH):
            raise UsageError(
                f"--inputs {self.inputs} needs an encoder.\nLeave out --encoder none, or use --inputs pose."
            )

    @property
    def uses_cameras(self) -> bool:
        return self.encoder.lower() != "none" and self.inputs is not Inputs.POSE

    def to_dict(self) -> dict[str, Any]:
        return stored_form(self, SETTINGS_KEYS)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(**{SETTINGS_KEYS[key]: value for key, value in stored.items()})

    def chunk_at(self, fps: float) -> int:
        """The chunk size: one second unless it was chosen."""
        return self.chunk or max(round(fps), 2)

    def length_range(self, chunk: int) -> tuple[int, int]:
        """The shortest and longest L of the paper's rule."""
        low, high = (round(bound * chunk, 9) for bound in self.bounds)
        return max(math.ceil(low), 2), math.floor(high)
