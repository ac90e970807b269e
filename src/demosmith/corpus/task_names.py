"""Find the tasks that a user means. A task may go by its number, its name or its sentence."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from demosmith.errors import UsageError, nearest, some_of
from demosmith.files.listed import listed_names

# Each task's number → the ways in which it is written.
Spellings = Mapping[int, Sequence[str]]
_NUMBERS = re.compile(r"(?:task[ _-]?)?(\d{1,9})(?: ?- ?(\d{1,9}))?", re.IGNORECASE)


class TaskNames:
    """Finds tasks among the `labels`. Numbers are those of the `numbered` lists, and `others` only add spellings."""

    def __init__(self, labels: Sequence[str], numbered: Sequence[Spellings], others: Sequence[Spellings] = ()) -> None:
        self._labels = list(map(words_of, labels))
        self._numbered = numbered
        texts = [*(text for tasks in (*others, *numbered) for own in tasks.values() for text in own[::-1]), *labels]
        self._spelt = list({words_of(text): text for text in texts}.values())
        self._same: dict[str, set[str]] = {label: {label} for label in self._labels}
        for own in (own for tasks in (*numbered, *others) for own in tasks.values()):
            joined = set[str]().union(*(self._same.get(key, {key}) for key in map(words_of, own) if key))
            self._same |= dict.fromkeys(joined, joined)

    def codes(self, wanted: Sequence[str | int]) -> list[int]:
        """Places in the labels. Commas part several tasks, unless the whole text is one."""
        codes: list[int] = []
        for text in map(str, [wanted] if isinstance(wanted, str) else wanted):
            for item in [text] if words_of(text) in self._same else listed_names(text):
                found = {name: self.find(name) for name in self._names(item)}
                if absent := [name for name in found if not found[name]]:
                    raise UsageError(f"--tasks has {item}, and no episode here is of {some_of(absent)}.\nAsk for less.")
                codes += itertools.chain(*found.values())
        if not codes:
            raise UsageError("--tasks is empty.\nGive names or numbers, or leave it out.")
        return list(dict.fromkeys(codes))

    def find(self, name: str) -> list[int]:
        same = self._same.get(words_of(name), ())
        return [code for code, label in enumerate(self._labels) if label in same]

    def _names(self, item: str) -> Iterator[str]:
        if words_of(item) in self._same:
            yield item
        elif (match := _NUMBERS.fullmatch(item)) and int(match[1]) <= int(match[2] or match[1]):
            yield from map(self._name_of, range(int(match[1]), int(match[2] or match[1]) + 1))
        else:
            raise UsageError(f"there is no task called {item!r}.\nThe nearest are: {nearest(item, self._spelt)}.")

    def _name_of(self, number: int) -> str:
        names = [tasks[number][0] for tasks in self._numbered if number in tasks]
        if not names:
            raise UsageError(f"there is no task number {number}.\nNumbers count from 0.")
        if any(words_of(name) not in self._same.get(words_of(names[0]), ()) for name in names[1:]):
            raise UsageError(f"task {number} is another one in each dataset.\nGive its name.")
        return names[0]


def words_of(text: str) -> str:
    """Without case, spacing and punctuation. A sign stays, since `move -x` is not `move +x`."""
    return " ".join(re.findall(r"(?:(?<!\S)[+-])?[^\W_]+", text.casefold()))
