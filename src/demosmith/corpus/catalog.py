"""What is known of a dataset without reading an episode."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from demosmith.arrays import Ints
from demosmith.errors import DatasetError

MAX_EPISODES = 20_000_000
LONGEST_EPISODE = 10_000_000
ROWS_PER_BLOCK = 256
# GR00T lists these among an episode's tasks.
NOT_TASKS = ("valid", "invalid")
_BETWEEN_LABELS = "\x1f"
Lines: TypeAlias = pa.Table | Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class EpisodeRecord:
    """An episode's line in the metadata. `fields` is the whole line, less its statistics."""

    index: int
    length: int
    tasks: tuple[str, ...]
    fields: Mapping[str, Any]


class EpisodeList(Mapping[int, EpisodeRecord]):
    """The episodes' lines, in the order of their numbers. A record is made only when it is asked for."""

    def __init__(self, lines: Lines, source: Path) -> None:
        check_episode_count(len(lines), source)
        if not len(lines):
            raise DatasetError(f"{source} lists no episode.\nThe recording stopped before its first episode was saved.")
        self._lines = lines
        indices = self._whole_numbers("episode_index", source)
        lengths = self._whole_numbers("length", source)
        self._order = np.argsort(indices, kind="stable")
        self.indices: Ints = indices[self._order].astype(np.int64)
        self.lengths: Ints = lengths[self._order].astype(np.int64)
        if len(twice := self.indices[1:][np.diff(self.indices) == 0]):
            raise DatasetError(f"{source} lists episode {twice[0]} twice.\nRemove one of the two entries.")
        if not 0 <= lengths.min() <= lengths.max() <= LONGEST_EPISODE:
            problem = f"gives a length that is negative, or over the limit of {LONGEST_EPISODE:,} frames"
            raise DatasetError(f"{source} {problem}.\nCorrect it.")
        self._block = lru_cache(64)(self._read_block)

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        return iter(self.indices.tolist())

    def __getitem__(self, index: int) -> EpisodeRecord:
        row = self.row_of(index)
        block, place = divmod(int(self._order[row]), ROWS_PER_BLOCK)
        line = self._block(block)[place]
        return EpisodeRecord(index, int(self.lengths[row]), task_texts(line.get("tasks")), line)

    @property
    def places(self) -> Ints:
        """Where each episode's line stands in the stored list."""
        return self._order

    def row_of(self, index: int) -> int:
        row = int(self.indices.searchsorted(index))
        if row == len(self) or self.indices[row] != index:
            raise KeyError(index)
        return row

    @cached_property
    def names(self) -> set[str]:
        return set(self._lines.column_names) if isinstance(self._lines, pa.Table) else set().union(*self._lines)

    def column(self, name: str) -> pa.ChunkedArray:
        return self._stored(name).take(self._order) if (np.diff(self._order) < 0).any() else self._stored(name)

    def _whole_numbers(self, name: str, source: Path) -> Ints:
        with suppress(pa.ArrowException, KeyError, OverflowError):
            numbers = self._stored(name).cast(pa.int64())
            if not numbers.null_count:
                return numbers.to_numpy()
        raise DatasetError(f"{source} does not give every episode a whole number as its {name}.\nCorrect it.")

    def _stored(self, name: str) -> pa.ChunkedArray:
        if isinstance(self._lines, pa.Table):
            return self._lines[name]
        values = (line.get(name) for line in self._lines)
        return pa.chunked_array([list(map(task_texts, values) if name == "tasks" else values)])

    def _read_block(self, block: int) -> Sequence[Mapping[str, Any]]:
        return as_dicts(self._lines[block * ROWS_PER_BLOCK : (block + 1) * ROWS_PER_BLOCK])


@dataclass(frozen=True)
class Categorical:
    """One label an episode, in the order of their numbers. `codes` index `names`, and −1 means no label."""

    codes: Ints
    names: Sequence[str]

    @classmethod
    def of(cls, labels: pa.Array | pa.ChunkedArray) -> "Categorical":
        chunked = pa.chunked_array([labels] if isinstance(labels, pa.Array) else labels)
        texts = chunked.cast(pa.large_string()).combine_chunks()
        encoded = pc.if_else(pc.equal(texts, ""), None, texts).dictionary_encode()
        return cls(encoded.indices.fill_null(-1).to_numpy().astype(np.int64), encoded.dictionary.to_pylist())

    def name(self, row: int) -> str:
        return self.names[self.codes[row]] if self.codes[row] >= 0 else ""

    def renamed(self, names: Mapping[int, str]) -> "Categorical":
        """A copy in which the rows in `names` have those labels."""
        if not names:
            return self
        return Categorical.of(pa.array([names.get(row, self.name(row)) for row in range(len(self.codes))]))

    def counts(self) -> Ints:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))

    def effective_count(self) -> float:
        """exp(entropy): how many equally common labels would be as diverse."""
        counts = self.counts()
        shares = counts[counts > 0] / counts.sum()
        return float(np.exp(-shares @ np.log(shares))) if len(shares) else 0.0


