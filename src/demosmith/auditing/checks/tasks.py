"""Whether each episode has one task text, and each text stands for one task."""

from collections.abc import Iterator, Mapping

from demosmith.auditing.check import Check, CorpusData, DatasetData, EpisodeData, Fault, Occurrence
from demosmith.auditing.facts import EpisodeFacts
from demosmith.auditing.remedies import Remedy, Step
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.errors import some_of
from demosmith.motion.task_groups import by_task, fit_path_groups, split_by_id, split_by_path

TASK_CONFLICT = Fault(
    "task-conflict",
    "warning",
    "The list of episodes and the rows name different tasks",
    Remedy("Loaders go by the rows. If those are right, write a list that agrees:", Step.REPAIR),
)
SHARED_TASK_TEXT = Fault(
    "shared-task-text",
    "warning",
    "Different tasks share one text",
    Remedy("Give each a text of its own, if the policy reads language. `demosmith debias` keeps the pace of each."),
)
NO_LANGUAGE = Fault(
    "no-language", "note", "Episodes have no task text", Remedy("Add one, if the policy reads language.")
)


class TaskCheck(Check):
    faults = TASK_CONFLICT, SHARED_TASK_TEXT, NO_LANGUAGE
    of_files = True

    def check_episode(self, data: EpisodeData) -> Iterator[Occurrence]:
        if not isinstance(meta := data.dataset.meta, Metadata) or meta.states_tasks:
            return
        used = [meta.tasks[i] for i in data.task_numbers if i in meta.tasks]
        listed = meta.episodes[data.episode.index].tasks
        # Rows that change their task label sub-steps, which the list of episodes need not have.
        if len(used) == 1 and listed and used[0] not in listed:
            yield Occurrence(TASK_CONFLICT, f"its rows say {used[0]!r}, and its line says {listed[0]!r}")

    def summarize(self, data: EpisodeData) -> dict[int, str]:
        return {data.number: data.episode.task_id} if data.episode.task_id else {}

    def check_dataset(self, data: DatasetData, summary: object) -> Iterator[Occurrence]:
        """A text that the list of tasks lacks cannot be that of the rows, so this needs no rows."""
        if not isinstance(meta := data.dataset.meta, Metadata) or meta.states_tasks or not meta.tasks:
            return
        if unknown := meta.listed_texts - set(meta.tasks.values()):
            for index in meta.episodes:
                if (texts := meta.episodes[index].tasks) and unknown.issuperset(texts):
                    measured = f"its line says {texts[0]!r}, which the list of tasks lacks"
                    yield Occurrence(TASK_CONFLICT, measured, data.number(index))

    def check_corpus(self, data: CorpusData, summary: dict[int, str]) -> Iterator[Occurrence]:
        yield from _shared_texts(data.facts, summary)
        tasks = data.corpus.meta.corrected_tasks(data.corpus.meta.episode_tasks, data.row_tasks)
        for number in data.facts.indices[tasks.codes < 0].tolist():
            yield Occurrence(NO_LANGUAGE, "its task is empty", number)


def _shared_texts(facts: EpisodeFacts, task_ids: Mapping[int, str]) -> Iterator[Occurrence]:
    """Tell tasks apart by their ids, and by the paths of the episodes whose movement was measured."""
    speeds = {index: movement.speed for index, movement in facts.movements.items() if movement.speed}
    outlines = {index: facts.movements[index].outline for index in speeds}
    texts = {i: facts.labels.tasks.name(int(facts.indices.searchsorted(i))) for i in sorted({*task_ids, *speeds})}
    labelled = split_by_id(texts, task_ids)
    tasks = split_by_path(labelled, outlines, fit_path_groups(labelled, outlines, speeds))
    for episodes in by_task(texts, (index for index in tasks if tasks[index] != texts[index])).values():
        groups = list(by_task(tasks, episodes).items())
        measured = "; ".join(f"{task!r} is episodes {some_of(members, 4)}" for task, members in groups[:4])
        yield from (Occurrence(SHARED_TASK_TEXT, measured, index) for index in episodes)
