"""Write the networks as ONNX graphs that share one file of int8 weights.

The graphs are written node by node, not traced: that gives ONNX Runtime's fused operators, and
lets the fp16 graph expand the very int8 tensors that the CPU graph multiplies with.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnx import TensorProto
from torch import nn

from browsesafe_guard.detector.bundle import Graphs
from browsesafe_guard.detector.windows import Window
from browsesafe_guard.training import Report
from browsesafe_guard.training.agreement import check_stage
from browsesafe_guard.training.graph_writer import FUSED, Graph, Weights
from browsesafe_guard.training.networks import DILATIONS, Judge, Screen
from browsesafe_guard.training.vocabulary import END, START

WEIGHTS = "weights.bin"
_POSITIONS = 512
_HEADROOM = 1.2
_ACTIVATIONS: dict[str, Any] = {"silu": ("QuickGelu", {"alpha": 1.0}), "gelu": ("Gelu", {})}


def write_checked_graphs(
    screen: Screen,
    judge: Judge,
    folder: Path,
    windows: list[Window],
    report: Report,
    *,
    dither: bool = False,
) -> tuple[Graphs, Graphs, dict[str, float]]:
    """The graphs of both stages, and how far each is from PyTorch on these windows."""
    screens, judges = write_graphs(screen, judge, folder, windows, dither=dither)
    gaps = check_stage(screen, screens, folder, windows, report)
    return screens, judges, gaps | check_stage(judge, judges, folder, windows, report)


def write_graphs(
    screen: Screen, judge: Judge, folder: Path, windows: list[Window], *, dither: bool = False
) -> tuple[Graphs, Graphs]:
    """`dither` rounds at random, for weights that were int8 before they were trained further.

    Most have moved by less than half a step, and rounding to the nearest would put them back.
    """
    weights = Weights(WEIGHTS)
    with torch.no_grad():
        screen_graph = partial(_screen, ranges=_input_ranges(screen.eval(), windows))
        for precision in ("int8", "fp16"):
            for name, build, network in (
                ("screen", screen_graph, screen),
                ("judge", _judge, judge),
            ):
                graph = Graph(weights, name, half=precision == "fp16", dither=dither)
                logits = build(graph, network.eval())
                graph.save(logits, folder / f"{name}.{precision}.onnx")
    weights.save(folder)
    return (
        Graphs(cpu="screen.int8.onnx", cuda="screen.fp16.onnx"),
        Graphs(cpu="judge.int8.onnx", cuda="judge.fp16.onnx", prefix=[START], suffix=[END]),
    )


def _input_ranges(screen: Screen, windows: list[Window]) -> list[tuple[float, float]]:
    """The least and the greatest value that each convolution meets in these windows."""
    ranges = []

    def note(_: nn.Module, inputs: Any) -> None:
        ranges.append((_HEADROOM * inputs[0].min().item(), _HEADROOM * inputs[0].max().item()))

    hooks = [convolution.register_forward_pre_hook(note) for convolution in screen.convolutions]
    screen(windows)
    for hook in hooks:
        hook.remove()
    return ranges


def _screen(graph: Graph, screen: Any, ranges: list[tuple[float, float]]) -> Any:
    """Tokens are the rows of one matrix, so a convolution is a Gather and a product."""
    table = screen.projection(screen.words)
    states = graph.op("Reshape", graph.embedding(table), graph.ints(-1, table.shape[1]))
    shape, one = graph.op("Shape", "input_ids"), graph.constant(np.array(1, np.int64))
    end = graph.op("Add", graph.op("Size", "input_ids"), one)
    rows = graph.op("Reshape", graph.op("Range", one, end, one), shape)
    # Row 0 is zeros. Padding, and whatever lies past a window's edge, points to it.
    rows = graph.op("Mul", rows, "attention_mask")
    for layer, dilation in enumerate(DILATIONS):
        taps = _tap_rows(graph, rows, dilation)
        update = graph.op(
            "Relu", _convolve(graph, states, taps, screen.convolutions[layer], ranges[layer])
        )
        states = graph.op("Add", states, update) if layer else update
    mask = graph.mask()
    by_window = graph.op("Reshape", states, graph.op("Concat", shape, graph.ints(-1), axis=0))
    states = graph.op("Mul", by_window, mask)
    largest = graph.op("ReduceMax", states, axes=[1], keepdims=0)
    pooled = graph.op("Concat", largest, graph.mean(states, mask), axis=1)
    return graph.linear(graph.op("Relu", graph.linear(pooled, screen.hidden)), screen.head)


def _convolve(
    graph: Graph, states: str, taps: str, layer: nn.Linear, bounds: tuple[float, float]
) -> Any:
    """On a CPU in int8, with a fixed scale, so that no window's score depends on its batch."""
    width = layer.in_features // 3

    def gathered(zeros: str, rows: str) -> Any:
        picked = graph.op("Gather", graph.op("Concat", zeros, rows, axis=0), taps)
        return graph.op("Reshape", picked, graph.ints(-1, layer.in_features))

    if graph.half:
        return graph.linear(gathered(graph.floats(torch.zeros(1, width)), states), layer)
    step = max(bounds[1] - bounds[0], 1e-6) / 255
    zero = np.array(round(-bounds[0] / step), np.uint8)
    scale = graph.constant(np.array(step, np.float32)), graph.constant(zero)
    quantized = graph.op("QuantizeLinear", states, *scale)
    return graph.static_linear(
        gathered(graph.constant(np.full((1, width), zero)), quantized), *scale, layer
    )


