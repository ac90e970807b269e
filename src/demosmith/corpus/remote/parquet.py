"""Fetch some columns of a remote parquet file, and cache each one as a memory-mapped Arrow file.

`fsspec.parquet` has no cache, and on the Hub it fetches megabytes beyond each range that it needs.
"""

import mmap
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.corpus.remote.cache import cached, fetching, is_cached
from demosmith.corpus.remote.store import Store
from demosmith.files.cache import cache_folder

# One request that spans a gap this small is cheaper than two.
SMALL_GAP = 2**16
_TAIL = 8  # the footer's length, and the magic bytes


class RemoteParquet:
    def __init__(self, store: Store, name: str) -> None:
        self._fetch_ranges = partial(store.ranges, name)
        self._key = store.key(name)
        self._size = store.files[name][0]
        with cached((self._key, "footer", 0), self._fetch_footer) as file:
            self.footer = pq.read_metadata(pa.BufferReader(b"PAR1" + file.read()))

    def byte_ranges(self, columns: Sequence[str]) -> list[tuple[int, int]]:
        """The (start, stop) ranges that hold these columns. Ranges that lie close together are merged."""
        prefixes = tuple(f"{name}." for name in columns)
        leaves = [number for number, leaf in enumerate(self.footer.schema) if f"{leaf.path}.".startswith(prefixes)]
        groups = map(self.footer.row_group, range(self.footer.num_row_groups))
        chunks = [group.column(leaf) for group in groups for leaf in leaves]
        starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks]
        spans: list[tuple[int, int]] = []
        for start, size in sorted(zip(starts, (chunk.total_compressed_size for chunk in chunks), strict=True)):
            merges = spans and start - spans[-1][1] < SMALL_GAP
            spans.append((spans.pop()[0] if merges else start, start + size))
        return spans

    def read(self, columns: Sequence[str], likely: Sequence[str]) -> pa.Table:
        """Read `columns`. If any must be fetched, the `likely` columns are fetched too, since they lie nearby."""
        fetched: dict[str, pa.Table] = {}

        def store(name: str, entry: Path) -> None:
            if name not in fetched:
                missing = [name, *(other for other in (*columns, *likely) if not is_cached((self._key, other)))]
                table = self._fetch(list(dict.fromkeys(missing)))
                fetched.update({other: table.select([other]) for other in table.column_names})
            with pa.OSFile(str(entry), "wb") as sink, pa.ipc.new_file(sink, fetched[name].schema) as writer:
                writer.write_table(fetched[name])

        def column(name: str) -> pa.ChunkedArray:
            with cached((self._key, name), partial(store, name)) as file:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return pa.ipc.open_file(pa.py_buffer(mapped)).read_all()[name]

        with fetching(self._key, "table"):
            table = pa.table({name: column(name) for name in columns})
            for name in fetched.keys() - set(columns):
                column(name)
        return table

    def _fetch_footer(self, entry: Path) -> None:
        size = self._size
        (tail,) = self._fetch_ranges([(max(size - SMALL_GAP // 4, 0), size)]) if size else [b""]
        length = int.from_bytes(tail[-_TAIL:-4], "little") + _TAIL
        if len(tail) < length <= size and tail.endswith(b"PAR1"):
            tail = self._fetch_ranges([(size - length, size - len(tail))])[0] + tail
        entry.write_bytes(tail[-length:])

    def _fetch(self, columns: Sequence[str]) -> pa.Table:
        spans = self.byte_ranges(columns)
        with TemporaryFile(dir=cache_folder()) as sparse:
            for (start, _), content in zip(spans, self._fetch_ranges(spans), strict=True):
                sparse.seek(start)
                sparse.write(content)
            return pq.ParquetFile(sparse, metadata=self.footer, pre_buffer=False).read(columns, use_threads=False)