@dataclass(frozen=True)
class Catalog:
    """`version` names the format, `tasks` are the texts that `task_index` counts, and `info` is all the rest."""

    root: Path
    version: str
    fps: float
    robot: str
    features: Mapping[str, Mapping[str, Any]]
    episodes: EpisodeList
    tasks: Mapping[int, str]
    info: Mapping[str, Any] = field(default_factory=dict)

    def keys_of(self, *dtypes: str) -> list[str]:
        return [key for key, feature in self.features.items() if feature["dtype"] in dtypes]

    def task_of(self, index: int) -> str:
        return self.episode_tasks.name(self.episodes.row_of(index))

    def corrected_tasks(self, tasks: Categorical, in_rows: Mapping[int, str]) -> Categorical:
        """Replace each task that comes from an episode's line by that of its rows, which loaders use."""
        rows = {self.episodes.row_of(index): task for index, task in in_rows.items()}
        listed = self.episode_tasks
        return tasks.renamed({row: task for row, task in rows.items() if task != tasks.name(row) == listed.name(row)})

    @property
    def states_tasks(self) -> bool:
        """Whether the metadata names each episode's task apart from the labels of its rows."""
        return isinstance(self.info.get("high_level_instruction"), dict) or "task_name" in self.episodes.names

    @cached_property
    def listed_texts(self) -> set[str]:
        """Every text that the episodes' lines give as a task."""
        return {text for labels in self._task_lists.names for text in labels.split(_BETWEEN_LABELS)}

    @cached_property
    def _task_lists(self) -> Categorical:
        listed = self.episodes.column("tasks") if "tasks" in self.episodes.names else pa.nulls(len(self.episodes))
        if hasattr(listed.type, "value_type"):
            listed = pc.binary_join(listed.cast(pa.list_(pa.string())), _BETWEEN_LABELS)
        return Categorical.of(listed)

    @cached_property
    def episode_tasks(self) -> Categorical:
        """Each episode's task. Where a line lists several labels, the others are sub-steps."""
        if "task_name" in self.episodes.names:
            return Categorical.of(self.episodes.column("task_name"))
        lists = self._task_lists
        counts = np.bincount(lists.codes + 1, minlength=len(lists.names) + 1)[1:]
        labels = _whole_episode_labels([text.split(_BETWEEN_LABELS) for text in lists.names], counts)
        chosen = Categorical.of(pa.array([*labels, ""]))  # the code −1 selects the last
        tasks = Categorical(chosen.codes[lists.codes], chosen.names)
        if not self.states_tasks:
            return tasks
        stated = self.info["high_level_instruction"]
        texts = [str(stated.get(str(index)) or tasks.name(row)) for row, index in enumerate(self.episodes)]
        return Categorical.of(pa.array(texts))


def check_episode_count(count: int, source: Path) -> None:
    if count > MAX_EPISODES:
        raise DatasetError(f"{source} lists more than {MAX_EPISODES:,} episodes, the limit.\nSplit the dataset.")


def as_dicts(lines: Lines) -> Sequence[Mapping[str, Any]]:
    return lines.to_pylist() if isinstance(lines, pa.Table) else lines


def _whole_episode_labels(lists: Sequence[Sequence[str]], counts: Ints) -> list[str]:
    """Each list's task: its first label, unless that comes later in some list; then its commonest."""
    lists = [[label for label in labels if label not in NOT_TASKS] or labels for labels in lists]
    later = {label for labels in lists for label in labels[1:]}
    listings: Counter[str] = Counter()
    for labels, count in zip(lists, counts.tolist(), strict=True):
        listings.update(dict.fromkeys(labels, count) if len(labels) > 1 or labels[0] in later else ())
    return [max(sorted(labels), key=listings.__getitem__) if labels[0] in later else labels[0] for labels in lists]


def task_texts(tasks: Any) -> tuple[str, ...]:
    if isinstance(tasks, list | tuple):
        return tuple(map(str, tasks))
    return () if tasks is None else (str(tasks),)
