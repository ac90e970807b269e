"""What `debias` found and did."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from demosmith.compat import StrEnum
from demosmith.files.display import Shown
from demosmith.motion.channels import Channel, Channels
from demosmith.pace.draft import SETTLING
from demosmith.pace.limits import limited_channels
from demosmith.pace.methods.base import Method
from demosmith.pace.outcome import Outcome
from demosmith.pace.pauses import Pause
from demosmith.retiming.controller import Response
from demosmith.retiming.plan_format import REPORT_FILE
from demosmith.retiming.settings import Inputs, Settings

# Pace is worth removing if the 90th percentile of speed is this many times the 10th, or this share is idle.
NOTABLE_SPREAD = 1.25
NOTABLE_IDLE = 0.05


class Evidence(StrEnum):
    """What shows whether the scene changes."""

    STATE = "state"
    PICTURES = "pictures"


@dataclass(frozen=True)
class DebiasResult(Shown):
    """`outcomes` covers the episodes that were retimed. The others keep their pace, and `notes` names them.

    `missing_frames` are those that the recorder dropped, by the timestamps.
    """

    shown_by = "debias"

    source: Path
    plan: Path
    method: Method
    chunk: int
    fps: float
    lag: float
    frames: int
    missing_frames: int
    channels: Channels
    rate_channels: Sequence[str]
    inputs: Inputs | None
    cameras: Sequence[str]
    responses: Sequence[Response]
    strays: bool
    sees_scene_by: Evidence | None
    images_encoded: int
    episode_speeds: Mapping[int, float]
    tasks: Mapping[int, str]
    outcomes: Sequence[Outcome]
    notes: Sequence[str]

    def __fspath__(self) -> str:
        return str(self.plan)

    def __repr__(self) -> str:
        return f"DebiasResult({str(self.plan)!r}, method={self.settings.method}, episodes={self.episodes})"

    @property
    def settings(self) -> Settings:
        return self.method.settings

    @property
    def report(self) -> Path:
        return self.plan / REPORT_FILE

    @property
    def episodes(self) -> int:
        return len(self.episode_speeds)

    @property
    def new_frames(self) -> int:
        """How many frames an export with this plan has."""
        return self.frames + self.missing_frames + sum(outcome.new_frames - outcome.frames for outcome in self.outcomes)

    @property
    def r2(self) -> float | None:
        return self.r2_of("model")

    def r2_of(self, predictor: str) -> float | None:
        """Held-out R² of the `model`, of the one that sees only the `pose`, or of a `constant`."""
        if not self.inputs:
            return None
        spread = self._totals["rate_squared"] - self._totals["rate"] ** 2 / self._totals["samples"]
        return 1 - self._totals[f"error_{predictor}"] / spread if spread > 0 else None

    @property
    def variance_left(self) -> float | None:
        return self._totals["after"] / self._totals["before"] if self._totals["before"] else None

    @cached_property
    def lengths(self) -> Counter[int]:
        return _summed(outcome.lengths for outcome in self.outcomes)

    @property
    def at_bound(self) -> float | None:
        if self.method.whole_episode:
            return None
        return sum(self.lengths[bound] for bound in set(self.settings.length_range(self.chunk))) / self.lengths.total()

    @property
    def fallback(self) -> float | None:
        """The share of the motion that was timed by the rate model, for want of a good alignment."""
        uses_both = self.method.needs_peer_pace and self.method.needs_rate_model
        return self._totals["fallback"] / self._totals["moving"] if uses_both else None

    @property
    def removed(self) -> Counter[str]:
        return _summed(outcome.removed for outcome in self.outcomes)

    @property
    def kept(self) -> Counter[str]:
        return _summed(outcome.kept for outcome in self.outcomes)

    @property
    def dropped(self) -> float:
        return sum(self._totals[f"removed_{pause}"] for pause in Pause) / self.frames

    @property
    def solved_channels(self) -> list[str]:
        return [self.channels.action[response.column].name for response in self.responses]

    @property
    def idle(self) -> float:
        return self._totals["idle"] / self.frames

    @property
    def held_back(self) -> float:
        return self._totals["held"] / self.frames

    @property
    def pinned(self) -> float:
        """The share of the frames that keep their pace, in a throw or while the scene changes by itself."""
        return self._totals["pinned"] / self.frames

    @property
    def limiters(self) -> dict[str, int]:
        """How many frames each channel held back, most first."""
        names = [channel.name for channel in limited_channels(self.channels)]
        names[len(self.channels.action) :] = [f"{name} (measured)" for name in names[len(self.channels.action) :]]
        counts = _summed(outcome.limiters for outcome in self.outcomes)
        return {"a gripper settling" if at == SETTLING else names[at]: count for at, count in counts.most_common()}

    @property
    def speed_range(self) -> tuple[float, float]:
        """The 10th and 90th percentile of the retimed episodes' speeds."""
        low, high = np.percentile([self.episode_speeds[outcome.index] for outcome in self.outcomes], [10, 90])
        return float(low), float(high)

    @property
    def compares_speeds(self) -> bool:
        return len(set(self.tasks.values())) < len(self.tasks) or self.speed_range != (1, 1)

    @property
    def speeds_differ(self) -> bool:
        return self.speed_range[1] >= NOTABLE_SPREAD * self.speed_range[0]

    @property
    def often_idle(self) -> bool:
        return self.idle >= NOTABLE_IDLE

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return {
            **self.figures(),
            "images_encoded": self.images_encoded,
            "episode_speeds": {str(index): speed for index, speed in self.episode_speeds.items()},
            "episode_changes": {str(outcome.index): outcome.to_dict() for outcome in self.outcomes},
            "scene": self.sees_scene_by and self.sees_scene_by.value,
            "solved_channels": self.solved_channels,
            "channels": list(map(_described, self.channels.action)),
            "state_channels": list(map(_described, self.channels.state)),
            "other_channels": [_described(channel) for column in self.channels.other.values() for channel in column],
            "notes": list(self.notes),
            "plan": str(self.plan),
            "report": str(self.report),
        }

    def figures(self) -> dict[str, Any]:
        return {
            "episodes": self.episodes,
            "retimed_episodes": len(self.outcomes),
            "frames": self.frames,
            "method": self.settings.method.value,
            "chunk": self.chunk,
            "lag": self.lag,
            "inputs": self.inputs and self.inputs.value,
            "variance_left": self.variance_left,
            "at_bound": self.at_bound,
            "r2": self.r2,
            "r2_pose": self.r2_of("pose"),
            "new_frames": self.new_frames,
            "dropped": self.dropped,
            "held_back": self.held_back,
            "fallback": self.fallback,
        }

    @cached_property
    def _totals(self) -> Counter[str]:
        return _summed(outcome.sums for outcome in self.outcomes)


def _described(channel: Channel) -> dict[str, Any]:
    return {"name": channel.name, **channel.details(), "rule": channel.rule.value, "active": channel.active}


def _summed(counts: Iterable[Mapping[Any, Any]]) -> Counter[Any]:
    total: Counter[Any] = Counter()
    for count in counts:
        total.update(count)
    return total
