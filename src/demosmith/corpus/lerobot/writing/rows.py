"""Write the parquet files of the frames."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from demosmith.corpus.columns import column_values
from demosmith.corpus.lerobot.writing.layout import CHUNK_SIZE, DATA_MEGABYTES, Layout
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
        full = self._bytes + rows.nbytes > DATA_MEGABYTES * 2**20 or self._episodes == MAX_EPISODES_PER_FILE
        if self._file is None or full or not self._layout.joined:
            self.close()
            self._number = self._number + 1
            self._bytes = 0
            self._episodes = 0
            self._path(self._number).parent.mkdir(parents=True, exist_ok=True)
            plain = [
                field.name for field in rows.schema if pa.types.is_integer(field.type) or field.type == pa.string()
            ]
            self._file = pq.ParquetWriter(self._path(self._number), rows.schema, use_dictionary=plain)
        self._file.write_table(rows)
        self._bytes = self._bytes + rows.nbytes
        self._episodes = self._episodes + 1
        return {"data/chunk_index": self._number // CHUNK_SIZE, "data/file_index": self._number % CHUNK_SIZE}

    def read_back(self, keys: Sequence[str]) -> Iterator[Batch]:
        for number in range(self._number + 1):
            with pq.ParquetFile(self._path(number)) as file:
                for group in range(file.num_row_groups):
                    rows = file.read_row_group(group, keys, use_threads=False)
                    yield {key: column_values(rows[key]) for key in keys}

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _path(self, number: int) -> Path:
        return self._root / self._layout.file(self._layout.data_path, number)
