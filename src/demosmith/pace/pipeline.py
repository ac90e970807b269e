"""Debiasing from end to end: survey, speeds, drafts, rate model, timings.

Whatever has a value for each frame stays on disk between the stages, and is streamed from one to the next.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from demosmith.arrays import Floats
from demosmith.corpus import Corpus, Episode
from demosmith.corpus.shards import cut, regrouped, run_on
from demosmith.corpus.survey import Survey, survey
from demosmith.errors import some_of
from demosmith.motion.channels import Kind
from demosmith.motion.channels.file import channels_yaml
from demosmith.motion.channels.infer import infer_all_channels
from demosmith.motion.channels.other_columns import other_columns
from demosmith.motion.reached import with_reached_poses
from demosmith.motion.task_groups import FEWEST_EPISODES, by_task, fit_path_groups, split_by_id, split_by_path, with_id
from demosmith.pace.alignment import Peers
from demosmith.pace.draft import Draft, draft_episode
from demosmith.pace.episodes import MOST_PEERS, Measurements, Recording, Yardstick
from demosmith.pace.model import FittedModel
from demosmith.pace.outcome import Outcome
from demosmith.pace.rate_model.cameras import choose_inputs
from demosmith.pace.rate_model.keyframes import Student, View
from demosmith.pace.rate_model.mlp import assign_folds
from demosmith.pace.rate_model.model import Subject, fit_rate_model
from demosmith.pace.request import Request
from demosmith.pace.result import DebiasResult
from demosmith.pace.targets import Gist, TaskPace, mean_rate
from demosmith.retiming.apply import Retimer
from demosmith.retiming.check import check_retiming
from demosmith.retiming.clock import Clock
from demosmith.retiming.plan_format import CHANNELS_FILE, EPISODE, text_hash, write_plan_files
from demosmith.retiming.settings import Inputs, Method, Settings
from demosmith.retiming.timing import Timing, frame_rows, timing_of
from demosmith.running.job import Job, Results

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
        channels_text = channels_yaml(result.channels)
        (folder / CHANNELS_FILE).write_text(channels_text, encoding="utf-8")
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
            "channels_hash": text_hash(channels_text),
        }
        table = np.array(
            [(index, 0, s.length, s.actions_hash, s.states_hash) for index, s in self.survey.episodes.items()], EPISODE
        )
        table["start"] = np.cumsum(table["length"]) - table["length"]
        write_plan_files(folder, header, table, self._frames())
        self.model.save(folder)

    def check(self) -> None:
        """Refuse the plan if, on the survey's sample, it would change what a value means."""
        result, wanted = self.result, {episode.index for episode in self.survey.sample}
        clocks = [
            timing_of(rows, result.chunk, result.lag, result.settings.method is Method.PAPER).episode_clock
            for index, rows in zip(self.survey.episodes, self._frames(), strict=True)
            if index in wanted
        ]
        sample = [with_reached_poses(e, result.channels) if result.settings.reached else e for e in self.survey.sample]
        check_retiming(Retimer(self.corpus, result.channels), sample, clocks)

    def _frames(self) -> Iterator[NDArray[np.void]]:
        changed, retimed = (
            {outcome.index for outcome in self.result.outcomes},
            itertools.chain.from_iterable(self.retimed),
        )
        for index, summary in self.survey.episodes.items():
            if index in changed:
                yield next(retimed)[0]
            else:
                filled = Clock.recorded(summary.length, summary.spans)
                timing = Timing(Clock.recorded(len(filled)), self.result.chunk)
                yield frame_rows(timing, np.full(len(filled), np.nan), None if summary.spans is None else filled)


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
        labels = self._labelled_tasks(surveyed)
        recording, measured = self._measure(surveyed, labels)
        speeds, groups = measured.speeds, self._path_groups(labels, measured)
        tasks = split_by_path(labels, measured.outlines, groups)
        members = self._request.comparable(by_task(tasks, measured.outlines), " in which the robot moves")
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
            groups,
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
            missing_frames=sum(_missing_frames(surveyed).values()),
            channels=Retimer(corpus, yardstick.channels).covering(other_columns(corpus), list(tasks)).channels,
            rate_channels=yardstick.motions.gauge.names,
            inputs=inputs,
            cameras=list(model.rates.students),
            images_encoded=self._encoded,
            episode_speeds=_relative_speeds(speeds, tasks, model),
            tasks=tasks,
            outcomes=[outcome for shard in retimed for _, outcome in shard],
            notes=[
                *self._left_alone(yardstick, speeds, gists),
                *_worked_around(surveyed, tasks, self._settings),
                *self._notes,
                *sorted(corpus.notes),
            ],
        )
        return MadePlan(result, model, corpus, surveyed, retimed)

    def _labelled_tasks(self, surveyed: Survey) -> dict[int, str]:
        if self._settings.pool_tasks:
            return dict.fromkeys(surveyed.episodes, "")
        texts = {index: own.task for index, own in surveyed.episodes.items()}
        ids = {index: own.task_id for index, own in surveyed.episodes.items()}
        if not self._saved:
            return split_by_id(texts, ids)
        known = self._saved.task_names
        return {index: name if (name := with_id(text, ids[index])) in known else text for index, text in texts.items()}

    def _measure(self, surveyed: Survey, tasks: Mapping[int, str]) -> tuple[Recording, Measurements]:
        corpus, saved = self._corpus, self._saved
        self._request.comparable(by_task(tasks, tasks))
        yardstick = saved.yardstick if saved else self._yardstick(surveyed.sample)
        measured = Recording(corpus, yardstick).measured(cut(corpus.lengths, tasks, FRAMES_A_SHARD), self._job)
        # The limits stay a saved model's, so that an episode's timing does not depend on which others come with it.
        return Recording(corpus, yardstick if saved else replace(yardstick, limits=measured.limits)), measured

    def _yardstick(self, sample: Sequence[Episode]) -> Yardstick:
        channels = infer_all_channels(self._corpus, sample, self._request.stated)
        return Yardstick.fit(self._corpus, channels, sample, self._settings)

    def _path_groups(self, tasks: Mapping[int, str], measured: Measurements) -> Mapping[str, Floats]:
        if self._saved:
            return self._saved.path_groups
        return {} if self._settings.pool_tasks else fit_path_groups(tasks, measured.outlines, measured.speeds)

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
        from demosmith.pace.rate_model.image_features import Looker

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


