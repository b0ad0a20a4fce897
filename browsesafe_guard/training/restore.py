"""Read the default bundle's networks back from its int8 graphs: a wheel has no checkpoint."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from transformers import BertConfig, BertModel

from browsesafe_guard.training.networks import Judge, Screen


class _Stored:
    """The constants that the nodes of each kind take, in the order that graphs.py wrote them."""

    def __init__(self, path: Path) -> None:
        self.graph = onnx.load(path).graph
        values = {
            constant.name: torch.from_numpy(numpy_helper.to_array(constant).copy())
            for constant in self.graph.initializer
        }
        self._by_kind: dict[str, list[list[Tensor]]] = defaultdict(list)
        for node in self.graph.node:
            if node.op_type == "Cast" and node.input[0] in values:
                values[node.output[0]] = values[node.input[0]]
            elif constants := [values[name].float() for name in node.input if name in values]:
                self._by_kind[node.op_type].append(constants)

    def of(self, kind: str) -> Iterator[list[Tensor]]:
        return iter(self._by_kind[kind])

    def embedding(self) -> Tensor:
        (rows,), (scales,) = self._by_kind["Gather"]
        return rows * scales


def restore_screen(path: Path) -> Screen:
    stored = _Stored(path)
    table, layers = stored.embedding(), list(stored.of("Gemm"))
    screen: Any = Screen(table, table.shape[1], channels=len(layers[0][1]))
    # The graph holds the table only as it was after the projection.
    screen.words, screen.projection = table, nn.Identity()
    linears = (*screen.convolutions, screen.hidden, screen.head)
    for linear, (matrix, bias) in zip(linears, layers, strict=True):
        _assign(linear, matrix.T, bias)
    restored: Screen = screen
    return restored


class _Corrected(nn.Module):
    """A restored table of embeddings, plus a projection of the judge's that starts at zero."""

    def __init__(self, projection: nn.Sequential, width: int) -> None:
        super().__init__()
        self.projection, self._width = projection, width
        for parameter in projection[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, rows: Tensor) -> Tensor:
        table, words = rows.tensor_split([self._width], -1)
        corrected: Tensor = table + self.projection(words)
        return corrected


def restore_whole_screen(path: Path, words: Tensor) -> Screen:
    """A screen whose embeddings can learn too. `words` are the judge's."""
    screen: Any = restore_screen(path)
    width = screen.words.shape[1]
    fresh = Screen(words, width, channels=1)
    screen.words = torch.cat([screen.words, fresh.words], 1)
    screen.projection = _Corrected(fresh.projection, width)
    restored: Screen = screen
    return restored


def restore_judge(path: Path, frozen_layers: int) -> Judge:
    stored = _Stored(path)
    words, (positions, *_) = stored.embedding(), next(stored.of("Slice"))
    products = [((m * scales).T, bias) for m, scales, bias in stored.of("DynamicQuantizeMatMul")]
    attention = [node for node in stored.graph.node if node.op_type == "MultiHeadAttention"]
    config = BertConfig(
        vocab_size=1,
        hidden_size=words.shape[1],
        intermediate_size=len(products[2][1]),
        num_hidden_layers=len(attention),
        num_attention_heads=attention[0].attribute[0].i,
        max_position_embeddings=len(positions),
    )
    judge = Judge(BertModel(config), words, len(attention), frozen_layers)
    judge.positions = positions
    # Earlier releases wrote the fused operator.
    norms = chain(stored.of("LayerNormalization"), stored.of("SkipLayerNormalization"))
    linears = iter(products)
    _assign(judge.norm, *next(norms))
    for layer in judge.layers:
        own, (matrix, bias) = layer.attention.self, next(linears)
        parts = zip((own.query, own.key, own.value), matrix.chunk(3), bias.chunk(3), strict=True)
        for part in parts:
            _assign(*part)
        for linear in (layer.attention.output.dense, layer.intermediate.dense, layer.output.dense):
            _assign(linear, *next(linears))
        for norm in (layer.attention.output.LayerNorm, layer.output.LayerNorm):
            _assign(norm, *next(norms))
    matrix, bias = next(stored.of("Gemm"))
    _assign(judge.head, matrix.T, bias)
    return judge


def _assign(layer: nn.Module, weight: Tensor, bias: Tensor) -> None:
    layer.load_state_dict({"weight": weight, "bias": bias})
