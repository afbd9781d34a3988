"""A network in ONNX, built layer by layer."""

from typing import Any

import numpy as np

from evofuse_runtime.errors import UserError

OPSET, IR_VERSION = 13, 7  # Old enough for any runtime that is still in use.
STEEPNESS = 4.9
_ACTIVATIONS = {
    "tanh": "Tanh",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "steep_sigmoid": "Sigmoid",
    "identity": "Identity",
}


class OnnxGraph:
    def __init__(self) -> None:
        try:
            import onnx
        except ImportError:
            raise UserError("exporting needs the package onnx", help="install evofuse with its extra `onnx`") from None
        self.onnx = onnx
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, values: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.array(values, np.float32), name))
        return name

    def node(self, kind: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        name = name or f"value{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(kind, inputs, [name], **attributes))
        return name

    def layer(self, values: str, weights: Any, biases: Any, activation: str) -> str:
        total = self.node("Gemm", values, self.constant(weights), self.constant(biases))
        if activation == "steep_sigmoid":
            total = self.node("Mul", total, self.constant(STEEPNESS))
        return self.node(_ACTIVATIONS[activation], total)

    def model(self, last: str, inputs: int, outputs: int) -> bytes:
        helper, float32 = self.onnx.helper, self.onnx.TensorProto.FLOAT
        self.node("Identity", last, name="outputs")
        given = helper.make_tensor_value_info("inputs", float32, ["batch", inputs])
        made = helper.make_tensor_value_info("outputs", float32, ["batch", outputs])
        graph = helper.make_graph(self.nodes, "champion", [given], [made], self.constants)
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, producer_name="evofuse", opset_imports=opsets, ir_version=IR_VERSION)
        return model.SerializeToString()
