"""Find an episode's rows in the parquet files."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

import pyarrow as pa

from demosmith.corpus.catalog import LONGEST_EPISODE
from demosmith.corpus.lerobot.datafile import DataFile
from demosmith.corpus.lerobot.metadata import Metadata
from demosmith.corpus.places import as_remote
from demosmith.corpus.reading import RESTORE, reading, reading_episode
from demosmith.errors import DamagedFileError, DatasetError, MalformedError

# A stated length may be stale. With this many rows more, the table is not that episode's.
MAX_SURPLUS_ROWS = 200_000
CACHED_FOOTERS = 8


class EpisodeTables:
    """Reads each episode's rows. It caches rows of the last file, so reading in order is fastest."""

    def __init__(self, meta: Metadata, likely: Sequence[str], notes: set[str]) -> None:
        self._likely = likely
        self._meta = meta
        self._notes = notes
        self._file: DataFile | None = None
        # A footer with hundreds of row groups takes longer to read than an episode.
        self._local_file = lru_cache(CACHED_FOOTERS)(lambda path: DataFile(path, likely))

    def rows(self, episode: int, columns: Sequence[str] | None = None) -> pa.Table:
        """The episode's rows: all columns, or those of `columns` that exist."""
        path = self.holder(episode)
        stated = int(self._meta.episodes.lengths[self._meta.episodes.row_of(episode)])
        with reading_episode(path, episode):
            file = self._open(path)
            rows = file.rows_by_episode[episode] if self._meta.joined else range(file.footer.num_rows)
            if not rows:
                raise MalformedError("it has no rows")
            if len(rows) > stated + MAX_SURPLUS_ROWS:
                raise _far_too_long(path, len(rows), stated, episode)
            return file.read(rows, [name for name in file.columns if columns is None or name in columns])

    def columns(self, episode: int) -> list[str]:
        path = self.holder(episode)
        with reading_episode(path, episode):
            return self._open(path).columns

    def holder(self, episode: int) -> Path:
        """The file that really holds the episode."""
        path = self._meta.data_file(episode)
        if not self._meta.joined:
            return path
        with reading_episode(path, episode):
            if (self._file and self._file.path == path) or path.exists():
                file = self._open(path)
                if file.footer.num_rows > self._max_rows:
                    raise _far_too_long(path, file.footer.num_rows, self._max_rows - LONGEST_EPISODE, episode)
                if episode in file.rows_by_episode:
                    return path
        return self._search_for(episode, path)

    @cached_property
    def _max_rows(self) -> int:
        """The limit on a file's rows. It has slack, because a file may hold unlisted episodes."""
        return int(self._meta.episodes.lengths.sum()) + LONGEST_EPISODE

    def _open(self, path: Path) -> DataFile:
        file = self._file  # another thread may replace it
        if file and file.path == path:
            return file
        if file:
            file.forget_rows()
        file = self._file = DataFile(path, self._likely) if as_remote(path) else self._local_file(path)
        return file

    def _search_for(self, episode: int, stated: Path) -> Path:
        """Look in every table, because conversions and merges can leave an episode pointing at the wrong one."""
        paths = self._holders.get(episode, [])
        if len(paths) != 1:
            problem = "should hold its rows but does not" if stated.exists() else "is missing"
            raise DamagedFileError(f"{stated} {problem}.\n{RESTORE}", episode=episode, file=stated)
        self._notes.add(f"Rows that the metadata puts in {stated.name} are read from {paths[0].name}, where they are.")
        return paths[0]

    @cached_property
    def _holders(self) -> dict[int, list[Path]]:
        holders: dict[int, list[Path]] = {}
        for path in self._meta.paths.existing(None).values():
            with suppress(DatasetError), reading(path):  # it is reported when one of its episodes is read
                file = DataFile(path, ())
                for episode in file.rows_by_episode if file.footer.num_rows <= self._max_rows else ():
                    holders.setdefault(episode, []).append(path)
        return holders


def _far_too_long(path: Path, rows: int, stated: int, episode: int) -> DatasetError:
    problem = f"{path} has {rows:,} rows, far more than the {stated:,} that the metadata says"
    return DatasetError(f"{problem}.\nCorrect the length there, if this is the right file.", episode=episode, file=path)
