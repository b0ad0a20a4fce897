"""Read the default bundle's networks back from its graphs: a wheel has no checkpoint."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from transformers import ModernBertConfig, ModernBertModel

from browsesafe_guard.training.networks import Judge, Screen
from browsesafe_guard.training.screen_graph import WORD_ZERO


class _Stored:
    """The constants that the nodes of each kind take, in the order that graphs.py wrote them."""

    def __init__(self, path: Path) -> None:
        model = onnx.load(path)
        self.description = model.doc_string
        self._values: dict[str, Tensor] = {}
        self._by_kind: dict[str, list[list[Tensor]]] = defaultdict(list)
        self._read(model.graph)

    def _read(self, graph: onnx.GraphProto) -> None:
        values = self._values
        for constant in graph.initializer:
            values[constant.name] = torch.from_numpy(numpy_helper.to_array(constant).copy())
        for node in graph.node:
            if node.op_type == "If":
                self._read(helper.get_node_attr_value(node, "else_branch"))
            elif node.op_type == "Cast" and node.input[0] in values:
                values[node.output[0]] = values[node.input[0]]
            elif constants := [values[name].float() for name in node.input if name in values]:
                self._by_kind[node.op_type].append(constants)

    def of(self, kind: str) -> Iterator[list[Tensor]]:
        return iter(self._by_kind[kind])


def restore_screen(path: Path) -> Screen:
    """From the fp16 graph, which has the more exact weights."""
    stored = _Stored(path)
    (rows,), (step,) = next(stored.of("Gather")), next(stored.of("Mul"))
    table, layers = (rows[1:] - WORD_ZERO) * step, list(stored.of("Gemm"))
    screen: Any = Screen(table, table.shape[1], channels=len(layers[0][1]))
    # The graph holds the table only as it was after the projection.
    screen.words, screen.projection = table, nn.Identity()
    linears = (*screen.convolutions, screen.hidden, screen.head)
    for linear, (matrix, bias) in zip(linears, layers, strict=True):
        _assign(linear, matrix.T, bias)
    restored: Screen = screen
    return restored


def restore_judge(path: Path, frozen_layers: int) -> Judge:
    stored = _Stored(path)
    config = ModernBertConfig.from_dict(json.loads(stored.description), attn_implementation="eager")
    encoder: Any = ModernBertModel(config)
    (rows,), (scales,) = stored.of("Gather")
    encoder.embeddings.tok_embeddings.weight.data = rows * scales
    judge = Judge(encoder, frozen_layers)
    layers = list(encoder.layers)
    for after, exit_ in reversed(list(zip(judge.bars, judge.exits, strict=True))):
        layers.insert(after, exit_)
    products, norms = stored.of("DynamicQuantizeMatMul"), stored.of("LayerNormalization")
    heads = stored.of("Gemm")
    # Modules are listed in the order in which they run, as the nodes are.
    parts = encoder.embeddings, *layers, encoder.final_norm, judge.head
    for module in nn.ModuleList(parts).modules():
        if isinstance(module, nn.Linear) and module.out_features == 1:
            matrix, bias = next(heads)
            _assign(module, matrix.T, bias)
        elif isinstance(module, nn.Linear):
            matrix, scales = next(products)
            module.load_state_dict({"weight": (matrix * scales).T})
        elif isinstance(module, nn.LayerNorm):
            module.load_state_dict({"weight": next(norms)[0]})
    return judge


def _assign(layer: nn.Module, weight: Tensor, bias: Tensor) -> None:
    layer.load_state_dict({"weight": weight, "bias": bias})
