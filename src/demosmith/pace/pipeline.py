"""Debiasing from end to end: survey the corpus, fit a model or take a saved one, and retime each episode.

Whatever has a value for each frame stays on disk between the stages, and is streamed from one to the next.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from demosmith.corpus import Corpus
from demosmith.corpus.shards import regrouped, run_on
from demosmith.corpus.survey import Survey, survey
from demosmith.errors import some_of
from demosmith.motion.channels import Kind
from demosmith.motion.channels.other_columns import other_columns
from demosmith.motion.task_groups import MIN_EPISODES, by_task
from demosmith.pace.drafting import Drafts
from demosmith.pace.episodes import EpisodeReader
from demosmith.pace.fitting import fit_model
from demosmith.pace.methods import load_method
from demosmith.pace.model import PaceModel
from demosmith.pace.new_plan import NewPlan
from demosmith.pace.request import Request
from demosmith.pace.result import DebiasResult, Evidence
from demosmith.pace.reusing import draft_by_model
from demosmith.retiming.apply import Retimer
from demosmith.retiming.clock import Clock
from demosmith.running.job import Job

MAX_PLOTTED = 250


def make_plan(request: Request, out: Path, job: Job) -> NewPlan:
    corpus = request.corpus
    method = load_method(request.settings)
    if request.cameras and (request.saved_model or method.needs_pictures(0)):
        request.extractor.warm_up(request.episodes, job)
    surveyed = survey(corpus, request.episodes, job)
    if model := request.saved_model:
        drafts = draft_by_model(model, request, surveyed, job)
    else:
        model, drafts = fit_model(request, surveyed, job)

    plotted = frozenset(list(drafts.summaries)[:: (len(drafts.summaries) - 1) // MAX_PLOTTED + 1])
    retime = partial(model.without_peers().retime, corpus, plotted)
    retimed = run_on(job, corpus, retime, regrouped(drafts, drafts.shards), "Retiming", len(drafts.shards))
    outcomes = [outcome for shard in retimed for _, outcome in shard]
    missing = _missing_frames(surveyed)
    result = DebiasResult(
        source=corpus.root,
        plan=out,
        method=method,
        chunk=model.robot.chunk,
        fps=corpus.fps,
        lag=model.robot.lag,
        frames=surveyed.frames,
        missing_frames=sum(missing.values()),
        channels=Retimer(corpus, model.robot.channels).with_rules_for(other_columns(corpus), request.episodes).channels,
        rate_channels=model.robot.motions.metric.names,
        inputs=model.rate_model.inputs if model.rate_model else None,
        cameras=model.cameras,
        responses=model.robot.responses if method.whole_episode else (),
        strays=model.robot.strays,
        sees_scene_by=_evidence(corpus, model),
        images_encoded=drafts.images.encoded if drafts.images else 0,
        episode_speeds=_relative_speeds(drafts, model),
        tasks=drafts.tasks,
        outcomes=outcomes,
        notes=[*_notes(request, surveyed, model, drafts, missing), *sorted(corpus.notes)],
    )
    return NewPlan(result, model, corpus, surveyed, retimed)


def _evidence(corpus: Corpus, model: PaceModel) -> Evidence | None:
    if model.robot.scene.values:
        return Evidence.STATE
    return Evidence.PICTURES if EpisodeReader(corpus, model.robot).watched else None


def _missing_frames(surveyed: Survey) -> dict[int, int]:
    gapped = {index: surveyed.episodes[index] for index in sorted(surveyed.gapped)}
    return {index: len(Clock.recorded(e.length, e.spans)) - e.length for index, e in gapped.items()}


def _relative_speeds(drafts: Drafts, model: PaceModel) -> dict[int, float]:
    """Each episode's speed while moving, as a multiple of its task's median."""
    moving = by_task(drafts.tasks, (index for index, speed in drafts.speeds.items() if speed))
    medians = {task: float(np.median([drafts.speeds[index] for index in moving[task]])) for task in moving}
    medians |= {name: task.speed for name, task in model.tasks.items()}
    return {index: speed and speed / medians[drafts.tasks[index]] for index, speed in drafts.speeds.items()}


def _notes(
    request: Request, surveyed: Survey, model: PaceModel, drafts: Drafts, missing: Mapping[int, int]
) -> Iterator[str]:
    unclear = [channel.name for channel in model.robot.channels.action if channel.kind is Kind.UNKNOWN]
    still = [index for index, speed in drafts.speeds.items() if not speed]
    alone = [index for index, speed in drafts.speeds.items() if speed and index not in drafts.summaries]
    cause = "the model does not know their task" if request.saved_model else f"their task has fewer than {MIN_EPISODES}"
    lists: dict[str, Sequence[object]] = {
        "Unclear channels, which are left out of the rate and take only recorded values": unclear,
        "Episodes left as they are, because the robot barely moves in them": still,
        f"Episodes left as they are, because {cause}": alone,
        "Episodes whose timestamps show dropped frames, and which are timed by them": list(missing),
    }
    yield from (f"{title}: {some_of(items, 20)}." for title, items in lists.items() if items)
    split = by_task(drafts.tasks, (index for index, text in surveyed.texts.items() if drafts.tasks[index] != text))
    if split and not request.settings.pool_tasks:
        groups = some_of((f"{task!r} in episodes {some_of(indices, 3)}" for task, indices in split.items()), 4)
        yield f"Tasks that share a text but not an id or a path keep a pace each (--pool-tasks joins them): {groups}."
