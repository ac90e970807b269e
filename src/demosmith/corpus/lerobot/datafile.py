"""One parquet file of rows, read by the row groups that are asked for."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.arrays import Ints
from demosmith.corpus.columns import column_values
from demosmith.corpus.places import as_remote
from demosmith.errors import MalformedError

READ_AHEAD = 2**21  # bytes


class _Block(NamedTuple):
    rows: range
    columns: list[str]
    table: pa.Table


class DataFile:
    """Caches the block of rows that it read last. `likely` are the columns that most jobs read."""

    def __init__(self, path: Path, likely: Sequence[str]) -> None:
        self.path = path
        self._remote = remote.open_parquet() if (remote := as_remote(path)) else None
        self.footer = self._remote.footer if self._remote else pq.read_metadata(path)
        self.columns: list[str] = self.footer.schema.to_arrow_schema().names
        self._likely = [name for name in likely if name in self.columns]
        groups = [self.footer.row_group(group) for group in range(self.footer.num_row_groups)]
        self._group_starts = np.cumsum([0, *(group.num_rows for group in groups)])
        self._group_bytes = np.cumsum([0, *(group.total_byte_size for group in groups)])
        self.forget_rows()

    def forget_rows(self) -> None:
        self._block = _Block(range(0), [], pa.table({}))

    @cached_property
    def rows_by_episode(self) -> dict[int, range]:
        if "episode_index" not in self.columns:
            raise MalformedError("it has no column episode_index")
        if not self.footer.num_rows:
            return {}
        episodes = self._episodes_of_groups()
        if episodes is None:
            episodes = column_values(self.read(range(self.footer.num_rows), ["episode_index"])[0])[:, 0]
        if episodes.dtype.kind not in "iuf" or not np.isfinite(episodes).all():
            raise MalformedError("some rows have no number as their episode_index")
        bounds = [0, *(np.flatnonzero(np.diff(episodes)) + 1).tolist(), len(episodes)]
        runs = {int(episodes[start]): range(start, stop) for start, stop in pairwise(bounds)}
        if len(runs) < len(bounds) - 1:
            raise MalformedError("the rows of an episode are not next to each other")
        return runs

    def _episodes_of_groups(self) -> Ints | None:
        """Each row's episode from the footer alone, if no row group holds two. Reading many small groups is slow."""
        leaves = [leaf.path for leaf in self.footer.schema]
        episodes = []
        if "episode_index" not in leaves:
            return None
        place = leaves.index("episode_index")
        for group in range(self.footer.num_row_groups):
            bounds = self.footer.row_group(group).column(place).statistics
            if not (bounds and bounds.has_min_max and (episode := bounds.min) == bounds.max and not bounds.null_count):
                return None
            episodes.append(episode)
        return np.repeat(episodes, np.diff(self._group_starts))

    def read(self, rows: range, columns: Sequence[str]) -> pa.Table:
        block = self._block  # another thread may replace it
        if block.columns != list(columns) or rows.start < block.rows.start or rows.stop > block.rows.stop:
            in_order = block.columns == list(columns) and block.rows.start <= rows.start <= block.rows.stop + len(rows)
            block = self._block = self._read_block(rows, list(columns), read_ahead=in_order)
        return block.table.slice(rows.start - block.rows.start, len(rows))

    def _read_block(self, rows: range, columns: list[str], read_ahead: bool) -> _Block:
        """Read the row groups that hold `rows`. Reading ahead saves calls where row groups are small."""
        if self._remote:
            return _Block(range(self.footer.num_rows), columns, self._remote.read(columns, self._likely))
        first, last = np.searchsorted(self._group_starts, [rows.start, rows.stop - 1], side="right") - 1
        if read_ahead:
            last = max(last, np.searchsorted(self._group_bytes, self._group_bytes[first] + READ_AHEAD) - 2)
        with pq.ParquetFile(self.path, metadata=self.footer) as file:
            table = file.read_row_groups(range(first, last + 1), columns, use_threads=False)
        return _Block(range(self._group_starts[first], self._group_starts[last + 1]), columns, table)
