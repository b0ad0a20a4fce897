"""Write ONNX graphs node by node, with their weights in a file that they share."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper
from torch import Tensor, nn

FUSED = "com.microsoft"
_ALIGNMENT = 4096
TOKENS = [
    helper.make_tensor_value_info(name, TensorProto.INT64, ["windows", "tokens"])
    for name in ("input_ids", "attention_mask")
]


class Weights:
    """The shared file. A tensor that several graphs ask for is stored once."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._data = bytearray()
        self._offsets: dict[bytes, int] = {}

    def tensor(self, name: str, array: NDArray[Any]) -> TensorProto:
        raw = array.tobytes()
        if len(raw) < _ALIGNMENT:
            return numpy_helper.from_array(array, name)
        digest = hashlib.sha256(raw).digest()
        if digest not in self._offsets:
            self._data += bytes(-len(self._data) % _ALIGNMENT)
            self._offsets[digest] = len(self._data)
            self._data += raw
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, dims=array.shape, data_type=kind)
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": self._file, "offset": self._offsets[digest], "length": len(raw)}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor

    def save(self, folder: Path) -> None:
        (folder / self._file).write_bytes(self._data)


class Graph:
    def __init__(self, weights: Weights, name: str, *, half: bool, dither: bool = False) -> None:
        self.half = half
        self.description = ""
        self._dither = dither
        self._name = name
        self._weights = weights
        self._numbers = itertools.count()
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str, outputs: int = 1, **attributes: Any) -> Any:
        names = [f"{kind}_{next(self._numbers)}" for _ in range(outputs)]
        self._nodes.append(helper.make_node(kind, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant_{next(self._numbers)}"
        self._constants.append(self._weights.tensor(name, array))
        return name

    def ints(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def cast(self, value: str) -> Any:
        return self.op("Cast", value, to=TensorProto.FLOAT16 if self.half else TensorProto.FLOAT)

    def floats(self, tensor: Tensor) -> Any:
        """Stored as fp16 for both graphs; ONNX Runtime folds the cast away when it loads."""
        stored = self.constant(tensor.half().numpy())
        return stored if self.half else self.cast(stored)

    def embedding(self, table: Tensor) -> Any:
        rows, scales = _quantize(table, axis=1)
        gathered = self.cast(self.op("Gather", self.constant(rows), "input_ids"))
        return self.op("Mul", gathered, self.op("Gather", self.floats(scales), "input_ids"))

    def linear(self, value: str, layer: nn.Linear) -> Any:
        return self.op("Gemm", value, self.floats(layer.weight.T), self.floats(layer.bias))

    def int8_linear(self, value: str, layer: nn.Linear) -> Any:
        """The layer has no bias."""
        matrix, scales = _quantize(layer.weight.T, 0, self._dither)
        stored, scale = self.constant(matrix), self.floats(scales[0])
        if not self.half:
            return self.op("DynamicQuantizeMatMul", value, stored, scale, domain=FUSED)
        # In fp32, which ONNX Runtime can multiply once, when it loads the graph.
        factors = (self.op("Cast", factor, to=TensorProto.FLOAT) for factor in (stored, scale))
        return self.op("MatMul", value, self.cast(self.op("Mul", *factors)))

    def int8_linear_by_row(self, value: str, layer: nn.Linear) -> Any:
        """For inputs in which a few tokens are huge: on one scale, the rest would round to zero."""
        if self.half:
            return self.int8_linear(value, layer)
        sizes = self.op("ReduceMax", self.op("Abs", value), axes=[-1])
        return self.op("Mul", self.int8_linear(self.op("Div", value, sizes), layer), sizes)

    def norm(self, value: str, norm: nn.LayerNorm) -> Any:
        return self.op("LayerNormalization", value, self.floats(norm.weight), epsilon=norm.eps)

    def mask(self) -> Any:
        return self.op("Unsqueeze", self.cast("attention_mask"), self.ints(2))

    def mean(self, masked: str, mask: str) -> Any:
        sums = (self.op("ReduceSum", value, self.ints(1), keepdims=0) for value in (masked, mask))
        return self.op("Div", *sums)

    def largest(self, masked: str) -> Any:
        return self.op("ReduceMax", masked, axes=[1], keepdims=0)

    def unless_below(self, early: str, bar: float, rest: Callable[[], str]) -> Any:
        """Each row of `early` that is below the bar, and for the others what `rest` computes."""
        limit = self.floats(torch.tensor(bar))

        def chosen() -> Any:
            return self.op("Where", self.op("Less", early, limit), early, rest())

        if self.half:  # a branch would stall the GPU, and a large batch always takes it
            return chosen()
        are_below = self.op("Less", self.op("ReduceMax", early, keepdims=0), limit)
        skip = self._branch(lambda: self.op("Identity", early))
        return self.op("If", are_below, then_branch=skip, else_branch=self._branch(chosen))

    def _branch(self, write: Callable[[], str]) -> onnx.GraphProto:
        """Its constants stay outside: in a branch, ONNX refuses hard links, which uv installs."""
        outer, self._nodes = self._nodes, []
        output = helper.make_tensor_value_info(write(), TensorProto.FLOAT, None)
        branch, self._nodes = helper.make_graph(self._nodes, output.name, [], [output]), outer
        return branch

    def save(self, logits: str, path: Path, inputs: Sequence[ValueInfoProto] = TOKENS) -> None:
        flat = self.op("Squeeze", logits, self.ints(1))
        self._nodes.append(helper.make_node("Cast", [flat], ["logits"], to=TensorProto.FLOAT))
        output = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["windows"])
        graph = helper.make_graph(self._nodes, self._name, inputs, [output], self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        model.doc_string = self.description
        path.write_bytes(model.SerializeToString())


def _quantize(matrix: Tensor, axis: int, dither: bool = False) -> tuple[NDArray[np.int8], Tensor]:
    scales = (matrix.abs().amax(axis, keepdim=True) / 127).clamp(min=1e-6).half().float()
    steps = matrix / scales
    if dither:  # seeded, so that both graphs get the same tensor
        steps += torch.rand(steps.shape, generator=torch.Generator().manual_seed(0)) - 0.5
    return steps.round().clamp(-127, 127).to(torch.int8).numpy(), scales
