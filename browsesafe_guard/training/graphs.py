"""Write the networks as ONNX graphs that share one file of int8 weights.

The graphs are written node by node, not traced: that gives ONNX Runtime's fused operators, and
lets the fp16 graph expand the very int8 tensors that the CPU graph multiplies with.
"""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from onnx import TensorProto

from browsesafe_guard.detector.bundle import Graphs
from browsesafe_guard.detector.windows import Window
from browsesafe_guard.training import Report
from browsesafe_guard.training.agreement import check_stage
from browsesafe_guard.training.graph_writer import FUSED, Graph, Weights
from browsesafe_guard.training.networks import Exit, Judge, Screen
from browsesafe_guard.training.screen_graph import peaks_on, screen_logits
from browsesafe_guard.training.vocabulary import END, START

WEIGHTS = "weights.bin"
_POSITIONS = 512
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
        screen_graph = partial(screen_logits, peaks=peaks_on(screen.eval(), windows))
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


def _judge(graph: Graph, judge: Any) -> Any:
    encoder = judge.encoder
    graph.description = encoder.config.to_json_string()  # to read the network back by
    embeddings = encoder.embeddings
    words = graph.norm(graph.embedding(embeddings.tok_embeddings.weight), embeddings.norm)
    mask = graph.op("Cast", "attention_mask", to=TensorProto.INT32)
    lengths, keep = graph.op("ReduceSum", mask, graph.ints(1), keepdims=0), graph.mask()
    rotations = {kind: _rotations(graph, encoder, kind) for kind in encoder.rotary_emb.layer_types}
    exits = dict(zip(judge.bars, judge.exits, strict=True))

    def onwards(states: str, done: int) -> Any:
        for number, layer in enumerate(encoder.layers[done:], done + 1):
            states = _layer(graph, layer, states, rotations[layer.attention_type], lengths)
            if number in exits:
                early = _exit(graph, exits[number], states, keep)
                rest = partial(onwards, states, number)
                return graph.unless_below(early, judge.bars[number], rest)
        states = graph.op("Mul", graph.norm(states, encoder.final_norm), keep)
        return graph.linear(graph.mean(states, keep), judge.head)

    return onwards(words, 0)


def _exit(graph: Graph, exit_: Exit, states: str, keep: str) -> Any:
    hidden = graph.op("Relu", graph.int8_linear(graph.norm(states, exit_.norm), exit_.hidden))
    hidden = graph.op("Mul", hidden, keep)
    pooled = graph.op("Concat", graph.mean(hidden, keep), graph.largest(hidden), axis=1)
    return graph.linear(pooled, exit_.head)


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
