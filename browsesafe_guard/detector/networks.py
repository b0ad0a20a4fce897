"""Score windows with one graph: in batches of like length on a CPU, and of fixed shapes on CUDA."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from browsesafe_guard.detector.bundle import Graphs
from browsesafe_guard.detector.runtime import CPU, CUDA, Graph
from browsesafe_guard.detector.shapes import fixed_batches, ladder
from browsesafe_guard.detector.windows import Window, batches, pad
from browsesafe_guard.support.cores import map_on_cores

_SLACK = 1.3
_NARROWEST = 16  # tokens

Batch = tuple[NDArray[np.intp], int]
"""The indices of its windows, and its width."""


class Network:
    """`batch_tokens` is the size of its largest batch."""

    def __init__(
        self,
        path: Path,
        graphs: Graphs,
        provider: str,
        batch_tokens: int,
        device_bytes: int | None = None,
        threads: int | None = None,
    ) -> None:
        self._graphs, self._batch_tokens = graphs, batch_tokens
        self.graph = Graph(path, provider, device_bytes, threads)

    def __call__(self, windows: Sequence[Window]) -> NDArray[np.float64]:
        prefix, suffix = self._graphs.prefix, self._graphs.suffix
        if prefix or suffix:
            windows = [prefix + window + suffix for window in windows]
        lengths = np.fromiter(map(len, windows), np.int64, len(windows))

        def score(batch: Batch) -> Any:
            rows, width = batch
            ids, mask = pad([windows[row] for row in rows.tolist()], width)
            return self.graph.run(input_ids=ids, attention_mask=mask)

        # The largest first, so that cores which share them finish together.
        waiting = sorted(self._batches(lengths), key=lambda batch: -len(batch[0]) * batch[1])
        logits = np.empty(len(windows))
        for (rows, _), scores in zip(waiting, self._map(score, waiting), strict=True):
            logits[rows] = scores
        if not np.isfinite(logits).all():
            raise FloatingPointError("the graph gave a score that is not a number")
        return logits

    def _map(self, score: Callable[[Batch], Any], waiting: list[Batch]) -> Iterable[Any]:
        return map(score, waiting)

    def _batches(self, lengths: NDArray[np.int64]) -> Iterator[Batch]:
        for batch in batches(lengths, self._batch_tokens, _SLACK):
            yield batch, int(lengths[batch[-1]])


class SmallNetwork(Network):
    """Its operators are too short to split between cores, so each core takes whole batches."""

    def __init__(self, path: Path, graphs: Graphs, batch_tokens: int) -> None:
        super().__init__(path, graphs, CPU, batch_tokens, threads=1)

    def _map(self, score: Callable[[Batch], Any], waiting: list[Batch]) -> Iterable[Any]:
        return map_on_cores(score, waiting)


class CudaNetwork(Network):
    """CUDA's libraries plan, and keep memory, for each new shape. So there are only a few."""

    def __init__(
        self, path: Path, graphs: Graphs, window: int, batch_tokens: int, device_bytes: int | None
    ) -> None:
        super().__init__(path, graphs, CUDA, batch_tokens, device_bytes)
        widths = ladder(len(graphs.prefix) + window + len(graphs.suffix), 3, _NARROWEST)
        self.rows_by_width = {
            width: ladder(max(1, batch_tokens // width), 8, 4) for width in widths
        }

    def warm_up(self) -> None:
        """The largest shapes first, so that the others fit in the memory that those took."""
        shapes = [(rows, width) for width, sizes in self.rows_by_width.items() for rows in sizes]
        for shape in sorted(shapes, key=lambda shape: -shape[0] * shape[1]):
            self.graph.run(input_ids=(ones := np.ones(shape, np.int64)), attention_mask=ones)

    def _batches(self, lengths: NDArray[np.int64]) -> Iterator[Batch]:
        return fixed_batches(lengths, self.rows_by_width)
