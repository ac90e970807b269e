"""Debiasing from end to end: survey, speeds, drafts, rate model, timings.

Whatever has a value for each frame stays on disk between the stages, and is streamed from one to the next.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from demosmith.corpus import Corpus, Episode
from demosmith.corpus.channels import Kind
from demosmith.corpus.channels.infer import infer_channels
from demosmith.corpus.shards import cut, regrouped, run_on
from demosmith.corpus.survey import Survey, survey
from demosmith.errors import some_of
from demosmith.jobs import Job, Results
from demosmith.pace.alignment import Peers
from demosmith.pace.cameras import choose_inputs
from demosmith.pace.draft import Draft, draft_episode
from demosmith.pace.fitted import FittedModel
from demosmith.pace.model import assign_folds
from demosmith.pace.outcome import Outcome
from demosmith.pace.predictions import Subject, fit_rate_model
from demosmith.pace.recording import MOST_PEERS, Recording, Yardstick, by_task
from demosmith.pace.request import FEWEST_EPISODES, Request
from demosmith.pace.result import DebiasResult
from demosmith.pace.targets import Gist, TaskPace, mean_rate
from demosmith.pace.vision.student import Student, View
from demosmith.retiming.plan_format import EPISODE, FRAME, write_plan_files
from demosmith.retiming.settings import Inputs, Method

FRAMES_A_SHARD, MOST_DRAWN = 60_000, 250


@dataclass(frozen=True)
class MadePlan:
    result: DebiasResult
    model: FittedModel
    corpus: Corpus
    survey: Survey
    retimed: Results[list[tuple[NDArray[np.void], Outcome]]]

    def write(self, folder: Path) -> None:
        result, corpus = self.result, self.corpus
        header = {
            "demosmith": version("demosmith"),
            "source": {
                "paths": [str(part.root) for part in corpus.parts],
                "fps": corpus.fps,
                "episodes": len(corpus.lengths),
            },
            "settings": asdict(result.settings),
            "chunk": result.chunk,
            "lag": result.lag,
            "figures": result.figures(),
            "channels": result.channels.to_dict(),
        }
        table = np.array(
            [(index, 0, s.length, s.actions_hash, s.states_hash) for index, s in self.survey.episodes.items()], EPISODE
        )
        table["start"] = np.cumsum(table["length"]) - table["length"]
        write_plan_files(folder, header, table, self._frames())
        self.model.save(folder)

    def _frames(self) -> Iterator[NDArray[np.void]]:
        changed, retimed = (
            {outcome.index for outcome in self.result.outcomes},
            itertools.chain.from_iterable(self.retimed),
        )
        for index, summary in self.survey.episodes.items():
            if index in changed:
                yield next(retimed)[0]
            else:
                rows = np.zeros(summary.length, FRAME)
                rows["time"], rows["length"], rows["predicted"] = np.arange(len(rows)), self.result.chunk, np.nan
                yield rows


class Planner:
    def __init__(self, request: Request, job: Job) -> None:
        self._request, self._job = request, job
        self._corpus, self._settings, self._saved = request.corpus, request.settings, request.saved
        self._notes: list[str] = []
        self._cameras = request.cameras(self._notes)
        self._views: Iterable[Sequence[View]] = itertools.repeat(())
        self._encoded = 0

    def plan(self, out: Path) -> MadePlan:
        corpus, saved = self._corpus, self._saved
        surveyed = survey(corpus, self._request.episodes, self._job)
        tasks = {index: "" if self._settings.pool_tasks else own.task for index, own in surveyed.episodes.items()}
        recording, speeds, members = self._measure(surveyed, tasks)
        shards = cut(corpus.lengths, sorted(itertools.chain(*members.values())), FRAMES_A_SHARD)
        peers = self._peers(recording, members, speeds, len(shards))
        work = ([(index, peers[tasks[index]]) for index in shard] for shard in shards)
        drafted = run_on(self._job, corpus, partial(_draft, recording), work, "Aligning", len(shards))
        gists = {draft.index: gist for shard in drafted for draft, gist in shard}

        inputs = (
            saved.rates.inputs
            if saved
            else choose_inputs(self._settings, self._cameras, list(gists.values()), self._notes)
        )
        students = self._look(members) if inputs is not Inputs.POSE else {}
        folds = (
            {}
            if saved
            else assign_folds({index: tasks[index] for index in gists}, np.random.default_rng(self._settings.seed))
        )

        def subjects() -> Iterator[Subject]:
            for (draft, _), views in zip(itertools.chain.from_iterable(drafted), self._views, strict=False):
                yield Subject(draft, tasks[draft.index], folds.get(draft.index), views)

        means = {task: mean_rate([gists[n] for n in own]) for task, own in members.items()}
        model = saved or FittedModel(
            recording.yardstick,
            {
                task: TaskPace.fit(peers[task], [speeds[n] for n in own], [gists[n] for n in own])
                for task, own in members.items()
            },
            sum(gist.distance for gist in gists.values()) / sum(gist.moving for gist in gists.values()),
            fit_rate_model(recording, members, means, subjects(), inputs, students, self._job),
        )
        drawn = frozenset(list(gists)[:: (len(gists) - 1) // MOST_DRAWN + 1])
        retimed = run_on(
            self._job,
            corpus,
            partial(model.without_peers().retime, corpus, drawn),
            regrouped(subjects(), shards),
            "Retiming",
            len(shards),
        )
        yardstick = model.yardstick
        result = DebiasResult(
            source=corpus.root,
            plan=out,
            settings=self._settings,
            chunk=yardstick.chunk,
            fps=corpus.fps,
            lag=yardstick.lag,
            frames=surveyed.frames,
            channels=yardstick.channels,
            rate_channels=yardstick.motions.gauge.names,
            inputs=inputs,
            cameras=list(model.rates.students),
            images_encoded=self._encoded,
            episode_speeds=_relative_speeds(speeds, tasks, model),
            tasks=tasks,
            outcomes=[outcome for shard in retimed for _, outcome in shard],
            notes=[*self._left_alone(yardstick, speeds, gists), *self._notes, *sorted(corpus.notes)],
        )
        return MadePlan(result, model, corpus, surveyed, retimed)

    def _measure(
        self, surveyed: Survey, tasks: Mapping[int, str]
    ) -> tuple[Recording, dict[int, float], dict[str, list[int]]]:
        """Also each episode's speed, and the episodes of each task that can be retimed."""
        corpus, saved = self._corpus, self._saved
        self._request.comparable(by_task(tasks, tasks))
        yardstick = saved.yardstick if saved else self._yardstick(surveyed.sample)
        recording, speeds = Recording(corpus, yardstick).measured(cut(corpus.lengths, tasks, FRAMES_A_SHARD), self._job)
        moving = by_task(tasks, (index for index, speed in speeds.items() if speed))
        members = self._request.comparable(moving, " in which the robot moves")
        # The limits stay a saved model's, so that an episode's timing does not depend on which others come with it.
        return Recording(corpus, yardstick) if saved else recording, speeds, members

    def _yardstick(self, sample: Sequence[Episode]) -> Yardstick:
        channels = infer_channels(self._corpus, sample, self._request.stated)
        return Yardstick.fit(channels, sample, self._settings, self._corpus.fps)

    def _peers(
        self, recording: Recording, members: Mapping[str, Sequence[int]], speeds: Mapping[int, float], shard_count: int
    ) -> Mapping[str, Peers | None]:
        if self._saved:
            return {task: self._saved.tasks[task].peers for task in members}
        if not (self._settings.method is Method.WARP or self._settings.drops_pauses):
            return dict.fromkeys(members)
        ranked = [sorted(own, key=speeds.__getitem__) for own in members.values()]
        sizes = {at: sum(self._corpus.lengths[index] for index in own[:MOST_PEERS]) for at, own in enumerate(ranked)}
        # Peers lie scattered and are slow to read, so workers that are running anyway share them out finely.
        frames = FRAMES_A_SHARD // (4 if shard_count > 1 else 1)
        shards = [[ranked[at] for at in shard] for shard in cut(sizes, sizes, frames)]
        found = run_on(self._job, self._corpus, recording.peers, shards, "Choosing peers")
        return dict(zip(members, itertools.chain.from_iterable(found), strict=True))

    def _look(self, members: Mapping[str, Sequence[int]]) -> Mapping[str, Student]:
        from demosmith.pace.vision.features import Looker

        seen = Looker(self._corpus, self._cameras, self._request.encoder, self._settings.picture_every).look_at(
            members, self._job
        )
        self._views, self._encoded = seen, seen.encoded
        return {} if self._saved else seen.students()

    def _left_alone(self, yardstick: Yardstick, speeds: Mapping[int, float], gists: Mapping[int, Gist]) -> list[str]:
        lonely = "the model does not know their task" if self._saved else f"their task has fewer than {FEWEST_EPISODES}"
        findings: dict[str, Sequence[object]] = {
            "Unclear channels, which are left out of the rate and take only recorded values": [
                channel.name for channel in yardstick.channels.action if channel.kind is Kind.UNKNOWN
            ],
            "Episodes left as they are, because the robot barely moves in them": [
                n for n, speed in speeds.items() if not speed
            ],
            f"Episodes left as they are, because {lonely}": [
                n for n, speed in speeds.items() if speed and n not in gists
            ],
        }
        return [f"{finding}: {some_of(items, 20)}." for finding, items in findings.items() if items]


def _draft(recording: Recording, shard: Sequence[tuple[int, Peers | None]]) -> list[tuple[Draft, Gist]]:
    drafts = (draft_episode(recording, index, peers) for index, peers in shard)
    return [(draft, Gist.of(draft, recording.yardstick.chunk)) for draft in drafts]


def _relative_speeds(speeds: Mapping[int, float], tasks: Mapping[int, str], model: FittedModel) -> dict[int, float]:
    """Each episode's speed while moving, as a multiple of its task's median."""
    moving = by_task(tasks, (index for index, speed in speeds.items() if speed))
    medians = {task: float(np.median([speeds[index] for index in own])) for task, own in moving.items()}
    medians |= {task: own.speed for task, own in model.tasks.items()}
    return {index: speed and speed / medians[tasks[index]] for index, speed in speeds.items()}
