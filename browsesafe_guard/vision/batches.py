"""Run a network that reads lines: one at a time on a CPU, and in fixed shapes on CUDA."""

from collections.abc import Callable, Sequence

import numpy as np

from browsesafe_guard.detector.runtime import CUDA, Graph
from browsesafe_guard.detector.shapes import fixed_batches, ladder
from browsesafe_guard.vision.strips import Pixels

WIDEST = 2400
_ROWS_BY_WIDTH = {width: ladder(32, 8, 4) for width in (320, 800, WIDEST)}


def frames_of(
    graph: Graph, name: str, lines: Sequence[Pixels], check_time: Callable[[], None]
) -> list[Pixels]:
    """For each line of [channels, height, width], the network's [frames, classes]."""
    if graph.provider == CUDA:
        return _in_batches(graph, name, lines, check_time)
    frames = []
    for line in lines:
        check_time()
        frames.append(graph.run(**{name: np.ascontiguousarray(line)[None]})[0])
    return frames


def _in_batches(
    graph: Graph, name: str, lines: Sequence[Pixels], check_time: Callable[[], None]
) -> list[Pixels]:
    """cuDNN chooses its algorithms anew for each shape, which takes longer than the work."""
    cuts = [range(0, line.shape[-1], WIDEST) for line in lines]
    pieces = [
        line[..., at : at + WIDEST] for line, cut in zip(lines, cuts, strict=True) for at in cut
    ]
    lengths = np.array([piece.shape[-1] for piece in pieces], np.int64)
    read: dict[int, Pixels] = {}
    for batch, width in fixed_batches(lengths, _ROWS_BY_WIDTH):
        check_time()
        padded = np.zeros((len(batch), *pieces[0].shape[:-1], width), np.float32)
        for row, index in zip(padded, batch, strict=True):
            row[..., : lengths[index]] = pieces[index]
        for frames, index in zip(graph.run(**{name: padded}), batch.tolist(), strict=True):
            read[index] = frames[: -(-len(frames) * lengths[index] // width)]
    in_order = (read[index] for index in range(len(pieces)))
    return [np.concatenate([next(in_order) for _ in cut]) for cut in cuts]
