"""The part of onnx.proto that the encoder's graph uses."""

import numpy as np

from demosmith.files.protobuf import message_class

Model = message_class(
    {
        "Attribute": {1: "string name", 2: "float f", 3: "int64 i", 8: "repeated int64 ints", 20: "int32 type"},
        "Node": {
            1: "repeated string input",
            2: "repeated string output",
            4: "string op_type",
            5: "repeated Attribute attribute",
            7: "string domain",
        },
        "Tensor": {1: "repeated int64 dims", 2: "int32 data_type", 8: "string name", 9: "bytes raw_data"},
        "Dimension": {1: "int64 dim_value"},
        "Shape": {1: "repeated Dimension dim"},
        "TensorType": {1: "int32 elem_type", 2: "Shape shape"},
        "Type": {1: "TensorType tensor_type"},
        "ValueInfo": {1: "string name", 2: "Type type"},
        "Graph": {
            1: "repeated Node node",
            2: "string name",
            5: "repeated Tensor initializer",
            11: "repeated ValueInfo input",
            12: "repeated ValueInfo output",
        },
        "OperatorSet": {1: "string domain", 2: "int64 version"},
        "Model": {1: "int64 ir_version", 7: "Graph graph", 8: "repeated OperatorSet opset_import"},
    },
    "Model",
)
DATA_TYPES: dict[type, int] = {np.float32: 1, np.uint8: 2, np.int8: 3, np.int64: 7}
# An attribute's Python type → the field that holds it, and the code of its type.
ATTRIBUTE_TYPES = {float: ("f", 1), int: ("i", 2), list: ("ints", 7)}
