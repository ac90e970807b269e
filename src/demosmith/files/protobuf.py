"""Protocol buffer classes from a table of their fields, for formats whose own packages are too large to install."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


def message_class(messages: Mapping[str, Mapping[int, str]], name: str) -> Any:
    """Each message maps its fields' numbers to what a .proto file says of them, such as `repeated int64 dims`."""
    schema = descriptor_pb2.FileDescriptorProto(name=f"{name}.proto")
    for title, fields in messages.items():
        described = schema.message_type.add(name=title)
        for number, declaration in fields.items():
            *repeated, kind, field = declaration.split()
            label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
            typed = {"type_name": f".{kind}"} if kind in messages else {"type": f"TYPE_{kind.upper()}"}
            described.field.add(name=field, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
