"""An ONNX graph in the making, and the nodes for scalers and layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from lit_models.data.scaling import LIMIT, Scaler
from lit_models.model.network import Dense


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, out: str | None = None, **attributes: Any) -> str:
        """Add a node. Inputs are the names of earlier outputs, or constants."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        out = out or f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [out], **attributes))
        return out

    def cast(self, x: str, dtype: Any) -> str:
        return self.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def largest(self, x: str, count: int) -> str:
        """Each row's `count` largest values, the largest first."""
        values = self.op("TopK", x, [count], axis=1)
        self.nodes[-1].output.append(f"{values}_places")
        return values

    def split(self, x: str, sizes: Sequence[int], axis: int) -> list[str]:
        first = self.op("Split", x, sizes, axis=axis)
        self.nodes[-1].output.extend(f"{first}_{i}" for i in range(1, len(sizes)))
        return list(self.nodes[-1].output)

    def scaled(self, x: str, scaler: Scaler) -> str:
        x = filled = self.op("Where", self.op("IsNaN", x), scaler.fill, x)
        n = 0 if scaler.knots is None else len(scaler.knots)
        if scaler.knots is not None and scaler.scores is not None:
            # ONNX has no interpolation, so each stretch between two knots is a ramp.
            widths = np.diff(scaler.knots)
            slopes = np.divide(
                np.diff(scaler.scores), widths, np.zeros_like(widths), where=widths > 0
            )
            ramps = self.op("Unsqueeze", self.op("Slice", x, [0], [n], [1]), [2])
            ramps = self.op(
                "Min", self.op("Relu", self.op("Sub", ramps, scaler.knots[:, :-1])), widths
            )
            scores = self.op("ReduceSum", self.op("Mul", ramps, slopes), [2], keepdims=0)
            flags = self.op("Slice", x, [n], [len(scaler.fill)], [1])
            x = self.op("Concat", self.op("Add", scores, scaler.scores[:, 0]), flags, axis=1)
        x = self.op(
            "Clip", self.op("Mul", self.op("Sub", x, scaler.center), scaler.gain), -LIMIT, LIMIT
        )
        if scaler.edges is not None:
            scores, parts = self.op("Slice", x, [0], [n], [1]), [x]
            for low, high in zip(scaler.edges[:-1], scaler.edges[1:], strict=True):
                ramp = self.op("Mul", self.op("Sub", scores, (low + high) / 2), 2 / (high - low))
                parts.append(self.op("Mul", self.op("Clip", ramp, -1.0, 1.0), scaler.gain[:n]))
            x = self.op("Concat", *parts, axis=1)
        if scaler.steps is not None:
            low, high, center, gain = scaler.steps
            steps = self.op(
                "Min", self.op("Max", self.op("Gather", filled, scaler.stepped, axis=1), low), high
            )
            x = self.op("Concat", x, self.op("Mul", self.op("Sub", steps, center), gain), axis=1)
        if scaler.components is not None:
            x = self.op("MatMul", self.op("Sub", x, scaler.mean), scaler.components)
        return x

    def forward(self, x: str, layers: Sequence[Dense]) -> str:
        dtype = np.result_type(*(layer.weight for layer in layers))
        x = self.cast(x, dtype)
        for layer in layers:
            x = self.op(
                "Add", self.op("MatMul", x, layer.weight.astype(dtype)), layer.bias.astype(dtype)
            )
            if layer.activation == "silu":
                x = self.op("Mul", x, self.op("Sigmoid", x))
            elif layer.activation != "linear":
                x = self.op(layer.activation.capitalize(), x)
        return x

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
