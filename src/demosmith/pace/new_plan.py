"""A plan that has been worked out: check it, and write its files."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from demosmith.corpus import Corpus
from demosmith.corpus.survey import Survey
from demosmith.files.schemas import stored_form
from demosmith.motion.channels.file import channels_yaml
from demosmith.motion.reached import with_reached_poses
from demosmith.pace.model import PaceModel, Retimed
from demosmith.pace.model_format import save_model
from demosmith.pace.result import DebiasResult
from demosmith.retiming.apply import Retimer
from demosmith.retiming.check import check_retiming
from demosmith.retiming.clock import Clock
from demosmith.retiming.controller import RESPONSE_KEYS
from demosmith.retiming.plan_edits import stored_edits
from demosmith.retiming.plan_format import CHANNELS_FILE, EPISODE, text_hash, write_plan_files
from demosmith.retiming.timing import Timing, frame_rows, timing_of
from demosmith.running.job import Results


@dataclass(frozen=True)
class NewPlan:
    result: DebiasResult
    model: PaceModel
    corpus: Corpus
    survey: Survey
    retimed: Results[list[Retimed]]

    def write(self, folder: Path) -> None:
        result = self.result
        corpus = self.corpus
        channels_text = channels_yaml(result.channels)
        (folder / CHANNELS_FILE).write_text(channels_text, encoding="utf-8")
        header = {
            "demosmith": version("demosmith"),
            "source": {
                "paths": [str(part.root) for part in corpus.parts],
                "fps": corpus.fps,
                "episodes": len(corpus.lengths),
            },
            "edits": stored_edits(corpus, list(self.survey.episodes)),
            "settings": result.settings.to_dict(),
            "chunk": result.chunk,
            "whole_episode": result.method.whole_episode,
            "lag": result.lag,
            "responses": [stored_form(response, RESPONSE_KEYS) for response in result.responses],
            "figures": result.figures(),
            "channels": result.channels.to_dict(),
            "channels_hash": text_hash(channels_text),
        }
        table = np.array(
            [(index, 0, s.length, s.actions_hash, s.states_hash) for index, s in self.survey.episodes.items()], EPISODE
        )
        table["start"] = np.cumsum(table["length"]) - table["length"]
        write_plan_files(folder, header, table, self._frames())
        save_model(self.model, folder)

    def check(self) -> None:
        """Refuse the plan if, on the survey's sample, it would change what a value means."""
        result = self.result
        wanted = {episode.index for episode in self.survey.sample}
        clocks = [
            timing_of(rows, result.chunk, result.lag, not result.method.whole_episode).episode_clock
            for index, rows in zip(self.survey.episodes, self._frames(), strict=True)
            if index in wanted
        ]
        sample = [with_reached_poses(e, result.channels) if result.settings.reached else e for e in self.survey.sample]
        check_retiming(Retimer(self.corpus, result.channels), sample, clocks)

    def _frames(self) -> Iterator[NDArray[np.void]]:
        """Each surveyed episode's rows of the plan. One that was not retimed keeps its recorded clock."""
        changed = {outcome.index for outcome in self.result.outcomes}
        retimed = itertools.chain.from_iterable(self.retimed)
        for index, summary in self.survey.episodes.items():
            if index in changed:
                yield next(retimed)[0]
            else:
                filled = Clock.recorded(summary.length, summary.spans)
                timing = Timing(Clock.recorded(len(filled)), self.result.chunk)
                yield frame_rows(timing, None, None if summary.spans is None else filled)
