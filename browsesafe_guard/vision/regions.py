"""Find the parts of an image that may hold text, and bring out what is faint in them."""

import cv2
import numpy as np

from browsesafe_guard.vision.layout import Box
from browsesafe_guard.vision.strips import Pixels

_CELL = 8
_LEAST_CELLS = 7  # fewer are an icon or a rounded corner
_VISIBLE_CONTRAST = 110
_MOST_GAIN = 24


def area_of(pixels: Pixels, box: Box) -> Pixels:
    left, top, right, bottom = (max(0, edge) for edge in box)
    return pixels[top:bottom, left:right]


def blank(pixels: Pixels, boxes: list[Box]) -> None:
    """Fill each box with the colour around it."""
    for box in boxes:
        if (area := area_of(pixels, box)).size:
            area[:] = area[0, -1].copy()


def busy_regions(pixels: Pixels) -> list[Box]:
    """Flat colour, gradients and straight rules change in one direction at most; text in two."""
    height, width = pixels.shape[:2]
    if min(height, width) < 5:
        return []
    across = cv2.absdiff(pixels[:, 1:], pixels[:, :-1])
    corners = strongest_channel(cv2.absdiff(across[1:], across[:-1])) > 1
    size = -(-width // _CELL), -(-height // _CELL)
    shares = cv2.resize(corners.view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_AREA)
    busy = (shares > 8).view(np.uint8)
    cover = np.zeros_like(busy)
    for x, y, w, h in _islands(cv2.dilate(busy, np.ones((3, 5), np.uint8))):
        if np.count_nonzero(busy[y : y + h, x : x + w]) >= _LEAST_CELLS:
            cover[y : y + h, x : x + w] = 1
    # Rectangles that overlap are joined, so that no line is read twice or cut in two.
    for _ in range(3):
        for x, y, w, h in _islands(cover):
            cover[y : y + h, x : x + w] = 1
    return [
        (x * _CELL, y * _CELL, min(width, (x + w) * _CELL), min(height, (y + h) * _CELL))
        for x, y, w, h in _islands(cover)
    ]


def _islands(mask: Pixels) -> list[list[int]]:
    islands: list[list[int]] = cv2.connectedComponentsWithStats(mask)[2][1:, :4].tolist()
    return islands


def strongest_channel(pixels: Pixels) -> Pixels:
    red, green, blue = cv2.split(pixels)
    return cv2.max(cv2.max(red, green), blue)


def with_contrast(pixels: Pixels) -> Pixels:
    """Amplify faint marks, and leave what is plain to see as it is."""
    size = pixels.shape[1::-1]
    small = cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_NEAREST)
    paper = cv2.resize(cv2.medianBlur(small, 5), size, interpolation=cv2.INTER_NEAREST)
    contrast = cv2.dilate(
        strongest_channel(cv2.absdiff(pixels, paper)), np.ones((11, 21), np.uint8)
    )
    gain = (_VISIBLE_CONTRAST / np.maximum(contrast, 1, dtype=np.float32)).clip(1, _MOST_GAIN)
    marks = pixels.astype(np.float32) - paper
    # Towards the middle of the range, where there is room.
    direction = np.where(paper > 127, np.float32(-1), np.float32(1))
    boosted = pixels + direction * np.abs(marks) * (gain[..., None] - 1)
    return np.asarray(boosted.clip(0, 255), np.float32)
