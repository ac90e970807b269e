"""Write the parquet files of the frames."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.corpus.columns import column_values
from demosmith.corpus.lerobot.datafile import DataFile
from demosmith.corpus.lerobot.writing.layout import DATA_MEGABYTES, Layout
from demosmith.corpus.statistics import Batch

# The writer keeps a file's whole footer in memory, with an entry for each episode.
MAX_EPISODES_PER_FILE = 500


class RowFiles:
    def __init__(self, root: Path, layout: Layout) -> None:
        self._root = root
        self._layout = layout
        self._file: pq.ParquetWriter | None = None
        self._number = -1
        self._bytes = self._episodes = 0
        # v2 loaders recognise pictures only by this entry.
        pictures = {key: {"_type": "Image"} for key in layout.keys_of("image")}
        self._metadata = {"huggingface": json.dumps({"info": {"features": pictures}})} if pictures else None

    def add(self, rows: pa.Table) -> dict[str, int]:
        """Append an episode as a row group of its own, and say which file it is in."""
        rows = rows.replace_schema_metadata(self._metadata)
        size = rows.nbytes
        full = self._bytes + size > DATA_MEGABYTES * 2**20 or self._episodes == MAX_EPISODES_PER_FILE
        if self._file is None or full or not self._layout.joined:
            self._file = self._next_file(rows.schema)
        self._file.write_table(rows)
        self._bytes += size
        self._episodes += 1
        return self._layout.pointers(self._number, None)

    def _next_file(self, schema: pa.Schema) -> pq.ParquetWriter:
        self.close()
        self._number += 1
        self._bytes = self._episodes = 0
        self._path(self._number).parent.mkdir(parents=True, exist_ok=True)
        repetitive = [field.name for field in schema if pa.types.is_integer(field.type) or field.type == pa.string()]
        return pq.ParquetWriter(self._path(self._number), schema, use_dictionary=repetitive)

    def read_back(self, keys: Sequence[str]) -> Iterator[Batch]:
        for number in range(self._number + 1):
            file = DataFile(self._path(number), keys)
            for episode in file.rows_by_episode.values():
                rows = file.read(episode, keys)
                yield {key: column_values(rows[key]) for key in keys}

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _path(self, number: int) -> Path:
        return self._root / self._layout.file(number)
