"""Identify a dataset by its episodes, wherever it is stored. `Identity` is part of subset and exclusion files."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from pydantic import BaseModel

from demosmith.arrays import Ints
from demosmith.compat import Self
from demosmith.corpus.base import Corpus
from demosmith.corpus.columns import column_values, content_hash
from demosmith.corpus.combined import episode_at, part_starts
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.reading import reading_episode
from demosmith.errors import DatasetError

# With fewer different lengths than this, as when a timer ends every take, another dataset may have the same ones.
MIN_DISTINCT_LENGTHS = 5


class Identity(BaseModel):
    """`lengths` is a hash of every episode's number and length.

    Where few lengths differ, `samples` has a hash of the `column` in the first, the middle and the last episode.
    `unlisted` are episodes that a crash took from the list, and whose numbers a later recording may use again.
    """

    name: str
    episodes: int
    lengths: str
    column: str = ""
    samples: dict[int, str] = {}
    unlisted: list[int] = []

    @classmethod
    def of(cls, parts: Sequence[Corpus], reads_rows: bool = True) -> Self:
        numbers, lengths = numbers_and_lengths(parts)
        name = " + ".join(part.root.name for part in parts)
        identity = cls(name=name, episodes=len(numbers), lengths=_digest(numbers, lengths))
        if len(parts) == 1 and isinstance(meta := parts[0].meta, Metadata):
            identity.unlisted = sorted(index for index in meta.repairs.lost if index not in meta.episodes)
        if reads_rows and len(np.unique(lengths)) < MIN_DISTINCT_LENGTHS:
            identity.column = parts[0].action.columns[0]
            identity.samples = _samples(parts, identity.column, len(numbers))
        return identity

    def difference(self, parts: Sequence[Corpus]) -> str:
        """How the `parts` differ from this dataset, or '' if they begin with it, as a resumed recording does.

        A sample that cannot be read proves nothing.
        """
        numbers, lengths = numbers_and_lengths(parts)
        if len(numbers) < self.episodes:
            return f"it had {self.episodes:,} episodes, and this one has {len(numbers):,}"
        if _digest(numbers[: self.episodes], lengths[: self.episodes]) != self.lengths:
            return "its episodes had other lengths or numbers"
        if len(reused := np.intersect1d(numbers, self.unlisted)):
            return f"it had lost episode {int(reused[0])}, and this one has an episode of that number"
        for number, digest in _samples(parts, self.column, self.episodes).items() if self.samples else ():
            if self.samples.get(number, digest) != digest:
                return f"its episode {number} had other actions"
        return ""


def numbers_and_lengths(parts: Sequence[Corpus]) -> tuple[Ints, Ints]:
    """Every listed episode's number and recorded length. Those of several datasets are numbered from 0."""
    lengths = np.concatenate([part.recorded.meta.episodes.lengths for part in parts])
    return parts[0].meta.episodes.indices if len(parts) == 1 else np.arange(len(lengths)), lengths


def _digest(numbers: Ints, lengths: Ints) -> str:
    return hashlib.blake2b(np.array([numbers, lengths], "<i8").tobytes(), digest_size=12).hexdigest()


def _samples(parts: Sequence[Corpus], column: str, count: int) -> dict[int, str]:
    """Hashes of `column` in the first, the middle and the last of the first `count` episodes."""
    numbers, _ = numbers_and_lengths(parts)
    samples = {}
    for row in sorted({0, count // 2, count - 1}):
        part, index = episode_at(parts, part_starts(parts), row)
        with suppress(DatasetError), reading_episode(part.root, index):
            values = column_values(part.recorded.table(index, [column])[column])
            if values.dtype != object:
                samples[int(numbers[row])] = content_hash(values)
    return samples
