"""All that debiasing learns from a corpus. It is saved with the plan, and can retime episodes recorded later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Floats
from demosmith.compat import Self
from demosmith.corpus import Corpus
from demosmith.errors import PlanError, some_of
from demosmith.pace.alignment import Peers
from demosmith.pace.episodes import EpisodeReader
from demosmith.pace.methods import load_method
from demosmith.pace.methods.base import Parameters
from demosmith.pace.outcome import Outcome, outcome_of
from demosmith.pace.rate_model.model import EpisodeInputs, RateModel
from demosmith.pace.robot import RobotProfile
from demosmith.retiming.timing import frame_rows, timing_of

# An episode's rows of the plan, and what they do to it.
Retimed = tuple[NDArray[np.void], Outcome]


@dataclass(frozen=True)
class TaskModel:
    """`speed` is the median of its episodes'. The `parameters` are the method's."""

    peers: Peers | None
    speed: float
    parameters: Parameters


@dataclass(frozen=True)
class PaceModel:
    """`path_groups` has the outlines of the tasks that share a text and differ in their paths."""

    robot: RobotProfile
    tasks: Mapping[str, TaskModel]
    rate_model: RateModel | None
    path_groups: Mapping[str, Floats]

    @property
    def cameras(self) -> list[str]:
        """Those whose pictures the rate model needs."""
        return list(self.rate_model.cameras) if self.rate_model else []

    def retime(self, corpus: Corpus, plotted: frozenset[int], episodes: Sequence[EpisodeInputs]) -> list[Retimed]:
        """The `plotted` episodes also get the data for the report's charts."""
        reader = EpisodeReader(corpus, self.robot)
        method = load_method(self.robot.settings)
        retimed = []
        for episode in episodes:
            draft = episode.draft
            prediction = None
            if self.rate_model:
                prediction = self.rate_model.predict(episode, self.robot.poses.read(reader.read(draft.index).episode))
            timing, held = method.retime(draft, prediction, self.tasks[episode.task].parameters)
            rows = frame_rows(timing, prediction.rates if prediction else None, draft.gap_clock)
            new_frames = len(timing_of(rows, timing.chunk, 0, not method.whole_episode).episode_clock)
            pace = method.settings.pace
            outcome = outcome_of(draft, timing, held, prediction, pace, draft.index in plotted, new_frames)
            retimed.append((rows, outcome))
        return retimed

    def without_peers(self) -> Self:
        """Enough to `retime`. It is sent with every shard, and the peers of many long tasks take hundreds of MB."""
        return replace(self, tasks={name: replace(task, peers=None) for name, task in self.tasks.items()})

    def check_fits(self, corpus: Corpus) -> None:
        channels = self.robot.channels
        cameras = [camera.name for camera in corpus.cameras if camera.present]
        for what, learnt, found in (
            ("fps", [self.robot.motions.fps], [corpus.fps]),
            ("action", [channel.name for channel in channels.action], corpus.action.names),
            ("state", [channel.name for channel in channels.state], corpus.state.names),
            ("cameras", self.cameras, [name for name in self.cameras if name in cameras]),
        ):
            if list(learnt) != list(found):
                raise PlanError(
                    f"the model is for the {what} {some_of(learnt)}, and this dataset has {some_of(found) or 'none'}.\n"
                    "Leave --model out to fit one to it."
                )
