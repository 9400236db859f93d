"""Writes ONNX graphs as plain function calls, so that the default install needs no PyTorch."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

INPUT = "input"
_OPSETS = {"": 20, "com.microsoft": 1}
_IR_VERSION = 10
# ONNX Runtime's own fused operators.
_FUSED = ("DynamicQuantizeMatMul", "FusedMatMul")


class Graph:
    """`graph("Add", x, array)` appends a node and returns its output's name. Arrays become constants."""

    def __init__(self, input_type: type[np.generic], input_shape: tuple[int, ...]) -> None:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(input_type))
        self._input = helper.make_tensor_value_info(INPUT, element, input_shape)
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: ArrayLike, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: ArrayLike, **attributes: Any) -> list[str]:
        outputs = [f"{operator}{len(self._nodes)}_{index}" for index in range(count)]
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        domain = "com.microsoft" if operator in _FUSED else ""
        self._nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs

    def constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32, copy=False)
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def serialised(self, *outputs: str) -> bytes:
        results = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None) for output in outputs]
        graph = helper.make_graph(self._nodes, "encoder", [self._input], results, self._constants)
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString()
