"""In a merge, messages give an episode's number in the merged corpus, which is the one that --exclude takes."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from demosmith.corpus.base import Corpus
from demosmith.errors import DatasetError, DemosmithError, some_of

_EPISODE = re.compile(r"(?<![/\\\w])([Ee]pisode |--exclude )(\d+)(?![/\\\w])")


@dataclass(frozen=True)
class Numbering:
    """`first` is the number of the corpus's first episode in the merge, or None if there is no merge."""

    corpus: Corpus
    first: int | None

    def number(self, index: int) -> int:
        return index if self.first is None else self.first + self.corpus.meta.episodes.row_of(index)

    def ranges(self, indices: Iterable[int]) -> str:
        """As --episodes takes them: `episodes 0-3, 7`."""
        numbers = sorted(map(self.number, indices))
        runs = [[n for _, n in run] for _, run in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
        listed = some_of((f"{run[0]}-{run[-1]}" if len(run) > 1 else run[0] for run in runs), 50)
        return f"episode{'s' if len(numbers) > 1 else ''} {listed}"

    def note(self, text: str) -> str:
        return text if self.first is None else f"{self.corpus.root}: {self._renumbered(text)}"

    @contextmanager
    def in_errors(self) -> Iterator[None]:
        try:
            yield
        except DemosmithError as error:
            if isinstance(error, DatasetError) and error.episode is not None:
                error.renumber(self.number(error.episode))
            else:
                error.args = (self._renumbered(str(error)),)
            raise

    def _renumbered(self, text: str) -> str:
        def renumbered(found: re.Match[str]) -> str:
            index = int(found[2])
            return f"{found[1]}{self.number(index)}" if index in self.corpus.lengths else found[0]

        return _EPISODE.sub(renumbered, text)


def numberings(corpora: Sequence[Corpus]) -> list[Numbering]:
    if len(corpora) == 1:
        return [Numbering(corpora[0], None)]
    return [Numbering(corpus, sum(len(own.lengths) for own in corpora[:at])) for at, corpus in enumerate(corpora)]
