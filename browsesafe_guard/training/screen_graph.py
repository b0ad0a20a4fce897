"""The screen as a graph: in uint8 from end to end on a CPU, and as matrix products on CUDA."""

from typing import Any, NamedTuple

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn

from browsesafe_guard.detector.windows import Window
from browsesafe_guard.training.graph_writer import FUSED, Graph
from browsesafe_guard.training.networks import DILATIONS, Screen

WORD_ZERO = 128
"""What stands for zero in the table of words. Row 0 holds only that, and is for padding."""
_HEADROOM = 1.2
_LARGEST_WEIGHT = 63  # 7 bits, since a processor without VNNI saturates on the products of 8


class Peaks(NamedTuple):
    """The greatest values after each convolution. Fixed scales keep a score free of its batch."""

    updates: list[float]
    states: list[float]


def peaks_on(screen: Screen, windows: list[Window]) -> Peaks:
    outputs: list[Tensor] = []
    hooks = [
        layer.register_forward_hook(lambda _, __, output: outputs.append(output.relu()))
        for layer in screen.convolutions
    ]
    screen(windows)
    for hook in hooks:
        hook.remove()
    updates = torch.stack(outputs)
    greatest = (each.amax((1, 2)).clamp(min=1e-3) for each in (updates, updates.cumsum(0)))
    return Peaks(*((_HEADROOM * each).tolist() for each in greatest))


def screen_logits(graph: Graph, screen: Any, peaks: Peaks) -> Any:
    table = screen.projection(screen.words)
    step = float((table.abs().max() / 127).half())
    rows = (torch.cat([torch.zeros_like(table[:1]), table]) / step).round().clamp(-127, 127)
    ids = graph.op("Mul", graph.op("Add", "input_ids", graph.ints(1)), "attention_mask")
    words = graph.op("Gather", graph.constant((rows + WORD_ZERO).to(torch.uint8).numpy()), ids)
    mask = graph.mask()
    if graph.half:
        words = graph.op("Sub", graph.cast(words), graph.floats(torch.tensor(WORD_ZERO)))
        states = _as_products(
            graph, screen, graph.op("Mul", words, graph.floats(torch.tensor(step)))
        )
        states = graph.op("Mul", states, mask)
    else:
        states = _in_uint8(graph, screen, words, step, peaks)
    pooled = graph.op("Concat", graph.largest(states), graph.mean(states, mask), axis=1)
    return graph.linear(graph.op("Relu", graph.linear(pooled, screen.hidden)), screen.head)


def _in_uint8(graph: Graph, screen: Any, states: str, step: float, peaks: Peaks) -> Any:
    """A result's zero is 0, so rounding it to uint8 is also the ReLU."""

    def scale(step: float, zero: int = 0) -> list[str]:
        return [
            graph.constant(np.array(step, np.float32)),
            graph.constant(np.array(zero, np.uint8)),
        ]

    keep = graph.op(
        "Unsqueeze", graph.op("Cast", "attention_mask", to=TensorProto.UINT8), graph.ints(2)
    )
    known, unit = scale(step, WORD_ZERO), scale(1)
    for layer, dilation in enumerate(DILATIONS):
        kernel, bias = _kernel(graph, screen.convolutions[layer], step)
        own, step = scale(peaks.updates[layer] / 255), peaks.states[layer] / 255
        reach: Any = {"dilations": [dilation], "pads": [dilation] * 2, "channels_last": 1}
        update = graph.op("QLinearConv", states, *known, *kernel, *own, bias, **reach, domain=FUSED)
        if layer:
            update = graph.op(
                "QLinearAdd", states, *known, update, *own, *scale(step), domain=FUSED
            )
        states = graph.op("QLinearMul", update, *unit, keep, *unit, *unit, domain=FUSED)
        known = scale(step)
    return graph.op("DequantizeLinear", states, *known)


def _kernel(graph: Graph, layer: nn.Linear, input_step: float) -> tuple[list[str], str]:
    """Its weights with their scales and zeros, and its bias."""
    exact = layer.weight.half().float()  # as the other graph has it
    steps = (exact.abs().amax(1) / _LARGEST_WEIGHT).clamp(min=1e-6)
    weights = (exact / steps[:, None]).round().reshape(len(steps), 3, -1).transpose(1, 2)
    parts = weights.to(torch.int8), steps, torch.zeros_like(steps, dtype=torch.int8)
    bias = (layer.bias / (steps * input_step)).round().to(torch.int32)
    return [graph.constant(part.numpy()) for part in parts], graph.constant(bias.numpy())


def _as_products(graph: Graph, screen: Any, words: str) -> Any:
    """Tokens are the rows of one matrix, so a convolution is a Gather and a product."""
    states = graph.op("Flatten", words, axis=2)
    shape, one = graph.op("Shape", "input_ids"), graph.constant(np.array(1, np.int64))
    end = graph.op("Add", graph.op("Size", "input_ids"), one)
    rows = graph.op("Reshape", graph.op("Range", one, end, one), shape)
    # Row 0 is zeros. Padding, and whatever lies past a window's edge, points to it.
    rows = graph.op("Mul", rows, "attention_mask")
    for layer, dilation in enumerate(DILATIONS):
        width = (convolution := screen.convolutions[layer]).in_features
        padded = graph.op("Concat", graph.floats(torch.zeros(1, width // 3)), states, axis=0)
        taps = graph.op("Gather", padded, _tap_rows(graph, rows, dilation))
        taps = graph.op("Reshape", taps, graph.ints(-1, width))
        update = graph.op("Relu", graph.linear(taps, convolution))
        states = graph.op("Add", states, update) if layer else update
    return graph.op("Reshape", states, graph.op("Concat", shape, graph.ints(-1), axis=0))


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
