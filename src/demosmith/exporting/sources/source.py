"""A dataset that is being exported."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from demosmith.corpus import Corpus, Place
from demosmith.corpus.episode_lists import as_ranges
from demosmith.errors import DatasetError, DemosmithError, some_of
from demosmith.exporting.renaming import Renaming
from demosmith.exporting.sources.folder import SourceFolder
from demosmith.retiming.apply import Retimer
from demosmith.retiming.plan import Plan

_EPISODE = re.compile(r"(?<![/\\\w])([Ee]pisode |--exclude )(\d+)(?![/\\\w])")


@dataclass(eq=False)
class Source:
    """In a merge, --exclude and all messages number the episodes consecutively across the sources.

    `first_number` is where this source starts in that count, or None without a merge. The pipeline fills in the
    `lost` episodes with their causes, the `episodes` to export and, if these need new clocks, the `retimer`.
    """

    corpus: Corpus
    place: Place
    plan: Plan | None
    first_number: int | None
    cameras: Sequence[str] | None  # its own names for those that were asked for
    renaming: Renaming  # from its own names to those of the merge
    lost: Mapping[int, str] = field(default_factory=dict)
    episodes: Sequence[int] = ()
    retimer: Retimer | None = None

    @cached_property
    def folder(self) -> SourceFolder:
        return SourceFolder(self.corpus, self.place)

    def number(self, index: int) -> int:
        return index if self.first_number is None else self.first_number + self.corpus.meta.episodes.row_of(index)

    def ranges(self, indices: Iterable[int]) -> str:
        """The episodes in the form that --episodes takes: `episodes 0-3, 7`."""
        numbers = list(map(self.number, indices))
        listed = some_of(as_ranges(numbers).split(","), 50)
        return f"episode{'s' if len(numbers) > 1 else ''} {listed}"

    def note(self, text: str) -> str:
        """In a merge, the text gets this source's path and the merged episode numbers."""
        return text if self.first_number is None else f"{self.corpus.root}: {_EPISODE.sub(self._renumbered, text)}"

    @contextmanager
    def renumbering_errors(self) -> Iterator[None]:
        try:
            yield
        except DemosmithError as error:
            if isinstance(error, DatasetError) and error.episode is not None:
                error.episode = self.number(error.episode)
            elif isinstance(error, DatasetError):
                error.cause, error.remedy = (_EPISODE.sub(self._renumbered, t) for t in (error.cause, error.remedy))
            else:
                error.args = (_EPISODE.sub(self._renumbered, str(error)),)
            raise

    def _renumbered(self, mention: re.Match[str]) -> str:
        index = int(mention[2])
        return f"{mention[1]}{self.number(index)}" if index in self.corpus.lengths else mention[0]
