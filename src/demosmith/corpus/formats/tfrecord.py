"""TFRecord files of `tf.train.Example`, read with protobuf alone."""

import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import crc32c
from google.protobuf import message

from demosmith.errors import MalformedError
from demosmith.files.protobuf import message_class

LARGEST_RECORD = 2**31 - 1  # protobuf's own limit
_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_Example = message_class(
    {
        "Bytes": {1: "repeated bytes value"},
        "Floats": {1: "repeated float value"},
        "Integers": {1: "repeated int64 value"},
        "Feature": {1: "Bytes bytes", 2: "Floats floats", 3: "Integers integers"},
        "Entry": {1: "string key", 2: "Feature feature"},
        "Features": {1: "repeated Entry entries"},
        "Example": {1: "Features features"},
    },
    "Example",
)


def record_offsets(path: Path) -> Iterator[int]:
    """Where each record starts. It stops at a damaged header, past which nothing can be found."""
    with path.open("rb") as file:
        offset = 0
        while (length := _length_at(file, offset)) is not None:
            yield offset
            offset += _HEADER.size + length + _CHECKSUM.size


def read_example(path: Path, offset: int) -> Mapping[str, Any]:
    """The record at `offset`: each key's list of bytes or numbers."""
    with path.open("rb") as file:
        length = _length_at(file, offset)
        payload = file.read(length or 0)
        checksum = file.read(_CHECKSUM.size)
    if length is None or checksum != _CHECKSUM.pack(_masked_checksum(payload)):
        raise MalformedError("its record is missing, or fails its checksum")
    try:
        entries = _Example.FromString(payload).features.entries
    except message.DecodeError as error:
        raise MalformedError("its record is no tf.train.Example") from error
    features = {entry.key: entry.feature for entry in entries}
    return {key: lists.bytes.value or lists.floats.value or lists.integers.value for key, lists in features.items()}


def _length_at(file: BinaryIO, offset: int) -> int | None:
    file.seek(offset)
    header = file.read(_HEADER.size)
    length, checksum = _HEADER.unpack(header) if len(header) == _HEADER.size else (0, None)
    return length if checksum == _masked_checksum(header[:8]) and length <= LARGEST_RECORD else None


def _masked_checksum(data: bytes) -> int:
    checksum = crc32c.crc32c(data)
    return ((checksum >> 15 | checksum << 17) + 0xA282EAD8) % 2**32
