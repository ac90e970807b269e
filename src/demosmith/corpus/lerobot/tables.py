"""Find an episode's rows in the parquet files, reading only the row groups that hold them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from demosmith.corpus.lerobot.metadata import Metadata, reading
from demosmith.errors import DatasetError

READ_AHEAD = 2**21  # bytes


def column_values(column: pa.ChunkedArray) -> NDArray[Any]:
    """A column of numbers, or of nested lists of them, as (rows, width). Nulls become NaN."""
    values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    while hasattr(values.type, "value_type"):
        ragged = not pa.types.is_fixed_size_list(values.type) and len(values.value_lengths().unique()) > 1
        if values.null_count or ragged:
            raise ValueError("its rows differ in width")
        values = values.flatten()
    return values.to_numpy(zero_copy_only=False).reshape(len(column), -1)


def column_like(values: NDArray[Any], model: pa.ChunkedArray) -> pa.Array:
    """(rows, width) values in the type and nesting of another column. Whole numbers are rounded."""
    inner, widths = model.chunk(0), []
    inner = inner.storage if isinstance(inner, pa.ExtensionArray) else inner
    while hasattr(inner.type, "value_type"):
        widths.append(len(inner[0]))
        inner = inner[0].values
    column = pa.array(np.ravel(values if pa.types.is_floating(inner.type) else np.rint(values))).cast(
        inner.type, safe=False
    )
    for width in reversed(widths):
        column = pa.FixedSizeListArray.from_arrays(column, width)
    return column


def reading_episode(path: Path, episode: int) -> AbstractContextManager[None]:
    return reading(path, f"episode {episode}: ", f", or leave the episode out with --exclude {episode}")


class _DataFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.footer = pq.read_metadata(path)
        self.columns: list[str] = self.footer.schema.to_arrow_schema().names
        groups = [self.footer.row_group(group) for group in range(self.footer.num_row_groups)]
        self._group_starts = np.cumsum([0, *(group.num_rows for group in groups)])
        self._group_bytes = np.cumsum([0, *(group.total_byte_size for group in groups)])
        self._held, self._table = range(0), pa.table({})
        self._held_columns: list[str] = []

    @cached_property
    def rows_by_episode(self) -> dict[int, range]:
        episodes = column_values(self.read(range(self.footer.num_rows), ["episode_index"])[0])[:, 0]
        bounds = [0, *(np.flatnonzero(np.diff(episodes)) + 1).tolist(), len(episodes)]
        runs = {int(episodes[start]): range(start, stop) for start, stop in pairwise(bounds)}
        if len(runs) < len(bounds) - 1:
            raise ValueError("the rows of an episode are not next to each other")
        return runs

    def read(self, rows: range, columns: Sequence[str]) -> pa.Table:
        """Small row groups are read several at a time, since the next episode is usually wanted next."""
        held = self._held
        if self._held_columns != list(columns) or rows.start < held.start or rows.stop > held.stop:
            first, last = np.searchsorted(self._group_starts, [rows.start, rows.stop - 1], side="right") - 1
            last = max(last, np.searchsorted(self._group_bytes, self._group_bytes[first] + READ_AHEAD) - 2)
            with pq.ParquetFile(self.path, metadata=self.footer) as file:
                self._table = file.read_row_groups(range(first, last + 1), list(columns), use_threads=False)
            self._held, self._held_columns = (
                range(self._group_starts[first], self._group_starts[last + 1]),
                list(columns),
            )
        return self._table.slice(rows.start - self._held.start, len(rows))


class EpisodeTables:
    """The rows of each episode. Keeps the last file's index, so reading in order is fastest."""

    def __init__(self, meta: Metadata, notes: list[str]) -> None:
        self._meta = meta
        self._notes = notes
        self._file: _DataFile | None = None

    def rows(self, episode: int, columns: Sequence[str] | None = None) -> pa.Table:
        """The episode's rows: all columns, or those of `columns` that exist."""
        path = self._meta.data_file(episode)
        with reading_episode(path, episode):
            if self._meta.joined and not (path.exists() and episode in self._open(path).rows_by_episode):
                path = self._search_for(episode, path)
            file = self._open(path)
            rows = file.rows_by_episode[episode] if self._meta.joined else range(file.footer.num_rows)
            if not rows:
                raise ValueError("it has no rows")
            return file.read(rows, [name for name in file.columns if columns is None or name in columns])

    def _open(self, path: Path) -> _DataFile:
        if self._file is None or self._file.path != path:
            self._file = _DataFile(path)
        return self._file

    def _search_for(self, episode: int, stated: Path) -> Path:
        """Conversions and merges can leave an episode pointing at the wrong file."""
        found = self._holders.get(episode, [])
        if len(found) != 1:
            if not stated.exists():
                raise FileNotFoundError(stated)
            raise DatasetError(
                f"episode {episode}: {stated} should hold its rows but does not.\n"
                f"Restore the file, or leave the episode out with --exclude {episode}."
            )
        note = f"Episode {episode} is in {found[0].name}, not in {stated.name} as the metadata says."
        if note not in self._notes:
            self._notes.append(note)
        return found[0]

    @cached_property
    def _holders(self) -> dict[int, list[Path]]:
        folder = self._meta.data_file(next(iter(self._meta.episodes))).relative_to(self._meta.root).parts[0]
        holders: dict[int, list[Path]] = {}
        for path in sorted((self._meta.root / folder).rglob("[!.]*.parquet")):
            with reading(path):
                for episode in _DataFile(path).rows_by_episode:
                    holders.setdefault(episode, []).append(path)
        return holders
