"""A small builder of ONNX graphs, and the affine maps that go into them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from demosmith.vision.onnx_format import ATTRIBUTE_TYPES, DATA_TYPES, Model

Floats = NDArray[np.float32]

_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = {"FastGelu", "MatMulIntegerToFloat", "MultiHeadAttention"}
_ROTATED_CHANNELS = 64  # A larger block spreads outliers further, and takes longer in proportion.
_TINY = np.array(1e-20, np.float32)  # keeps the scale of an all-zero vector positive


@dataclass(frozen=True)
class Affine:
    """y = x @ weight + bias, with weight (inputs, outputs) and bias (outputs,)."""

    weight: Floats
    bias: Floats

    def after_scaling(self, scale: Floats, shift: Floats) -> "Affine":
        """The map x -> self(x * scale + shift)."""
        return Affine(scale[:, None] * self.weight, shift @ self.weight + self.bias)


class Port(NamedTuple):
    """An input or an output of a graph."""

    name: str
    dtype: type
    shape: Sequence[int]


class Graph:
    """Collects nodes. A value is known by its name, and an array given as an input becomes a constant."""

    def __init__(self) -> None:
        opsets = [{"domain": "", "version": 17}, {"domain": _RUNTIME_DOMAIN, "version": 1}]
        self._model = Model(ir_version=8, opset_import=opsets, graph={"name": "encoder"})
        self._graph = self._model.graph

    def add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self._graph.node)}"
        domain = _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
        node = self._graph.node.add(op_type=operator, input=names, output=[output], domain=domain)
        for name, value in attributes.items():
            field, code = ATTRIBUTE_TYPES[type(value)]
            node.attribute.add(name=name, type=code, **{field: value})
        return output

    def reshape(self, x: str, *shape: int) -> str:
        return self.add("Reshape", x, np.array(shape, np.int64))

    def affine(self, x: str, layer: Affine) -> str:
        return self.add("Add", self.add("MatMul", x, layer.weight), layer.bias)

    def quantised_affine(self, x: str, layer: Affine) -> str:
        """The affine map, with the input and the weight rounded to 8 bits."""
        return self._quantised_product(x, layer.weight, layer.bias)

    def centred_affine(self, x: str, layer: Affine) -> str:
        """The affine map in 8 bits, with the mean of the rows mapped separately in float32.

        It keeps a float32 copy of the weight, but avoids the error that all rows would have in common.
        """
        mean = self.add("ReduceMean", x, axes=[0])
        return self._quantised_product(self.add("Sub", x, mean), layer.weight, self.affine(mean, layer))

    def serialise(self, source: Port, result: Port) -> bytes:
        for ports, port in ((self._graph.input, source), (self._graph.output, result)):
            shape = {"dim": [{"dim_value": size} for size in port.shape]}
            ports.add(name=port.name, type={"tensor_type": {"elem_type": DATA_TYPES[port.dtype], "shape": shape}})
        return self._model.SerializeToString()

    def _quantised_product(self, x: str, weight: Floats, bias: str | Floats) -> str:
        """x @ weight + bias, with a scale for each row of x and for each column of the weight.

        A few huge channels would leave the others almost no levels, so blocks of channels are rotated
        first, and the weight undoes the rotation (as in QuaRot, Ashkboos et al. 2024).
        """
        inputs, outputs = weight.shape
        block = math.gcd(inputs, _ROTATED_CHANNELS)
        rotation = _rotation(block)
        x = self.reshape(self.add("MatMul", self.reshape(x, -1, block), rotation), -1, inputs)
        weight = (rotation.T @ weight.reshape(-1, block, outputs)).reshape(inputs, outputs)
        weight_step = np.maximum(np.abs(weight).max(axis=0), _TINY) / np.float32(127)
        weight_levels = np.rint(weight / weight_step).astype(np.int8)

        highest = self.add("ReduceMax", x, axes=[1])
        lowest = self.add("ReduceMin", x, axes=[1])
        peak = self.add("Max", highest, self.add("Neg", lowest), _TINY)
        step = np.array(1 / 127, np.float32)
        zero = np.array(128, np.uint8)
        levels = self.add("QuantizeLinear", self.add("Div", x, peak), step, zero)
        # The weights' zero is optional, but without VNNI, ONNX Runtime 1.23 and earlier crash if it is left out.
        product = self.add("MatMulIntegerToFloat", levels, weight_levels, step, weight_step, zero, np.array(0, np.int8))
        return self.add("Add", self.add("Mul", product, peak), bias)

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        data_type, content = DATA_TYPES[value.dtype.type], value.astype(value.dtype.newbyteorder("<")).tobytes()
        self._graph.initializer.add(name=name, dims=value.shape, data_type=data_type, raw_data=content)
        return name


def _rotation(size: int) -> Floats:
    """An orthogonal Hadamard matrix, for a power of two. Random signs make it spread a constant too."""
    matrix = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    signs = np.random.default_rng(0).choice([-1, 1], (size, 1))
    return (signs * matrix / math.sqrt(size)).astype(np.float32)
