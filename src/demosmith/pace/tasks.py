"""Which episodes are compared with each other: those of one task."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from demosmith.arrays import Floats
from demosmith.corpus.survey import Survey
from demosmith.corpus.task_groups import nearest_group, path_groups, split_by_id, with_id, with_path


def by_task(tasks: Mapping[int, str], episodes: Iterable[int]) -> dict[str, list[int]]:
    members = defaultdict(list)
    for index in episodes:
        members[tasks[index]].append(index)
    return dict(members)


def labelled_tasks(survey: Survey, known: Iterable[str] | None) -> dict[int, str]:
    """By text and id. Ids count as they did for the `known` tasks of a saved model."""
    texts = {index: summary.task for index, summary in survey.episodes.items()}
    ids = {index: summary.task_id for index, summary in survey.episodes.items()}
    if known is None:
        return split_by_id(texts, ids)
    names = set(known)
    return {index: name if (name := with_id(text, ids[index])) in names else text for index, text in texts.items()}


def fit_path_groups(
    tasks: Mapping[int, str], outlines: Mapping[int, Floats], speeds: Mapping[int, float]
) -> dict[str, Floats]:
    """Task → the outline of each of its groups, for the tasks that have several."""
    members = by_task(tasks, outlines)
    found = {task: path_groups([outlines[n] for n in own], [speeds[n] for n in own]) for task, own in members.items()}
    return {task: groups for task, groups in found.items() if groups is not None}


def split_by_path(
    tasks: Mapping[int, str], outlines: Mapping[int, Floats], groups: Mapping[str, Floats]
) -> dict[int, str]:
    return {
        index: with_path(task, nearest_group(outlines[index], groups[task]))
        if task in groups and index in outlines
        else task
        for index, task in tasks.items()
    }
