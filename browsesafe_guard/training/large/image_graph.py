"""Qwen3.5's vision tower and language model as one ONNX graph, from pixels to a score."""

from typing import Any

import torch
from onnx import TensorProto, helper

from browsesafe_guard.errors import InputError
from browsesafe_guard.training.graph_writer import FUSED
from browsesafe_guard.training.large.blocks import Blocks, Rotary
from browsesafe_guard.training.large.networks import ImageGuard
from browsesafe_guard.training.large.text_graph import soft_maximum, token_logits

PIXELS = [helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["height", "width", 3])]
_ACTIVATIONS = {"gelu_pytorch_tanh": "FastGelu", "gelu": "Gelu"}


def image_guard(graph: Blocks, guard: ImageGuard) -> Any:
    tower, decoder = guard.backbone.visual, guard.backbone.language_model
    patches = _patches(graph, guard)
    grid = graph.op("Shape", patches, start=2)
    merged_grid = graph.op("Div", grid, graph.ints(tower.spatial_merge_size))
    cells = _merge(graph, _encode(graph, patches, grid, tower), merged_grid, tower)

    config, words = guard.backbone.config, decoder.embed_tokens.weight
    start, end = (
        graph.exact(words[token][None, None])
        for token in (config.vision_start_token_id, config.vision_end_token_id)
    )
    states = graph.op("Concat", start, cells, end, axis=1)
    # The image lies at time 1, from row and column 1; the end marker follows its longer side.
    inside = graph.op("Pad", _rows_and_columns(graph, merged_grid), graph.ints(0, 1, 0, 0))
    after = graph.op("Expand", graph.widen(graph.op("ReduceMax", merged_grid)), graph.ints(1, 3))
    places = graph.op("Add", graph.op("Concat", inside, after, axis=0), graph.exact(1))
    places = graph.op("Pad", places, graph.ints(1, 0, 0, 0))
    return soft_maximum(graph, token_logits(graph, decoder, guard.head, states, places))


def _patches(graph: Blocks, guard: ImageGuard) -> Any:
    """[1, channels, rows, columns], with the learnt positions stretched over the grid."""
    tower, processor = guard.backbone.visual, guard.processor
    scaled = graph.op("Mul", graph.widen("pixels"), graph.exact(processor.rescale_factor))
    centred = graph.op("Sub", scaled, graph.exact(processor.image_mean))
    normal = graph.op("Div", centred, graph.exact(processor.image_std))
    planes = graph.op("Unsqueeze", graph.op("Transpose", normal, perm=[2, 0, 1]), graph.ints(0))
    projection = tower.patch_embed.proj
    patches = graph.op(
        "Conv",
        planes,
        graph.exact(projection.weight.sum(2)),  # a still image is the same frame twice
        graph.exact(projection.bias),
        strides=[tower.patch_size] * 2,
    )
    side = tower.num_grid_per_side
    positions = graph.op(
        "Resize",
        graph.exact(tower.pos_embed.weight.T.reshape(1, -1, side, side)),
        "",
        "",
        graph.op("Shape", patches),
        mode="linear",
        coordinate_transformation_mode="align_corners",
    )
    return graph.op("Add", patches, positions)


def _encode(graph: Blocks, patches: str, grid: str, tower: Any) -> Any:
    if (activation := _ACTIVATIONS.get(tower.config.hidden_act)) is None:
        raise InputError(f"backbone: cannot export the activation {tower.config.hidden_act}")
    states = graph.op("Transpose", graph.reshape(patches, 0, 0, -1), perm=[0, 2, 1])
    frequencies = tower.rotary_pos_emb.inv_freq
    axes = [0] * len(frequencies) + [1] * len(frequencies)
    rotary = Rotary(graph, _rows_and_columns(graph, grid), axes, torch.cat([frequencies] * 2))
    for block in tower.blocks:
        attention = block.attn
        projected = graph.dense(graph.layer_norm(states, block.norm1), attention.qkv)
        query, key, value = graph.split(projected, *[attention.dim] * 3)
        turned = [
            rotary(graph.reshape(part, 0, 0, attention.num_heads, -1), attention.head_dim)
            for part in (query, key)
        ]
        mixed = graph.fused_attention(
            "MultiHeadAttention", [*turned, value], num_heads=attention.num_heads
        )
        states = graph.op("Add", states, graph.dense(mixed, attention.proj))
        normed = graph.layer_norm(states, block.norm2)
        states = graph.op("Add", states, _mlp(graph, normed, block.mlp, activation))
    return states


def _merge(graph: Blocks, states: str, merged_grid: str, tower: Any) -> Any:
    """Each square of patches becomes one token of the language model."""
    size, merger = tower.spatial_merge_size, tower.merger
    rows, columns = graph.split(merged_grid, 1, 1)
    shape = graph.op("Concat", rows, graph.ints(size), columns, graph.ints(-1), axis=0)
    strips = graph.op("Reshape", graph.layer_norm(states, merger.norm), shape)
    squares = graph.op("Transpose", strips, perm=[0, 2, 1, 3])
    return _mlp(graph, graph.reshape(squares, 1, -1, merger.hidden_size), merger, "Gelu")


def _mlp(graph: Blocks, value: str, layers: Any, activation: str) -> Any:
    wide = graph.op(activation, graph.dense(value, layers.linear_fc1), domain=FUSED)
    return graph.dense(wide, layers.linear_fc2)


def _rows_and_columns(graph: Blocks, grid: str) -> Any:
    """[cells, 2], row by row."""
    rows, columns = (graph.count_to(size) for size in graph.split(grid, 1, 1))
    planes = (
        graph.reshape(graph.op("Expand", indices, grid), -1, 1)
        for indices in (graph.reshape(rows, -1, 1), columns)
    )
    return graph.op("Concat", *planes, axis=1)
