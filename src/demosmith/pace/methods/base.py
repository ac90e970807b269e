"""What every retiming method is: it says what it needs, learns from each task, and then times each episode."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from demosmith.arrays import Floats, Mask
from demosmith.motion.task_groups import MIN_EPISODES
from demosmith.pace.draft import Draft, DraftSummary
from demosmith.pace.rate_model.model import Prediction
from demosmith.retiming.clock import Clock
from demosmith.retiming.settings import Settings
from demosmith.retiming.timing import Timing

# No step is stretched by more than this, before --pace.
MAX_STRETCH = 4.0
# What a method has learnt of one task. It is saved with the model, so the names are part of that format.
Parameters = Mapping[str, float]


@dataclass(frozen=True)
class Method(ABC):
    settings: Settings

    drops_pauses_by_default: ClassVar[bool] = False
    # Whether it reads `Draft.peer_pace`, for which every episode is aligned with its task's peers.
    needs_peer_pace: ClassVar[bool] = False
    # Whether it is given a `prediction`. The rate model is tested on other episodes, so it needs a few of each task.
    needs_rate_model: ClassVar[bool] = False
    # Whether it gives each episode one clock, or else each chunk a length of its own.
    whole_episode: ClassVar[bool] = False

    @property
    def drops_pauses(self) -> bool:
        return self.drops_pauses_by_default if self.settings.drop_pauses is None else self.settings.drop_pauses

    @property
    def min_episodes(self) -> int:
        return MIN_EPISODES if self.needs_rate_model else 1

    def needs_pictures(self, unaligned: float) -> bool:
        """Whether pictures are worth encoding for the rate model, if this share of the motion matches no peer's."""
        return False

    def fit(self, tasks: Mapping[str, Sequence[DraftSummary]]) -> dict[str, Parameters]:
        """The parameters of each task, from the summaries of its episodes."""
        return {task: {} for task in tasks}

    @abstractmethod
    def retime(self, draft: Draft, prediction: Prediction | None, parameters: Parameters) -> tuple[Timing, Mask]:
        """An episode's timing, and the frames at which a speed limit held it back."""


class ClockMethod(Method):
    """A method that chooses how long each step lasts. Pinned steps and the speed limits overrule it."""

    whole_episode = True

    @abstractmethod
    def durations(self, draft: Draft, prediction: Prediction | None, parameters: Parameters) -> Floats:
        """(N,): the new duration of each step, in frames."""

    def retime(self, draft: Draft, prediction: Prediction | None, parameters: Parameters) -> tuple[Timing, Mask]:
        durations = np.where(draft.pinned, 1, self.durations(draft, prediction, parameters)).astype(np.float64)
        held = draft.moving & (draft.min_durations > durations + 1e-6)
        clock = Clock.from_durations(np.maximum(durations, draft.min_durations))
        return Timing(clock, self.settings.chunk_at(draft.fps)), held
