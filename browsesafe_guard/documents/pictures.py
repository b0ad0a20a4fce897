"""Scanned pages, and the logos and photos inside a file, by OCR."""

import dataclasses
import io
import time
from importlib.util import find_spec

from browsesafe_guard.documents.document import Document, Unread
from browsesafe_guard.documents.parts import Budget
from browsesafe_guard.documents.screenshot import ScreenshotDocument, ScreenshotReader
from browsesafe_guard.errors import TIMED_OUT, Unreadable
from browsesafe_guard.policy.schema import Limits
from browsesafe_guard.verdict import Finding
from browsesafe_guard.views import SCREENSHOT
from browsesafe_guard.views.passage import Passage

_EXTRA = "the [vision] extra: pip install 'browsesafe-guard[vision]'"
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "ICO")
_LONGEST_SIDE = 1800  # language models are shown no more of a picture either
_FEWEST_PIXELS = 1500  # no sentence fits into fewer
_LEAST_COST = 40_000


class _PictureText(Document):
    def locate(self, finding: Finding, passage: Passage) -> Finding:
        return dataclasses.replace(finding, carrier="pixels")


class PictureReader:
    """A scan is all there is of its page, so it must be read. Other pictures are read while the
    pixels and half of the time last, and are listed after that."""

    def __init__(
        self, screenshots: ScreenshotReader, budget: Budget, limits: Limits, deadline: float
    ) -> None:
        self._screenshots, self._budget, self._limits = screenshots, budget, limits
        self._deadline = deadline
        self._half_time: float | None = None

    def scan(self, data: bytes) -> Document:
        if not (self._screenshots.is_installed() and find_spec("pypdfium2")):
            return Document(unread=(Unread(f"a scanned page needs {_EXTRA}"),))
        if not data:
            return Document(unread=(Unread("there are too many scanned pages"),))
        return self._read(data, self._deadline, is_scan=True)

    def picture(self, data: bytes) -> Document:
        if not self._screenshots.is_installed():
            return _listed(f"a picture needs {_EXTRA}")
        now = time.monotonic()
        self._half_time = self._half_time or (now + self._deadline) / 2
        if not data or self._budget.pixels_left <= 0 or now > self._half_time:
            return _listed("there are too many pictures to read them all")
        try:
            shrunk, has_more = self._shrunk(data)
            document = self._read(shrunk, self._half_time, is_scan=False) if shrunk else Document()
        except Unreadable as error:
            if str(error) == TIMED_OUT:
                return _listed("there was no time to read a picture")
            return _listed(str(error))
        if has_more:
            document.unread += _listed("only the first frame of a picture is read").unread
        return document

    def _shrunk(self, data: bytes) -> tuple[bytes, bool]:
        """As a PNG, or empty if it is too small to matter; and whether it has more frames."""
        from PIL import Image, ImageOps

        file = io.BytesIO()
        try:
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
            if (pixels := image.width * image.height) < _FEWEST_PIXELS:
                return b"", False
            if pixels > self._limits.max_pixels:
                raise ValueError
            has_more = image.format != "MPO" and getattr(image, "is_animated", False)
            # A long strip, such as a whole web page, keeps its width.
            scale = min(1, _LONGEST_SIDE / pixels**0.5)
            image.thumbnail((max(1, image.width * scale), max(1, image.height * scale)))
            upright = ImageOps.exif_transpose(image)
            is_png = upright.mode in ("RGB", "L", "P", "I;16")
            (upright if is_png else upright.convert("RGBA")).save(file, "PNG", compress_level=0)
        except Exception:  # Pillow's decoders raise errors of every kind
            raise Unreadable("a picture is damaged, too large or of a rare kind") from None
        self._budget.pixels_left -= max(_LEAST_COST, image.width * image.height)
        return file.getvalue(), has_more

    def _read(self, data: bytes, deadline: float, *, is_scan: bool) -> Document:
        seen = self._screenshots.read(data, None, self._limits.max_pixels, deadline)
        if not isinstance(seen, ScreenshotDocument):  # an image model takes the pixels
            return seen
        document = _PictureText(seen.text, SCREENSHOT)
        if seen.has_illegible_text:  # a signature or a stamp, unless it is most of a page
            is_lost = is_scan and seen.is_mostly_illegible()
            why = "a picture has text that could not be read"
            document.unread = (Unread(why, "unscanned" if is_lost else "embedded"),)
        return document


def _listed(why: str) -> Document:
    return Document(unread=(Unread(why, "embedded"),))
