"""Write the networks as ONNX graphs that share one file of int8 weights.

The graphs are written node by node, not traced: that gives ONNX Runtime's fused operators, and
lets the fp16 graph expand the very int8 tensors that the CPU graph multiplies with.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from browsesafe_guard.detector.bundle import Graphs
from browsesafe_guard.training.networks import DILATIONS, Judge, Screen
from browsesafe_guard.training.vocabulary import END, START

WEIGHTS = "weights.bin"
_FUSED = "com.microsoft"
_ALIGNMENT = 4096


def write_graphs(screen: Screen, judge: Judge, folder: Path) -> tuple[Graphs, Graphs]:
    weights = _Weights()
    with torch.no_grad():
        for precision in ("int8", "fp16"):
            for name, build, network in (("screen", _screen, screen), ("judge", _judge, judge)):
                graph = _Graph(weights, name, half=precision == "fp16")
                logits = build(graph, network.eval())
                graph.save(logits, folder / f"{name}.{precision}.onnx")
    (folder / WEIGHTS).write_bytes(weights.data)
    return (
        Graphs(cpu="screen.int8.onnx", cuda="screen.fp16.onnx"),
        Graphs(cpu="judge.int8.onnx", cuda="judge.fp16.onnx", prefix=[START], suffix=[END]),
    )


class _Weights:
    """The shared file. A tensor that several graphs ask for is stored once."""

    def __init__(self) -> None:
        self.data = bytearray()
        self._offsets: dict[bytes, int] = {}

    def tensor(self, name: str, array: NDArray[Any]) -> TensorProto:
        raw = array.tobytes()
        if len(raw) < _ALIGNMENT:
            return numpy_helper.from_array(array, name)
        if raw not in self._offsets:
            self.data += bytes(-len(self.data) % _ALIGNMENT)
            self._offsets[raw] = len(self.data)
            self.data += raw
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, dims=array.shape, data_type=kind)
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": WEIGHTS, "offset": self._offsets[raw], "length": len(raw)}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor


class _Graph:
    def __init__(self, weights: _Weights, name: str, *, half: bool) -> None:
        self.half = half
        self._name = name
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str, outputs: int = 1, **attributes: Any) -> Any:
        names = [f"{kind}_{len(self._nodes)}_{index}" for index in range(outputs)]
        self._nodes.append(helper.make_node(kind, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant_{len(self._constants)}"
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

    def int8_linear(self, value: str, *layers: nn.Linear) -> Any:
        """One product for all the layers, whose outputs lie side by side."""
        matrix, scales = _quantize(torch.cat([layer.weight for layer in layers]).T, axis=0)
        stored, scale = self.constant(matrix), self.floats(scales[0])
        bias = self.floats(torch.cat([layer.bias for layer in layers]))
        if not self.half:
            return self.op("DynamicQuantizeMatMul", value, stored, scale, "", bias, domain=_FUSED)
        expanded = self.op("Mul", self.cast(stored), scale)  # folded once, at load
        return self.op("Add", self.op("MatMul", value, expanded), bias)

    def add_and_norm(self, value: str, skip: str, norm: nn.LayerNorm) -> Any:
        scale, shift = self.floats(norm.weight), self.floats(norm.bias)
        epsilon = max(norm.eps, 1e-7)  # the backbone's 1e-12 is zero in fp16
        return self.op(
            "SkipLayerNormalization", value, skip, scale, shift, epsilon=epsilon, domain=_FUSED
        )

    def mask(self) -> Any:
        return self.op("Unsqueeze", self.cast("attention_mask"), self.ints(2))

    def mean(self, masked: str, mask: str) -> Any:
        sums = (self.op("ReduceSum", value, self.ints(1), keepdims=0) for value in (masked, mask))
        return self.op("Div", *sums)

    def save(self, logits: str, path: Path) -> None:
        flat = self.op("Squeeze", logits, self.ints(1))
        self._nodes.append(helper.make_node("Cast", [flat], ["logits"], to=TensorProto.FLOAT))
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["windows", "tokens"])
            for name in ("input_ids", "attention_mask")
        ]
        output = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["windows"])
        graph = helper.make_graph(self._nodes, self._name, inputs, [output], self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        path.write_bytes(model.SerializeToString())


def _quantize(matrix: Tensor, axis: int) -> tuple[NDArray[np.int8], Tensor]:
    scales = (matrix.abs().amax(axis, keepdim=True) / 127).clamp(min=1e-6).half().float()
    return (matrix / scales).round().clamp(-127, 127).to(torch.int8).numpy(), scales


def _screen(graph: _Graph, screen: Any) -> Any:
    """Tokens are the rows of one matrix, so a convolution is a Gather and a fused Gemm."""
    table = screen.projection(screen.words)
    states = graph.op("Reshape", graph.embedding(table), graph.ints(-1, table.shape[1]))
    shape, one = graph.op("Shape", "input_ids"), graph.constant(np.array(1, np.int64))
    end = graph.op("Add", graph.op("Size", "input_ids"), one)
    rows = graph.op("Reshape", graph.op("Range", one, end, one), shape)
    # Row 0 is zeros. Padding, and whatever lies past a window's edge, points to it.
    rows = graph.op("Mul", rows, "attention_mask")
    for layer, dilation in enumerate(DILATIONS):
        convolution = screen.convolutions[layer]
        zeros = graph.floats(torch.zeros(1, convolution.in_features // 3))
        taps = graph.op(
            "Gather", graph.op("Concat", zeros, states, axis=0), _tap_rows(graph, rows, dilation)
        )
        taps = graph.op("Reshape", taps, graph.ints(-1, convolution.in_features))
        update = graph.op("Relu", graph.linear(taps, convolution))
        states = graph.op("Add", states, update) if layer else update
    mask = graph.mask()
    by_window = graph.op("Reshape", states, graph.op("Concat", shape, graph.ints(-1), axis=0))
    states = graph.op("Mul", by_window, mask)
    largest = graph.op("ReduceMax", states, axes=[1], keepdims=0)
    pooled = graph.op("Concat", largest, graph.mean(states, mask), axis=1)
    return graph.linear(graph.op("Relu", graph.linear(pooled, screen.hidden)), screen.head)


def _tap_rows(graph: _Graph, rows: str, dilation: int) -> Any:
    """For each token, the rows of the token before, of itself and of the token after."""
    rows, tokens = graph.op("Unsqueeze", rows, graph.ints(2)), graph.ints(1)
    padded = graph.op("Pad", rows, graph.ints(0, dilation, 0, 0, dilation, 0))
    before = graph.op("Slice", padded, graph.ints(0), graph.ints(-2 * dilation), tokens)
    after = graph.op("Slice", padded, graph.ints(2 * dilation), graph.ints(1 << 30), tokens)
    return graph.op("Concat", before, rows, after, axis=2)


def _judge(graph: _Graph, judge: Any) -> Any:
    width = graph.op("Shape", "input_ids", start=1)
    positions = graph.op("Slice", graph.floats(judge.positions), graph.ints(0), width)
    words = graph.embedding(judge.words)
    positions = graph.op("Expand", positions, graph.op("Shape", words))
    states = graph.add_and_norm(words, positions, judge.norm)
    mask = graph.op("Cast", "attention_mask", to=TensorProto.INT32)
    lengths = graph.op("ReduceSum", mask, graph.ints(1), keepdims=0)
    for layer in judge.layers:
        attention, output = layer.attention.self, layer.attention.output
        projected = graph.int8_linear(states, attention.query, attention.key, attention.value)
        parts = graph.op("Split", projected, outputs=3, axis=2)
        mixed = graph.op(
            "MultiHeadAttention", *parts, "", lengths, num_heads=judge.heads, domain=_FUSED
        )
        states = graph.add_and_norm(
            graph.int8_linear(mixed, output.dense), states, output.LayerNorm
        )
        wide = graph.op("Gelu", graph.int8_linear(states, layer.intermediate.dense), domain=_FUSED)
        narrow = graph.int8_linear(wide, layer.output.dense)
        states = graph.add_and_norm(narrow, states, layer.output.LayerNorm)
    keep = graph.mask()
    return graph.linear(graph.mean(graph.op("Mul", states, keep), keep), judge.head)
