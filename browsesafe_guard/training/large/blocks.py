"""What the graphs of the full-size Guards are made of.

Values pass between blocks in fp32: a language model's residual stream can outgrow fp16. The
CUDA graph narrows them for products and attention only, as mixed-precision training does.
"""

from typing import Any

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor

from browsesafe_guard.training.graph_writer import FUSED, Graph


class Blocks(Graph):
    def exact(self, value: Tensor | float) -> str:
        return self.constant(torch.as_tensor(value, dtype=torch.float32).numpy())

    def widen(self, value: str) -> Any:
        return self.op("Cast", value, to=TensorProto.FLOAT)

    def reshape(self, value: str, *shape: int) -> Any:
        return self.op("Reshape", value, self.ints(*shape))

    def split(self, value: str, *sizes: int) -> Any:
        return self.op("Split", value, self.ints(*sizes), outputs=len(sizes), axis=-1)

    def count_to(self, end: str) -> Any:
        """0, 1, 2 and so on, as floats; `end` is a shape of one number."""
        scalar = self.widen(self.op("Squeeze", end))
        return self.op("Range", self.exact(0), scalar, self.exact(1))

    def dense(self, value: str, layer: Any) -> Any:
        product = self.widen(self.op("MatMul", self.cast(value), self.floats(layer.weight.T)))
        return product if layer.bias is None else self.op("Add", product, self.exact(layer.bias))

    def silu(self, value: str) -> Any:
        return self.op("Mul", value, self.op("Sigmoid", value))

    def rms_norm(self, value: str, scale: Tensor, epsilon: float) -> Any:
        return self.op(
            "SimplifiedLayerNormalization", value, self.exact(scale), axis=-1, epsilon=epsilon
        )

    def layer_norm(self, value: str, norm: Any) -> Any:
        scale, shift = self.exact(norm.weight), self.exact(norm.bias)
        return self.op("LayerNormalization", value, scale, shift, epsilon=norm.eps)

    def fused_attention(self, kind: str, parts: list[str], *more: str, **attributes: Any) -> Any:
        narrow = [self.cast(self.reshape(part, 0, 0, -1)) for part in parts]
        # GroupQueryAttention must be given names for the cache that it returns.
        if kind == "GroupQueryAttention":
            return self.widen(
                self.op(kind, *narrow, *more, outputs=3, domain=FUSED, **attributes)[0]
            )
        return self.widen(self.op(kind, *narrow, domain=FUSED, **attributes))


class Rotary:
    """Rotary positions. Each frequency follows one axis of `places`, which is [tokens, axes]."""

    def __init__(self, graph: Blocks, places: str, axes: list[int], frequencies: Tensor) -> None:
        self._graph, self._pairs = graph, len(axes)
        chosen = graph.op("Gather", places, graph.constant(np.array([axes], np.int64)), axis=1)
        angles = graph.op("Mul", chosen, graph.exact(frequencies))
        self._cos, self._sin = graph.op("Cos", angles), graph.op("Sin", angles)

    def __call__(self, heads: str, width: int) -> Any:
        """`heads` is [batch, tokens, heads, width]. What lies past the pairs is not turned."""
        graph, rest = self._graph, width - 2 * self._pairs
        first, second, *kept = graph.split(heads, self._pairs, self._pairs, *[rest] * (rest > 0))
        cos = [graph.op("Mul", half, self._cos) for half in (first, second)]
        sin = [graph.op("Mul", half, self._sin) for half in (first, second)]
        turned = graph.op("Sub", cos[0], sin[1]), graph.op("Add", cos[1], sin[0])
        return graph.op("Concat", *turned, *kept, axis=-1)
