"""Write the networks as ONNX graphs that share one file of int8 weights.

The graphs are written node by node, not traced: that gives ONNX Runtime's fused operators, and
lets the fp16 graph expand the very int8 tensors that the CPU graph multiplies with.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnx import TensorProto

from browsesafe_guard.detector.bundle import Graphs
from browsesafe_guard.training.graph_writer import FUSED, Graph, Weights
from browsesafe_guard.training.networks import DILATIONS, Judge, Screen
from browsesafe_guard.training.vocabulary import END, START

WEIGHTS = "weights.bin"


def write_graphs(
    screen: Screen, judge: Judge, folder: Path, *, dither: bool = False
) -> tuple[Graphs, Graphs]:
    """`dither` rounds at random, for weights that were int8 before they were trained further.

    Most have moved by less than half a step, and rounding to the nearest would put them back.
    """
    weights = Weights(WEIGHTS)
    with torch.no_grad():
        for precision in ("int8", "fp16"):
            for name, build, network in (("screen", _screen, screen), ("judge", _judge, judge)):
                graph = Graph(weights, name, half=precision == "fp16", dither=dither)
                logits = build(graph, network.eval())
                graph.save(logits, folder / f"{name}.{precision}.onnx")
    weights.save(folder)
    return (
        Graphs(cpu="screen.int8.onnx", cuda="screen.fp16.onnx"),
        Graphs(cpu="judge.int8.onnx", cuda="judge.fp16.onnx", prefix=[START], suffix=[END]),
    )


def _screen(graph: Graph, screen: Any) -> Any:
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


def _tap_rows(graph: Graph, rows: str, dilation: int) -> Any:
    """For each token, the rows of the token before, of itself and of the token after."""
    rows, tokens = graph.op("Unsqueeze", rows, graph.ints(2)), graph.ints(1)
    padded = graph.op("Pad", rows, graph.ints(0, dilation, 0, 0, dilation, 0))
    before = graph.op("Slice", padded, graph.ints(0), graph.ints(-2 * dilation), tokens)
    after = graph.op("Slice", padded, graph.ints(2 * dilation), graph.ints(1 << 30), tokens)
    return graph.op("Concat", before, rows, after, axis=2)


def _judge(graph: Graph, judge: Any) -> Any:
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
            "MultiHeadAttention", *parts, "", lengths, num_heads=judge.heads, domain=FUSED
        )
        states = graph.add_and_norm(
            graph.int8_linear(mixed, output.dense), states, output.LayerNorm
        )
        wide = graph.op("Gelu", graph.int8_linear(states, layer.intermediate.dense), domain=FUSED)
        narrow = graph.int8_linear(wide, layer.output.dense)
        states = graph.add_and_norm(narrow, states, layer.output.LayerNorm)
    keep = graph.mask()
    return graph.linear(graph.mean(graph.op("Mul", states, keep), keep), judge.head)
