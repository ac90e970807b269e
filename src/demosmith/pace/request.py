"""What is to be debiased, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from demosmith.corpus import Corpus
from demosmith.errors import DatasetError, some_of
from demosmith.motion.channels.file import ChannelsFile
from demosmith.motion.task_groups import FEWEST_EPISODES
from demosmith.pace.model import FittedModel
from demosmith.pace.rate_model.cameras import usable_cameras
from demosmith.retiming.settings import Settings
from demosmith.vision.choice import EncoderChoice


@dataclass(frozen=True)
class Request:
    """With a `saved` model nothing is fitted, and the `settings` are that model's."""

    corpus: Corpus
    episodes: Sequence[int]
    stated: ChannelsFile
    settings: Settings
    encoder: EncoderChoice
    saved: FittedModel | None

    def cameras(self, notes: list[str]) -> list[str]:
        return list(self.saved.rates.students) if self.saved else usable_cameras(self.corpus, self.settings, notes)

    def comparable(self, members: Mapping[str, list[int]], which: str = "") -> dict[str, list[int]]:
        """The tasks whose episodes can be compared with each other, or with those of the saved model."""
        if self.saved:
            if known := {task: own for task, own in members.items() if task in self.saved.task_names}:
                return known
            raise DatasetError(
                f"no episode{which} is of a task that the model knows ({some_of(map(repr, self.saved.tasks), 3)}).\n"
                "Leave --model out to fit one to this dataset."
            )
        if usable := {task: own for task, own in members.items() if len(own) >= FEWEST_EPISODES}:
            return usable
        most = max(map(len, members.values()), default=0)
        pooling = f" If its {len(members)} task labels describe one job, add --pool-tasks." if len(members) > 1 else ""
        raise DatasetError(
            f"pace is compared between episodes of one task, which takes at least {FEWEST_EPISODES}, "
            f"and this dataset has at most {most}{which}.\nRecord more episodes.{pooling}"
        )