def _missing_frames(surveyed: Survey) -> dict[int, int]:
    gapped = {index: own for index, own in surveyed.episodes.items() if own.spans is not None}
    return {index: len(Clock.recorded(own.length, own.spans)) - own.length for index, own in gapped.items()}


def _worked_around(surveyed: Survey, tasks: Mapping[int, str], settings: Settings) -> Iterator[str]:
    if missing := _missing_frames(surveyed):
        yield f"Episodes whose timestamps show dropped frames, and which are timed by them: {some_of(missing, 20)}."
    split = by_task(tasks, (index for index, own in surveyed.episodes.items() if tasks[index] != own.task))
    if split and not settings.pool_tasks:
        groups = some_of((f"{task!r} in episodes {some_of(own, 3)}" for task, own in split.items()), 4)
        yield f"Tasks that share a text but not an id or a path keep a pace each (--pool-tasks joins them): {groups}."


def _draft(recording: Recording, shard: Sequence[tuple[int, Peers | None]]) -> list[tuple[Draft, Gist]]:
    drafts = (draft_episode(recording, index, peers) for index, peers in shard)
    return [(draft, Gist.of(draft, recording.yardstick.chunk)) for draft in drafts]


def _relative_speeds(speeds: Mapping[int, float], tasks: Mapping[int, str], model: FittedModel) -> dict[int, float]:
    """Each episode's speed while moving, as a multiple of its task's median."""
    moving = by_task(tasks, (index for index, speed in speeds.items() if speed))
    medians = {task: float(np.median([speeds[index] for index in own])) for task, own in moving.items()}
    medians |= {task: own.speed for task, own in model.tasks.items()}
    return {index: speed and speed / medians[tasks[index]] for index, speed in speeds.items()}
