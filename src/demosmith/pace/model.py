"""All that debiasing learns from a corpus. It is saved with the plan, and can retime episodes recorded later."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Floats
from demosmith.corpus import Corpus
from demosmith.errors import PlanError, some_of
from demosmith.pace.episodes import Recording, Yardstick
from demosmith.pace.methods import retime
from demosmith.pace.model_format import archive_version, read_archive, write_archive
from demosmith.pace.outcome import Outcome, outcome_of
from demosmith.pace.rate_model.model import RateModel, Subject
from demosmith.pace.targets import Target, TaskPace
from demosmith.retiming.plan import Plan
from demosmith.retiming.plan_format import HEADER_FILE, MODEL_FILE
from demosmith.retiming.timing import frame_rows, timing_of

# The fields of these dataclasses, and of those within them, are the format.
FORMAT_VERSION = 2


@dataclass(frozen=True)
class FittedModel:
    """`speed` is the corpus's mean while moving. `path_groups` has the outlines of the tasks that share a text."""

    yardstick: Yardstick
    tasks: Mapping[str, TaskPace]
    speed: float
    rates: RateModel
    path_groups: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def task_names(self) -> set[str]:
        """With the names of those that are split by path."""
        return {*self.tasks, *self.path_groups}

    def retime(
        self, corpus: Corpus, drawn: frozenset[int], subjects: Sequence[Subject]
    ) -> list[tuple[NDArray[np.void], Outcome]]:
        """Each episode's rows of the plan, and what they do. The `drawn` ones get a portrait for the report."""
        recording, settings, retimed = Recording(corpus, self.yardstick), self.yardstick.settings, []
        for subject in subjects:
            draft = subject.draft
            predictions = self.rates.predictions(subject, recording.episode(draft.index), self.yardstick.poses)
            task, tempered = self.tasks[subject.task], partial(self.rates.reliance.tempered, subject.task)
            target = Target(task.duration, self.speed, task.factor(draft), tempered)
            timing, held = retime(draft, predictions["model"], target, settings, corpus.fps)
            rows = frame_rows(timing, predictions["model"], draft.filled)
            new_frames = len(timing_of(rows, timing.chunk, 0, timing.lengths is not None).episode_clock)
            outcome = outcome_of(draft, timing, held, predictions, settings.pace, draft.index in drawn, new_frames)
            retimed.append((rows, outcome))
        return retimed

    def without_peers(self) -> Self:
        """Enough to `retime`. It is sent with every shard, and the peers of many long tasks take hundreds of MB."""
        return replace(self, tasks={name: replace(own, peers=None) for name, own in self.tasks.items()})

    def check_fits(self, corpus: Corpus) -> None:
        channels, cameras = self.yardstick.channels, [camera.name for camera in corpus.cameras if camera.present]
        for what, learnt, found in (
            ("fps", [self.yardstick.motions.fps], [corpus.fps]),
            ("action", [channel.name for channel in channels.action], corpus.action.names),
            ("state", [channel.name for channel in channels.state], corpus.state.names),
            ("cameras", list(self.rates.students), [name for name in self.rates.students if name in cameras]),
        ):
            if list(learnt) != list(found):
                raise PlanError(
                    f"the model is for the {what} {some_of(learnt)}, and this dataset has {some_of(found) or 'none'}.\n"
                    "Leave --model out to fit one to it."
                )

    def save(self, folder: Path) -> None:
        # In another dataset, a peer's number means another episode.
        tasks = {
            name: replace(own, peers=own.peers and replace(own.peers, episodes=(-1,) * len(own.peers.episodes)))
            for name, own in self.tasks.items()
        }
        write_archive(folder / MODEL_FILE, replace(self, tasks=tasks), FORMAT_VERSION)


def load_model(place: Path) -> FittedModel:
    """From a plan's folder, or from a copy of its model file."""
    path = place / MODEL_FILE if place.is_dir() else place
    if (place / HEADER_FILE).is_file():
        Plan(place)  # it refuses a plan whose channels were corrected since
    try:
        if archive_version(path) > FORMAT_VERSION:
            raise PlanError(f"{path} was written by a newer demosmith.\nUpgrade demosmith.")
        return read_archive(path, FittedModel)
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise PlanError(f"{path} is missing, or is no saved model.\nGive --model the folder of a plan.") from error
