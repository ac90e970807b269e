"""Choose the challenge's tasks by what their goals ask, or by where they take place."""

from collections.abc import Collection, Mapping, Sequence

from demosmith.benchmark.checkout import Checkout, goals_in
from demosmith.benchmark.measures import STUDY_TABLE, read_task_metadata
from demosmith.corpus.task_names import words_of
from demosmith.errors import UsageError, nearest
from demosmith.files.listed import listed_names


def tasks_with(checkout: Checkout, predicates: Sequence[str], scenes: Sequence[str]) -> list[str]:
    """Those that have any of the `predicates`, and lie in any of the `scenes` or kinds of room."""
    tasks = checkout.tasks
    if predicates:
        used = {task: goal.predicates for task, goal in goals_in(checkout.root, tasks).items()}
        tasks = _having(tasks, used, predicates, "goal predicate")
    if scenes:
        known = read_task_metadata(checkout).scenes
        places = {
            task: [*(entry.get("rooms") or ()), *filter(None, [known.get(task)])]
            for task, entry in checkout.entries.items()
        }
        tasks = _having(tasks, places, scenes, "scene or room" if known else f"room (scenes need {STUDY_TABLE})")
    return tasks


def _having(tasks: Sequence[str], has: Mapping[str, Collection[str]], wanted: Sequence[str], noun: str) -> list[str]:
    def key(name: str) -> str:
        return words_of(name).replace(" ", "")

    known = {key(name): name for names in has.values() for name in names}
    items = listed_names(wanted)
    if unknown := [item for item in items if key(item) not in known]:
        raise UsageError(
            f"there is no {noun} called {unknown[0]!r}.\nThe nearest are: {nearest(unknown[0], list(known.values()))}."
        )
    return [task for task in tasks if set(map(key, has[task])).intersection(map(key, items))]
