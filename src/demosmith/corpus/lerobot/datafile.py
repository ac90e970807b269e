"""One parquet file of rows, read by the row groups that are asked for."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.arrays import Ints
from demosmith.corpus.columns import column_values
from demosmith.corpus.places import as_remote
from demosmith.errors import MalformedError

READ_AHEAD = 2**21  # bytes


class DataFile:
    """`likely` are the columns that most jobs read."""

    def __init__(self, path: Path, likely: Sequence[str]) -> None:
        self.path = path
        self._remote = as_remote(path)
        if self._remote:
            from demosmith.corpus.remote.parquet import read_footer

        self.footer = read_footer(self._remote) if self._remote else pq.read_metadata(path)
        self.columns: list[str] = self.footer.schema.to_arrow_schema().names
        self._likely = [name for name in likely if name in self.columns]
        groups = [self.footer.row_group(group) for group in range(self.footer.num_row_groups)]
        self._group_starts = np.cumsum([0, *(group.num_rows for group in groups)])
        self._group_bytes = np.cumsum([0, *(group.total_byte_size for group in groups)])
        self._held = range(0)
        self._table = pa.table({})
        self._held_columns: list[str] = []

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
        for group in range(self.footer.num_row_groups):
            seen = self.footer.row_group(group).column(leaves.index("episode_index")).statistics
            if not (seen and seen.has_min_max and seen.min == seen.max and not seen.null_count):
                return None
            episodes.append(seen.min)
        return np.repeat(episodes, np.diff(self._group_starts))

    def read(self, rows: range, columns: Sequence[str]) -> pa.Table:
        """While episodes are asked for in order, small row groups are read several at a time."""
        held = self._held
        if self._remote and self._held_columns != list(columns):
            from demosmith.corpus.remote.parquet import read_columns

            self._table = read_columns(self._remote, self.footer, columns, self._likely)
            self._held = range(self.footer.num_rows)
            self._held_columns = list(columns)
        elif self._held_columns != list(columns) or rows.start < held.start or rows.stop > held.stop:
            first, last = np.searchsorted(self._group_starts, [rows.start, rows.stop - 1], side="right") - 1
            if held.start <= rows.start <= held.stop + len(rows) and self._held_columns == list(columns):
                last = max(last, np.searchsorted(self._group_bytes, self._group_bytes[first] + READ_AHEAD) - 2)
            with pq.ParquetFile(self.path, metadata=self.footer) as file:
                self._table = file.read_row_groups(range(first, last + 1), list(columns), use_threads=False)
            self._held = range(self._group_starts[first], self._group_starts[last + 1])
            self._held_columns = list(columns)
        return self._table.slice(rows.start - self._held.start, len(rows))
