"""A small builder of ONNX graphs, and the affine maps that go into them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

Floats = NDArray[np.float32]

_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = {"FastGelu", "MatMulIntegerToFloat", "MultiHeadAttention"}


@dataclass(frozen=True)
class Affine:
    """y = x @ weight + bias, with weight (inputs, outputs) and bias (outputs,)."""

    weight: Floats
    bias: Floats

    def after_scaling(self, scale: Floats, shift: Floats) -> "Affine":
        """The map x -> self(x * scale + shift)."""
        return Affine(scale[:, None] * self.weight, shift @ self.weight + self.bias)

    def then(self, matrix: Floats) -> "Affine":
        """The map x -> self(x) @ matrix."""
        return Affine(self.weight @ matrix, self.bias @ matrix)


class Graph:
    """Collects nodes. A value is known by its name, and an array given as an input becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self._nodes)}"
        domain = _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def reshape(self, x: str, *shape: int) -> str:
        return self.add("Reshape", x, np.array(shape, np.int64))

    def affine(self, x: str, layer: Affine) -> str:
        return self.add("Add", self.add("MatMul", x, layer.weight), layer.bias)

    def serialise(self, source: ValueInfoProto, *results: ValueInfoProto) -> bytes:
        graph = helper.make_graph(self._nodes, "encoder", [source], results, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        # The default IR version is the newest, which an older ONNX Runtime refuses.
        return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name