def _tap_rows(graph: Graph, rows: str, dilation: int) -> Any:
    """For each token, the rows of the token before, of itself and of the token after."""
    rows, tokens = graph.op("Unsqueeze", rows, graph.ints(2)), graph.ints(1)
    # CUDA pads no integers, and the graph would leave the device for it.
    padded = graph.op("Cast", rows, to=TensorProto.FLOAT)
    padded = graph.op("Pad", padded, graph.ints(0, dilation, 0, 0, dilation, 0))
    padded = graph.op("Cast", padded, to=TensorProto.INT64)
    before = graph.op("Slice", padded, graph.ints(0), graph.ints(-2 * dilation), tokens)
    after = graph.op("Slice", padded, graph.ints(2 * dilation), graph.ints(1 << 30), tokens)
    return graph.op("Concat", before, rows, after, axis=2)


def _judge(graph: Graph, judge: Any) -> Any:
    encoder = judge.encoder
    graph.description = encoder.config.to_json_string()  # to read the network back by
    embeddings = encoder.embeddings
    states = graph.norm(graph.embedding(embeddings.tok_embeddings.weight), embeddings.norm)
    mask = graph.op("Cast", "attention_mask", to=TensorProto.INT32)
    lengths, keep = graph.op("ReduceSum", mask, graph.ints(1), keepdims=0), graph.mask()
    rotations = {kind: _rotations(graph, encoder, kind) for kind in encoder.rotary_emb.layer_types}

    def through(layers: Any, states: str) -> str:
        for layer in layers:
            states = _layer(graph, layer, states, rotations[layer.attention_type], lengths)
        return states

    def logits(states: str, head: nn.Linear) -> Any:
        return graph.linear(graph.mean(graph.op("Mul", states, keep), keep), head)

    def last() -> Any:
        top = through(encoder.layers[judge.exit_layer :], states)
        return logits(graph.norm(top, encoder.final_norm), judge.head)

    if judge.exit is None:
        return last()
    states = through(encoder.layers[: judge.exit_layer], states)
    hidden = graph.int8_linear(graph.norm(states, judge.exit.norm), judge.exit.hidden)
    early = logits(graph.op("Relu", hidden), judge.exit.head)
    return graph.unless_below(early, encoder.config.exit_below, last)


def _layer(graph: Graph, layer: Any, states: str, turn: list[str], lengths: str) -> Any:
    config = layer.config
    normed = graph.norm(states, layer.attn_norm) if layer.layer_idx else states
    *placed, value = graph.op(
        "Split", graph.int8_linear(normed, layer.attn.Wqkv), outputs=3, axis=2
    )
    query, key = (graph.op("RotaryEmbedding", part, *turn, domain=FUSED) for part in placed)
    heads = config.num_attention_heads
    mixed = graph.op(
        "MultiHeadAttention", query, key, value, "", lengths, num_heads=heads, domain=FUSED
    )
    states = graph.op("Add", states, graph.int8_linear(mixed, layer.attn.Wo))
    wide = graph.int8_linear(graph.norm(states, layer.mlp_norm), layer.mlp.Wi)
    signal, gate = graph.op("Split", wide, outputs=2, axis=2)
    kind, attributes = _ACTIVATIONS[config.hidden_activation]
    gated = graph.op("Mul", graph.op(kind, signal, domain=FUSED, **attributes), gate)
    return graph.op("Add", states, graph.int8_linear_by_row(gated, layer.mlp.Wo))


def _rotations(graph: Graph, encoder: Any, kind: str) -> list[str]:
    """What RotaryEmbedding takes: the first position, and the cosines and sines of all."""
    tables = encoder.rotary_emb(torch.zeros(1), torch.arange(_POSITIONS)[None], kind)
    return [graph.ints(0), *(graph.floats(table[0].chunk(2, 1)[0]) for table in tables)]
