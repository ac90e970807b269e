"""Objects in a file. Their arrays are mapped and not copied, so that all loader workers share one copy."""

import pickle
from pathlib import Path
from typing import Any, Generic

import pyarrow as pa

from demosmith.running.progress import Item

ALIGNMENT = 16


class Shelf(Generic[Item]):
    """`append` every item, and then `open` it. The arrays that come back are read-only."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: list[int] = []
        path.touch()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_content"}

    def append(self, item: Item) -> None:
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(item, protocol=5, buffer_callback=arrays.append)
        with self._path.open("ab") as file:
            spans = []
            for array in arrays:
                file.write(bytes(-file.tell() % ALIGNMENT))
                spans.append((file.tell(), file.write(array.raw())))
            self._offsets.append(file.tell())
            pickle.dump((rest, spans), file)

    def open(self) -> None:
        self._content = memoryview(pa.memory_map(str(self._path)).read_buffer())

    def __getitem__(self, position: int) -> Item:
        rest, spans = pickle.loads(self._content[self._offsets[position] :])
        return pickle.loads(rest, buffers=[self._content[start : start + size] for start, size in spans])
