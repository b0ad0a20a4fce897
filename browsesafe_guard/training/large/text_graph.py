"""Qwen3.5's language model, or a Llama, as an ONNX graph for any length.

Tracing would unroll Qwen3.5's linear attention for one length, so the graph is written node by
node, with ONNX Runtime's own operator for the gated delta rule.
"""

from typing import Any

import numpy as np
import torch
from onnx import TensorProto
from torch import nn

from browsesafe_guard.training.graph_writer import FUSED
from browsesafe_guard.training.large.blocks import Blocks, Rotary
from browsesafe_guard.training.large.networks import TextGuard

_L2_EPSILON = 1e-6  # fixed in transformers' delta rule, not part of the configuration


def text_guard(graph: Blocks, guard: TextGuard) -> Any:
    table = graph.constant(guard.backbone.embed_tokens.weight.half().numpy())
    states = graph.widen(graph.op("Gather", table, "input_ids"))
    order = graph.reshape(graph.count_to(graph.op("Shape", "input_ids", start=1)), -1, 1)
    places = graph.op("Tile", order, graph.ints(1, 3))
    logits = token_logits(graph, guard.backbone, guard.head, states, places)
    is_token = graph.op("Cast", "attention_mask", to=TensorProto.BOOL)
    return soft_maximum(graph, graph.op("Where", is_token, logits, graph.exact(-1e4)))


def token_logits(graph: Blocks, decoder: Any, head: nn.Linear, states: str, places: str) -> Any:
    """`places` gives each token's time, row and column. For text, the three are equal."""
    rotary = Rotary(graph, places, _axes(decoder.rotary_emb), decoder.rotary_emb.inv_freq)
    for layer in decoder.layers:
        normed = _norm(graph, states, layer.input_layernorm)
        if hasattr(layer, "linear_attn"):
            mixed = _linear_attention(graph, normed, layer.linear_attn)
        else:
            mixed = _full_attention(graph, normed, layer.self_attn, rotary)
        states = graph.op("Add", states, mixed)
        normed, mlp = _norm(graph, states, layer.post_attention_layernorm), layer.mlp
        gate = graph.silu(graph.dense(normed, mlp.gate_proj))
        wide = graph.op("Mul", gate, graph.dense(normed, mlp.up_proj))
        states = graph.op("Add", states, graph.dense(wide, mlp.down_proj))
    product = graph.op("MatMul", _norm(graph, states, decoder.norm), graph.exact(head.weight.T))
    return graph.reshape(graph.op("Add", product, graph.exact(head.bias)), 0, -1)


def soft_maximum(graph: Blocks, logits: str) -> Any:
    return graph.op("ReduceLogSumExp", logits, axes=[1])


def _axes(rotary: Any) -> list[int]:
    """Qwen3.5 deals its frequencies out in turn to time, rows and columns."""
    sections = getattr(rotary, "mrope_section", (0, 0, 0))
    return [i % 3 if i < 3 * sections[i % 3] else 0 for i in range(len(rotary.inv_freq))]


def _norm(graph: Blocks, value: str, norm: Any) -> Any:
    if hasattr(norm, "variance_epsilon"):
        return graph.rms_norm(value, norm.weight, norm.variance_epsilon)
    return graph.rms_norm(value, 1 + norm.weight, norm.eps)  # Qwen3.5 centres these on zero


def _full_attention(graph: Blocks, states: str, layer: Any, rotary: Rotary) -> Any:
    width, heads = layer.head_dim, layer.config.num_attention_heads
    shared_heads = layer.config.num_key_value_heads
    query = graph.reshape(graph.dense(states, layer.q_proj), 0, 0, heads, -1)
    key = graph.reshape(graph.dense(states, layer.k_proj), 0, 0, shared_heads, -1)
    gate = None
    if hasattr(layer, "q_norm"):  # Qwen3.5
        query, gate = graph.split(query, width, width)
        query, key = _norm(graph, query, layer.q_norm), _norm(graph, key, layer.k_norm)
    length = graph.op("Cast", graph.op("Shape", states, start=1, end=2), to=TensorProto.INT32)
    last = graph.op("Sub", length, graph.constant(np.array(1, np.int32)))
    mixed = graph.fused_attention(
        "GroupQueryAttention",
        [rotary(query, width), rotary(key, width), graph.dense(states, layer.v_proj)],
        "",
        "",
        graph.op("Expand", last, graph.op("Shape", states, end=1)),
        graph.op("Squeeze", length),
        num_heads=heads,
        kv_num_heads=shared_heads,
    )
    if gate:
        mixed = graph.op("Mul", mixed, graph.op("Sigmoid", graph.reshape(gate, 0, 0, -1)))
    return graph.dense(mixed, layer.o_proj)


def _linear_attention(graph: Blocks, states: str, layer: Any) -> Any:
    channels = graph.op("Transpose", graph.dense(states, layer.in_proj_qkv), perm=[0, 2, 1])
    convolved = graph.op(
        "Conv",
        channels,
        graph.exact(layer.conv1d.weight),
        group=layer.conv_dim,
        pads=[layer.conv_kernel_size - 1, 0],
    )
    mixed = graph.silu(graph.op("Transpose", convolved, perm=[0, 2, 1]))
    query, key, value = graph.split(mixed, layer.key_dim, layer.key_dim, layer.value_dim)
    step = graph.op("Add", graph.dense(states, layer.in_proj_a), graph.exact(layer.dt_bias))
    read, _ = graph.op(
        "LinearAttention",
        _unit_heads(graph, query, layer),
        _unit_heads(graph, key, layer),
        value,
        "",
        graph.op("Mul", graph.op("Softplus", step), graph.exact(-layer.A_log.exp())),
        graph.op("Sigmoid", graph.dense(states, layer.in_proj_b)),
        outputs=2,
        domain=FUSED,
        update_rule="gated_delta",
        q_num_heads=layer.num_v_heads,
        kv_num_heads=layer.num_v_heads,
        scale=layer.head_k_dim**-0.5,
    )
    normed = _norm(graph, graph.reshape(read, 0, 0, -1, layer.head_v_dim), layer.norm)
    gate = graph.silu(graph.dense(states, layer.in_proj_z))
    return graph.dense(graph.op("Mul", graph.reshape(normed, 0, 0, -1), gate), layer.out_proj)


def _unit_heads(graph: Blocks, value: str, layer: Any) -> Any:
    """Each head at length one, and once for each head of values that it serves."""
    width, served = layer.head_k_dim, layer.num_v_heads // layer.num_k_heads
    heads = graph.reshape(value, 0, 0, -1, width)
    unit = graph.rms_norm(heads, torch.full([width], width**-0.5), _L2_EPSILON / width)
    return graph.reshape(graph.op("Tile", unit, graph.ints(1, 1, 1, served)), 0, 0, -1)
