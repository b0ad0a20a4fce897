"""Find lines of text in pixels, with the PP-OCR detection network."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from browsesafe_guard.detector.runtime import CUDA, Graph
from browsesafe_guard.detector.shapes import rung
from browsesafe_guard.vision.layout import Box
from browsesafe_guard.vision.regions import with_contrast
from browsesafe_guard.vision.strips import Pixels

_TILE = (768, 1536)
_OVERLAP = 64
_STEP = 32  # the network takes sizes that are multiples of this
_CUDA_SIZES = (256, *_TILE)  # few, since cuDNN chooses its algorithms anew for each shape
_TEXT_FROM = 0.3
_LEAST_MEAN = 0.5
# The network marks the core of a line, and this widens it to the whole line.
_GROWTH = 1.5
# The readers want paper above and below a line. Its box does not, or paragraphs would touch.
_INK_SHARE = 0.82


class FoundLine(NamedTuple):
    box: Box
    pixels: Pixels
    """The line, turned so that it runs across."""


def find_lines(graph: Graph, pixels: Pixels, check_time: Callable[[], None]) -> Iterator[FoundLine]:
    likelihood = _text_map(graph, pixels, check_time)
    mask = (likelihood > _TEXT_FROM * 255).view(np.uint8)
    for outline in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, w, h = cv2.boundingRect(outline)
        core = likelihood[y : y + h, x : x + w][mask[y : y + h, x : x + w] > 0]
        if min(w, h) >= 2 and max(w, h) >= 6 and core.mean() >= _LEAST_MEAN * 255:
            yield _cut_out(pixels, outline)


def _text_map(graph: Graph, pixels: Pixels, check_time: Callable[[], None]) -> Pixels:
    """Tiles overlap and only their middles are kept, so a line on a seam stays one line."""
    height, width = pixels.shape[:2]
    likelihood = np.zeros((height, width), np.uint8)
    for top, bottom, first_row in _tiles(height, _TILE[0]):
        for left, right, first_column in _tiles(width, _TILE[1]):
            check_time()
            tile = pixels[top:bottom, left:right]
            spare = [-size % _STEP for size in tile.shape[:2]]
            if graph.provider == CUDA:
                spare = [rung(_CUDA_SIZES, size) - size for size in tile.shape[:2]]
            tile = cv2.copyMakeBorder(tile, 0, spare[0], 0, spare[1], cv2.BORDER_REPLICATE)
            batch = (with_contrast(tile) / 127.5 - 1).transpose(2, 0, 1)[None, ::-1]
            scores = graph.run(x=np.ascontiguousarray(batch))[0, 0]
            kept = scores[first_row - top : bottom - top, first_column - left : right - left]
            likelihood[first_row:bottom, first_column:right] = kept * 255
    return likelihood


def _tiles(length: int, size: int) -> Iterator[tuple[int, int, int]]:
    """Start, end, and where the tile takes over from the one before."""
    for start in range(0, max(1, length - _OVERLAP), size - _OVERLAP):
        yield start, min(length, start + size), start and start + _OVERLAP // 2


def _cut_out(pixels: Pixels, outline: Pixels) -> FoundLine:
    (x, y), (length, thickness), degrees = cv2.minAreaRect(outline)
    if length < thickness:
        length, thickness, degrees = thickness, length, degrees + 90
    degrees = (degrees + 80) % 180 - 80  # upright text is read from the top down
    if length < 2 * thickness or abs(math.sin(math.radians(degrees))) * length < thickness / 2:
        left, top, width, height = cv2.boundingRect(outline)
        x, y, degrees = left + (width - 1) / 2, top + (height - 1) / 2, 0
        length, thickness = width - 1, height - 1
    length, thickness = length + 1, thickness + 1
    margin = _GROWTH * length * thickness / (length + thickness)
    size = round(length + margin), round(thickness + margin)
    turn = cv2.getRotationMatrix2D((x, y), degrees, 1)
    # Whole pixels, so that a level line is copied and not blurred.
    turn[:, 2] = np.round(turn[:, 2] + (size[0] / 2 - 0.5 - x, size[1] / 2 - 0.5 - y))

    def box_of(height_share: float) -> Box:
        corners = cv2.boxPoints(((x, y), (size[0], size[1] * height_share), degrees))
        left, top, width, height = cv2.boundingRect(corners)
        rows, columns = pixels.shape[:2]
        return max(0, left), max(0, top), min(columns, left + width), min(rows, top + height)

    box = box_of(1)
    # Only the box is passed, since warping refuses an image over 32,767 pixels tall.
    turn[:, 2] += turn[:, :2] @ box[:2]
    area = pixels[box[1] : box[3], box[0] : box[2]]
    line = cv2.warpAffine(area, turn, size, borderMode=cv2.BORDER_REPLICATE)
    return FoundLine(box_of(_INK_SHARE), line)
