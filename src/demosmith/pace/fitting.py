"""Fit a pace model to a corpus: the robot, each task's peers, the method's parameters and the rate model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from demosmith.corpus.survey import Survey
from demosmith.errors import DatasetError
from demosmith.motion.channels.infer import infer_all_channels
from demosmith.motion.task_groups import MIN_EPISODES, by_task, fit_path_groups, split_by_id, split_by_path
from demosmith.pace.alignment import Peers
from demosmith.pace.drafting import Drafts
from demosmith.pace.episodes import EpisodeReader
from demosmith.pace.methods import load_method
from demosmith.pace.methods.base import Method
from demosmith.pace.model import PaceModel, TaskModel
from demosmith.pace.rate_model.mlp import assign_folds
from demosmith.pace.rate_model.training import fit_rate_model
from demosmith.pace.request import Request
from demosmith.pace.robot import RobotProfile
from demosmith.retiming.settings import Inputs, Settings
from demosmith.running.job import Job


def fit_model(request: Request, survey: Survey, job: Job) -> tuple[PaceModel, Drafts]:
    corpus = request.corpus
    settings = request.settings
    method = load_method(settings)
    labels = dict.fromkeys(survey.episodes, "") if settings.pool_tasks else split_by_id(survey.texts, survey.task_ids)
    comparable_tasks(by_task(labels, labels), method)

    robot = RobotProfile.fit(corpus, infer_all_channels(corpus, survey.sample, request.stated), survey.sample, settings)
    measured = EpisodeReader(corpus, robot, survey.gapped).measure(labels, job)
    reader = EpisodeReader(corpus, robot.with_limits(measured.limits), survey.gapped)
    speeds = measured.speeds
    path_groups = {} if settings.pool_tasks else fit_path_groups(labels, measured.outlines, speeds)
    tasks = split_by_path(labels, measured.outlines, path_groups)
    members = comparable_tasks(by_task(tasks, measured.outlines), method, " in which the robot moves")

    peers: dict[str, Peers | None] = dict.fromkeys(members)
    if method.needs_peer_pace or method.drops_pauses:
        compared = [task for task, indices in members.items() if len(indices) >= MIN_EPISODES]
        slow_to_fast = [sorted(members[task], key=speeds.__getitem__) for task in compared]
        peers.update(zip(compared, reader.choose_peers(slow_to_fast, job), strict=True))
    drafts = Drafts.make(reader, tasks, speeds, members, peers, job)

    inputs = _choose_inputs(request, drafts)
    images = None if inputs is Inputs.POSE else request.extractor.extract(members, job)
    folds = assign_folds({index: tasks[index] for index in drafts.summaries}, np.random.default_rng(settings.seed))
    drafts = replace(drafts, images=images, folds=folds)

    parameters = method.fit({task: [drafts.summaries[index] for index in members[task]] for task in members})
    task_models = {
        task: TaskModel(peers[task], float(np.median([speeds[index] for index in indices])), parameters[task])
        for task, indices in members.items()
    }
    rate_model = fit_rate_model(reader, members, drafts, inputs, job) if method.needs_rate_model else None
    return PaceModel(reader.robot, task_models, rate_model, path_groups), drafts


def comparable_tasks(members: Mapping[str, list[int]], method: Method, which: str = "") -> dict[str, list[int]]:
    """The tasks with enough episodes to compare. The message says `which` episodes were counted."""
    if usable := {task: indices for task, indices in members.items() if len(indices) >= method.min_episodes}:
        return usable
    if not members:
        raise DatasetError("the robot moves in no episode, so there is no pace to change.\nCheck the actions' kinds.")
    most = max(map(len, members.values()), default=0)
    pooling = f" If its {len(members)} task labels describe one job, add --pool-tasks." if len(members) > 1 else ""
    raise DatasetError(
        f"--method {method.settings.method} compares episodes of one task, which takes at least {MIN_EPISODES}, "
        f"and this dataset has at most {most}{which}.\nRecord more episodes, or use the default method.{pooling}"
    )


def _choose_inputs(request: Request, drafts: Drafts) -> Inputs:
    settings = request.settings
    summaries = drafts.summaries.values()
    unaligned = 1 - sum(episode.trust for episode in summaries) / sum(episode.moving_steps for episode in summaries)
    if request.cameras and load_method(settings).needs_pictures(unaligned):
        return settings.inputs or Inputs.BOTH
    asked = settings.inputs or settings.picture_every is not None or settings.encoder != Settings.encoder
    if request.cameras and asked:
        request.corpus.notes.add(f"No picture was encoded: --method {settings.method} would not use the result here.")
    return Inputs.POSE
