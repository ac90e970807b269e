"""Tell from a few bytes whether a table or a video was written to its end."""

from pathlib import Path
from typing import BinaryIO

from demosmith.corpus.reading import is_lfs_pointer, reading


def may_be_truncated(path: Path) -> bool:
    """Whether a file lacks its proper end. A Git LFS pointer does not count: its content is elsewhere."""
    with reading(path), path.open("rb") as file:
        size = path.stat().st_size
        whole = _ends_in_footer(file, size) if path.suffix == ".parquet" else _has_whole_boxes(file, size)
    return not whole and not is_lfs_pointer(path)


def _ends_in_footer(file: BinaryIO, size: int) -> bool:
    file.seek(max(size - 4, 0))
    return size > 8 and file.read() == b"PAR1"


def _has_whole_boxes(file: BinaryIO, size: int) -> bool:
    """An MP4 is a row of boxes, each of which starts with its size and kind. `moov` is the index of its frames."""
    place = 0
    kinds = set()
    while place < size:
        file.seek(place)
        header = file.read(16)
        length = int.from_bytes(header[:4], "big")
        if length == 1:
            length = int.from_bytes(header[8:], "big")
        if length < 8:
            return False
        kinds.add(header[4:8])
        place += length
    return place == size and b"moov" in kinds
