"""TFRecord files of `tf.train.Example`, read with protobuf alone."""

import struct
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import crc32c
from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from demosmith.errors import MalformedError

LARGEST_RECORD = 2**31 - 1  # protobuf's own limit
_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_Field = descriptor_pb2.FieldDescriptorProto
# Each message's fields, numbered from 1: a name, a type, and whether it repeats.
_MESSAGES = {
    "Bytes": [("value", _Field.TYPE_BYTES, True)],
    "Floats": [("value", _Field.TYPE_FLOAT, True)],
    "Integers": [("value", _Field.TYPE_INT64, True)],
    "Feature": [("bytes", "Bytes", False), ("floats", "Floats", False), ("integers", "Integers", False)],
    "Entry": [("key", _Field.TYPE_STRING, False), ("feature", "Feature", False)],
    "Features": [("entries", "Entry", True)],
    "Example": [("features", "Features", False)],
}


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
        entries = _example_class().FromString(payload).features.entries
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


@cache
def _example_class() -> Any:
    schema = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        described = schema.message_type.add(name=name)
        for number, (field, kind, repeats) in enumerate(fields, 1):
            typed = {"type": _Field.TYPE_MESSAGE, "type_name": f".{kind}"} if isinstance(kind, str) else {"type": kind}
            label = _Field.LABEL_REPEATED if repeats else _Field.LABEL_OPTIONAL
            described.field.add(name=field, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))
