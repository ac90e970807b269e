"""Draft new episodes by a saved model. Nothing is fitted, so no episode's timing depends on the others."""

from collections.abc import Mapping
from dataclasses import replace

from demosmith.corpus.survey import Survey
from demosmith.errors import DatasetError, some_of
from demosmith.motion.task_groups import by_task, split_by_path, with_id
from demosmith.pace.drafting import Drafts
from demosmith.pace.episodes import EpisodeReader
from demosmith.pace.model import PaceModel
from demosmith.pace.request import Request
from demosmith.running.job import Job


def draft_by_model(model: PaceModel, request: Request, survey: Survey, job: Job) -> Drafts:
    labels = dict.fromkeys(survey.episodes, "") if request.settings.pool_tasks else survey.texts
    for index, task_id in survey.task_ids.items():
        if (name := with_id(labels[index], task_id)) in model.tasks or name in model.path_groups:
            labels[index] = name
    known_tasks(model, by_task(labels, labels))

    reader = EpisodeReader(request.corpus, model.robot, survey.gapped)
    measured = reader.measure(labels, job)
    tasks = split_by_path(labels, measured.outlines, model.path_groups)
    members = known_tasks(model, by_task(tasks, measured.outlines), " in which the robot moves")
    peers = {task: model.tasks[task].peers for task in members}
    drafts = Drafts.make(reader, tasks, measured.speeds, members, peers, job)
    return replace(drafts, images=request.extractor.extract(members, job)) if request.cameras else drafts


def known_tasks(model: PaceModel, members: Mapping[str, list[int]], which: str = "") -> dict[str, list[int]]:
    """The tasks that the model knows. The message says `which` episodes were counted."""
    if known := {task: members[task] for task in members if task in model.tasks or task in model.path_groups}:
        return known
    raise DatasetError(
        f"no episode{which} is of a task that the model knows ({some_of(map(repr, model.tasks), 3)}).\n"
        "Leave --model out to fit one to this dataset."
    )
