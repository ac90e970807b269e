"""Find tasks that share one text. A policy that reads the text cannot tell them apart."""

from collections.abc import Iterator, Mapping

from demosmith.auditing.faults import Fault
from demosmith.auditing.findings import Symptom
from demosmith.auditing.result import EpisodeFacts
from demosmith.errors import some_of
from demosmith.motion.task_groups import by_task, fit_path_groups, split_by_id, split_by_path


def shared_texts(facts: EpisodeFacts, ids: Mapping[int, str]) -> Iterator[Symptom]:
    """By the `ids` of all episodes, and by the paths of those whose movement was measured."""
    moving = {index: own for index, own in facts.movements.items() if own.speed}
    texts = {
        index: facts.labels.tasks.name(int(facts.indices.searchsorted(index))) for index in sorted({*ids, *moving})
    }
    outlines = {index: own.outline for index, own in moving.items()}
    labelled = split_by_id(texts, ids)
    groups = fit_path_groups(labelled, outlines, {index: own.speed for index, own in moving.items()})
    tasks = split_by_path(labelled, outlines, groups)
    for episodes in by_task(texts, (index for index in tasks if tasks[index] != texts[index])).values():
        parts = by_task(tasks, episodes).items()
        measured = "; ".join(f"{task!r} is episodes {some_of(own, 4)}" for task, own in list(parts)[:4])
        yield from (Symptom(Fault.SHARED_TASK_TEXT, measured, index) for index in episodes)
