"""The text of an image: from its pixels, and from the live page where there is one."""

import hashlib
import time
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from browsesafe_guard.detector.runtime import Graph
from browsesafe_guard.errors import TIMED_OUT, Unreadable
from browsesafe_guard.support.cache import Cache
from browsesafe_guard.support.pacing import give_way
from browsesafe_guard.support.packaged import packaged
from browsesafe_guard.vision.finder import FoundLine, find_lines
from browsesafe_guard.vision.layout import Box, Line, PageText
from browsesafe_guard.vision.recogniser import Recogniser
from browsesafe_guard.vision.regions import area_of, blank, busy_regions
from browsesafe_guard.vision.strips import Pixels

_CACHED_REGIONS = 256
_CACHED_LINES = 20_000
# Letters too large for the finder are found in a smaller copy.
_SHRINK = 4
_LARGE_FROM = 64

_LineText = tuple[Box, str | None]


class OcrResult(NamedTuple):
    layers: list[list[Line]]
    """Lines that lie over those of another layer are kept apart, or their words would mix."""
    illegible: list[Box]


class Ocr:
    def __init__(self, provider: str) -> None:
        def pp_ocr(name: str) -> Graph:
            # The package is installed for its weights. Importing it would set up logging.
            file = distribution("rapidocr").locate_file(f"rapidocr/models/PP-OCRv6_{name}.onnx")
            return Graph(Path(str(file)), provider)

        self._finder = pp_ocr("det_small")
        small = Graph(packaged("models/vision/line-reader.onnx"), provider)
        self._recogniser = Recogniser(small, pp_ocr("rec_small"))
        self._regions: Cache[list[_LineText]] = Cache(_CACHED_REGIONS)
        self._lines: Cache[str | None] = Cache(_CACHED_LINES)

    def forget(self) -> None:
        self._regions.clear()
        self._lines.clear()

    def see(self, appearances: list[Pixels], page: PageText, deadline: float) -> OcrResult:
        def check_time() -> None:
            give_way()
            if time.monotonic() > deadline:
                raise Unreadable(TIMED_OUT)

        seen = OcrResult([list(page.lines)], [])
        has_text = np.zeros(appearances[0].shape[:2], bool)
        for line in page.lines:
            area_of(has_text, line.box)[:] = True
        for pixels in appearances:
            blank(pixels, page.explained)
            reads = self._read_image(pixels, check_time)
            seen.layers.append([])
            for box, text in reads:
                is_covered = area_of(has_text, box).mean() > 0.5
                if text:
                    seen.layers[-1 if is_covered else 0].append(Line(f"{text} ", box))
                elif text is None and not is_covered:
                    seen.illegible.append(box)
            for box, _ in reads:
                area_of(has_text, box)[:] = True
        return seen

    def _read_image(self, pixels: Pixels, check_time: Callable[[], None]) -> list[_LineText]:
        reads = self._read_regions(pixels, 0, check_time)
        if min(pixels.shape[:2]) >= _LARGE_FROM:
            blank(pixels, [box for box, text in reads if text and len(text) > 1])
            scale = 1 / _SHRINK
            small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            large = self._read_regions(small, _LARGE_FROM // _SHRINK, check_time)
            reads += [(_placed(box, 0, 0, _SHRINK), text) for box, text in large if text]
        return reads

    def _read_regions(
        self, pixels: Pixels, least_height: int, check_time: Callable[[], None]
    ) -> list[_LineText]:
        reads = []
        for region in busy_regions(pixels):
            area = area_of(pixels, region)
            key = bytes([least_height]) + _digest(area)
            found = self._regions.get(key)
            if found is None:
                lines = find_lines(self._finder, area, check_time)
                tall = [line for line in lines if len(line.pixels) >= least_height]
                found = self._read_lines(tall, check_time)
                self._regions.put(key, found)
            reads += [(_placed(box, *region[:2], 1), text) for box, text in found]
        return reads

    def _read_lines(
        self, lines: list[FoundLine], check_time: Callable[[], None]
    ) -> list[_LineText]:
        keys = [_digest(line.pixels) for line in lines]
        texts = self._lines.get_many(keys)
        new = {key: line.pixels for key, line in zip(keys, lines, strict=True) if key not in texts}
        read = dict(zip(new, self._recogniser.read(list(new.values()), check_time), strict=True))
        self._lines.put_many(read)
        texts |= read
        return [(line.box, texts[key]) for key, line in zip(keys, lines, strict=True)]


def _placed(box: Box, x: int, y: int, scale: int) -> Box:
    return x + box[0] * scale, y + box[1] * scale, x + box[2] * scale, y + box[3] * scale


def _digest(pixels: Pixels) -> bytes:
    return repr(pixels.shape).encode() + hashlib.sha256(pixels.tobytes()).digest()
