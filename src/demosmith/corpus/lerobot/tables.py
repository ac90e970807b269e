"""Find an episode's rows in the parquet files, reading only the row groups that hold them."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.arrays import Ints
from demosmith.corpus.columns import column_values
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.places import as_remote
from demosmith.corpus.reading import reading, reading_episode
from demosmith.errors import DatasetError

READ_AHEAD = 2**21  # bytes


class _DataFile:
    """`likely` are the columns that most jobs read."""

    def __init__(self, path: Path, likely: Sequence[str]) -> None:
        self.path, self._remote = path, as_remote(path)
        if self._remote:
            from demosmith.corpus.remote.parquet import read_footer

        self.footer = read_footer(self._remote) if self._remote else pq.read_metadata(path)
        self.columns: list[str] = self.footer.schema.to_arrow_schema().names
        self._likely = [name for name in likely if name in self.columns]
        groups = [self.footer.row_group(group) for group in range(self.footer.num_row_groups)]
        self._group_starts = np.cumsum([0, *(group.num_rows for group in groups)])
        self._group_bytes = np.cumsum([0, *(group.total_byte_size for group in groups)])
        self._held, self._table = range(0), pa.table({})
        self._held_columns: list[str] = []

    @cached_property
    def rows_by_episode(self) -> dict[int, range]:
        episodes = self._episodes_of_groups()
        if episodes is None:
            episodes = column_values(self.read(range(self.footer.num_rows), ["episode_index"])[0])[:, 0]
        bounds = [0, *(np.flatnonzero(np.diff(episodes)) + 1).tolist(), len(episodes)]
        runs = {int(episodes[start]): range(start, stop) for start, stop in pairwise(bounds)}
        if len(runs) < len(bounds) - 1:
            raise ValueError("the rows of an episode are not next to each other")
        return runs

    def _episodes_of_groups(self) -> Ints | None:
        """Each row's episode from the footer alone, if no row group holds two. Reading many small groups is slow."""
        leaves, episodes = [leaf.path for leaf in self.footer.schema], []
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
            self._held, self._held_columns = range(self.footer.num_rows), list(columns)
        elif self._held_columns != list(columns) or rows.start < held.start or rows.stop > held.stop:
            first, last = np.searchsorted(self._group_starts, [rows.start, rows.stop - 1], side="right") - 1
            if held.start <= rows.start <= held.stop + len(rows) and self._held_columns == list(columns):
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

    def __init__(self, meta: Metadata, likely: Sequence[str], notes: set[str]) -> None:
        self._likely = likely
        self._meta = meta
        self._notes = notes
        self._file: _DataFile | None = None

    def rows(self, episode: int, columns: Sequence[str] | None = None) -> pa.Table:
        """The episode's rows: all columns, or those of `columns` that exist."""
        path = self.holder(episode)
        with reading_episode(path, episode):
            file = self._open(path)
            rows = file.rows_by_episode[episode] if self._meta.joined else range(file.footer.num_rows)
            if not rows:
                raise ValueError("it has no rows")
            return file.read(rows, [name for name in file.columns if columns is None or name in columns])

    def holder(self, episode: int) -> Path:
        """The file that really holds the episode."""
        path = self._meta.data_file(episode)
        with reading_episode(path, episode):
            present = (self._file and self._file.path == path) or not self._meta.joined or path.exists()
            if self._meta.joined and not (present and episode in self._open(path).rows_by_episode):
                return self._search_for(episode, path)
        return path

    def _open(self, path: Path) -> _DataFile:
        if self._file is None or self._file.path != path:
            self._file = _DataFile(path, self._likely)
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
        self._notes.add(f"Episode {episode} is in {found[0].name}, not in {stated.name} as the metadata says.")
        return found[0]

    @cached_property
    def _holders(self) -> dict[int, list[Path]]:
        folder = self._meta.data_file(next(iter(self._meta.episodes))).relative_to(self._meta.root).parts[0]
        holders: dict[int, list[Path]] = {}
        for path in sorted((self._meta.root / folder).rglob("[!.]*.parquet")):
            with suppress(DatasetError), reading(path):  # it is reported when one of its own episodes is read
                for episode in _DataFile(path, ()).rows_by_episode:
                    holders.setdefault(episode, []).append(path)
        return holders
