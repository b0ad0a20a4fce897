"""Content in the screenshot view: its text by OCR, or its pixels for an image model."""

import dataclasses
import hashlib
from collections.abc import Iterable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from browsesafe_guard import vision
from browsesafe_guard.documents.document import Document
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.support.locks import Lock
from browsesafe_guard.verdict import Finding
from browsesafe_guard.views import SCREENSHOT
from browsesafe_guard.views.passage import Passage
from browsesafe_guard.vision.layout import Line, PageText, Transcript, enclosing

if TYPE_CHECKING:
    from browsesafe_guard.vision.ocr import Ocr, OcrResult
    from browsesafe_guard.vision.picture import Picture

_STRAY_LINES = 5


class ScreenshotReader:
    """Loads OCR when it is first needed, so that a guard of text alone does not pay for it."""

    def __init__(self, provider: str, *, uses_ocr: bool) -> None:
        self._provider, self._uses_ocr = provider, uses_ocr
        self._lock = Lock()
        self.ocr: Ocr | None = None

    def is_installed(self) -> bool:
        return vision.is_installed() if self._uses_ocr else bool(find_spec("PIL"))

    def read(
        self, data: bytes, page: PageText | None, max_pixels: int, deadline: float
    ) -> Document:
        if not self.is_installed():
            raise Unreadable(vision.MISSING)
        from browsesafe_guard.vision.picture import Picture

        picture = Picture(data, max_pixels)
        if not self._uses_ocr:
            return ImageDocument(picture, hashlib.sha256(data).hexdigest()[:16])
        from browsesafe_guard.vision.ocr import Ocr

        with self._lock:
            ocr = self.ocr = self.ocr or Ocr(self._provider)
        seen = ocr.see(picture.appearances(), page or PageText([], []), deadline)
        return ScreenshotDocument(picture, seen, frozenset())


class ImageDocument(Document):
    """Pixels for an image model, which gives one score and no places."""

    def __init__(self, picture: "Picture", fingerprint: str) -> None:
        super().__init__(view=SCREENSHOT)
        self.picture, self._fingerprint = picture, fingerprint

    def locate(self, finding: Finding, passage: Passage) -> Finding:
        return dataclasses.replace(finding, fingerprint=self._fingerprint)


class ScreenshotDocument(Document):
    """The lines of text in a picture. A redaction paints them out."""

    def __init__(self, picture: "Picture", seen: "OcrResult", removed: frozenset[Line]) -> None:
        self._picture, self._seen, self._removed = picture, seen, removed
        layers = ([line for line in layer if line not in removed] for layer in seen.layers)
        self._transcript = Transcript(*layers)
        super().__init__(self._transcript.text, SCREENSHOT, can_redact=True)
        self.has_illegible_text = bool(seen.illegible)

    def locate(self, finding: Finding, passage: Passage) -> Finding:
        box = enclosing(line.box for line in self._lines_of([passage])) if passage.spans else None
        return dataclasses.replace(finding, carrier="pixels", box=box)

    def without(self, passages: Iterable[Passage]) -> "ScreenshotDocument":
        removed = self._removed.union(self._lines_of(passages))
        return ScreenshotDocument(self._picture, self._seen, removed)

    def is_mostly_illegible(self) -> bool:
        """A few such places are found in any logo or photo."""
        return len(self._seen.illegible) > max(_STRAY_LINES, sum(map(len, self._seen.layers)))

    def rebuilt(self) -> bytes:
        return self._picture.painted_out([x.box for x in self._removed] + self._seen.illegible)

    def _lines_of(self, passages: Iterable[Passage]) -> list[Line]:
        spans = (span for passage in passages for span in passage.spans)
        return [line for span in spans for line in self._transcript.lines_in(*span)]
