"""Score screenshots with a bundle's image model."""

import hashlib
import math
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from browsesafe_guard.detector.bundle import ImageModel
from browsesafe_guard.detector.runtime import CUDA, Graph
from browsesafe_guard.detector.tiles import Pixels, padded, tiles
from browsesafe_guard.support.cache import Cache
from browsesafe_guard.support.pacing import give_way

_CACHED_TILES = 1024
KNOWN_PICTURE = (np.arange(64 * 96 * 3) % 251).astype(np.uint8).reshape(64, 96, 3)


class ImageScore(NamedTuple):
    score: float | None
    timed_out: bool


class ImageDetector:
    def __init__(self, folder: Path, model: ImageModel, provider: str) -> None:
        self.model = model
        self.cache: Cache[float] = Cache(_CACHED_TILES)
        graph = model.cuda if provider == CUDA else model.cpu
        self._graph = Graph(folder / graph, provider)

    def score(self, appearances: Iterable[Pixels], deadline: float = math.inf) -> ImageScore:
        """That of the worst tile."""
        model, worst = self.model, None
        for pixels in appearances:
            for tile in tiles(pixels, model.tile_height, model.tile_width):
                give_way()
                if time.monotonic() > deadline:
                    return ImageScore(worst, timed_out=True)
                worst = max(worst or 0, self._score_tile(padded(tile, model.cell)))
        return ImageScore(worst, timed_out=False)

    def _score_tile(self, tile: Pixels) -> float:
        key = str(tile.shape).encode() + hashlib.sha256(tile.tobytes()).digest()
        if cached := self.cache.get_many([key]):
            return cached[key]
        logit = self._graph.run(pixels=tile).item()
        if not math.isfinite(logit):
            raise FloatingPointError("the graph gave a score that is not a number")
        score = 0.5 + math.tanh(logit / 2) / 2
        self.cache.put_many({key: score})
        return score
