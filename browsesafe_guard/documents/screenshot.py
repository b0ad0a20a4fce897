"""Content in the screenshot view: its text goes to the text detector."""

import dataclasses
import threading
from typing import TYPE_CHECKING

from browsesafe_guard import vision
from browsesafe_guard.documents import REDACTION_ROUNDS
from browsesafe_guard.engine.scoring import Read, Reading
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.verdict import Finding
from browsesafe_guard.views import SCREENSHOT
from browsesafe_guard.views.passage import Passage
from browsesafe_guard.vision.layout import Line, PageText, Transcript, enclosing

if TYPE_CHECKING:
    from browsesafe_guard.vision.ocr import Ocr


class LazyOcr:
    """Its networks take time and memory that a guard of text alone should not spend."""

    def __init__(self, provider: str) -> None:
        self._provider = provider
        self._ocr: Ocr | None = None
        self._lock = threading.Lock()

    def get(self) -> "Ocr":
        with self._lock:
            if self._ocr is None:
                if not vision.is_installed():
                    raise Unreadable(vision.MISSING)
                from browsesafe_guard.vision.ocr import Ocr

                self._ocr = Ocr(self._provider)
            return self._ocr


class Screenshot:
    view = SCREENSHOT
    can_warn = False

    def __init__(
        self,
        data: bytes,
        page: PageText | None,
        ocr: "Ocr",
        read: Read,
        max_pixels: int,
        deadline: float,
    ) -> None:
        from browsesafe_guard.vision.picture import Picture

        self._read = read
        self._picture = Picture(data, max_pixels)
        self._sight = ocr.see(self._picture.appearances(), page or PageText([], []), deadline)
        self._transcript = Transcript(*self._sight.layers)
        self.has_illegible_text = bool(self._sight.illegible)
        self.reading: Reading = read(self._transcript.text, SCREENSHOT)
        self.can_redact = self.reading.has_places

    def findings(self) -> tuple[Finding, ...]:
        pairs = zip(self.reading.findings(), self.reading.flagged(), strict=True)
        return tuple(
            dataclasses.replace(
                finding,
                carrier="pixels",
                start=None,
                end=None,
                box=enclosing(line.box for line in _lines_of(passage, self._transcript))
                if passage.spans
                else None,
            )
            for finding, (passage, _) in pairs
        )

    def warned(self) -> None:
        return None

    def redacted(self) -> bytes | None:
        removed: set[Line] = set()
        transcript, reading = self._transcript, self.reading
        for _ in range(REDACTION_ROUNDS):
            if reading.unscanned:
                break
            for passage, _ in reading.suspects:
                removed.update(_lines_of(passage, transcript))
            layers = self._sight.layers
            transcript = Transcript(*([x for x in layer if x not in removed] for layer in layers))
            reading = self._read(transcript.text, SCREENSHOT)
            if not reading.suspects and not reading.unscanned:
                boxes = [line.box for line in removed] + self._sight.illegible
                return self._picture.painted_out(boxes)
        return None


def _lines_of(passage: Passage, transcript: Transcript) -> list[Line]:
    return [line for span in passage.spans for line in transcript.lines_in(*span)]
