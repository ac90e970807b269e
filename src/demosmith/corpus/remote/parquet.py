"""Fetch some columns of a remote parquet file, and keep each one in a form that can be mapped into memory."""

import mmap
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.corpus.remote.cache import cached, fetching, is_cached
from demosmith.corpus.remote.path import RemotePath
from demosmith.files.outputs import cache_folder

# One request that spans a gap this small is cheaper than two.
SMALL_GAP = 2**16
_TAIL = 8  # the footer's length, and the magic bytes


def read_footer(path: RemotePath) -> pq.FileMetaData:
    return pq.read_metadata(pa.BufferReader(b"PAR1" + _footer(path)))


def spans_of(footer: pq.FileMetaData, columns: Sequence[str]) -> list[tuple[int, int]]:
    """The ranges of bytes that hold these columns."""
    leaves = [
        at for at, leaf in enumerate(footer.schema) if any(f"{leaf.path}.".startswith(f"{name}.") for name in columns)
    ]
    chunks = (footer.row_group(group).column(at) for group in range(footer.num_row_groups) for at in leaves)
    spans: list[tuple[int, int]] = []
    for start, size in sorted(
        (own.dictionary_page_offset or own.data_page_offset, own.total_compressed_size) for own in chunks
    ):
        spans.append((spans.pop()[0] if spans and start - spans[-1][1] < SMALL_GAP else start, start + size))
    return spans


def read_columns(path: RemotePath, footer: pq.FileMetaData, columns: Sequence[str], likely: Sequence[str]) -> pa.Table:
    """The `likely` ones are fetched along with any that are missing, since they lie between them."""
    key = path.store.key(path.inner)
    fetched = dict[str, pa.Table]()

    def store(name: str, entry: Path) -> None:
        if name not in fetched:
            missing = [name, *(other for other in (*columns, *likely) if not is_cached((key, other)))]
            table = _fetch(path, footer, list(dict.fromkeys(missing)))
            fetched.update({other: table.select([other]) for other in table.column_names})
        with pa.OSFile(str(entry), "wb") as sink, pa.ipc.new_file(sink, fetched[name].schema) as writer:
            writer.write_table(fetched[name])

    def column(name: str) -> pa.ChunkedArray:
        with cached((key, name), partial(store, name)) as file:
            return pa.ipc.open_file(pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))).read_all()[name]

    with fetching(key, "table"):
        table = pa.table({name: column(name) for name in columns})
        for name in fetched.keys() - set(columns):
            column(name)
    return table


def _footer(path: RemotePath) -> bytes:
    store = path.store
    size = path.stat().st_size

    def fetch(entry: Path) -> None:
        (tail,) = store.ranges(path.inner, [(max(size - SMALL_GAP // 4, 0), size)]) if size else [b""]
        length = int.from_bytes(tail[-_TAIL:-4], "little") + _TAIL
        if len(tail) < length <= size and tail.endswith(b"PAR1"):
            tail = store.ranges(path.inner, [(size - length, size - len(tail))])[0] + tail
        entry.write_bytes(tail[-length:])

    with cached((store.key(path.inner), "footer", 0), fetch) as file:
        return file.read()


def _fetch(path: RemotePath, footer: pq.FileMetaData, columns: Sequence[str]) -> pa.Table:
    spans = spans_of(footer, columns)
    with TemporaryFile(dir=cache_folder()) as sparse:
        for (start, _), content in zip(spans, path.store.ranges(path.inner, spans), strict=True):
            sparse.seek(start)
            sparse.write(content)
        return pq.ParquetFile(sparse, metadata=footer, pre_buffer=False).read(columns, use_threads=False)
