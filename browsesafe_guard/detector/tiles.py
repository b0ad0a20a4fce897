"""Cut a screenshot into the overlapping tiles that an image model scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]

_OVERLAP = 8  # neighbours share at least one part in this many, so a paragraph is whole in one
_WHITE = 255


def tiles(pixels: Pixels, height: int, width: int) -> Iterator[Pixels]:
    """They cover every pixel. Scaling down instead would lose small print without a word."""
    for top in _starts(pixels.shape[0], height):
        for left in _starts(pixels.shape[1], width):
            yield pixels[top : top + height, left : left + width]


def _starts(length: int, size: int) -> list[int]:
    return [*range(0, length - size, size - size // _OVERLAP), max(0, length - size)]


def padded(tile: Pixels, cell: int) -> Pixels:
    """To a whole number of cells."""
    below, right = (-side % cell for side in tile.shape[:2])
    return np.pad(tile, ((0, below), (0, right), (0, 0)), constant_values=_WHITE)
