"""Hold the models, and choose how a piece of content is read."""

import os
from collections.abc import Callable

from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.remote import RemoteDetector, is_service
from browsesafe_guard.detector.runtime import CPU, CUDA
from browsesafe_guard.detector.scoring import LocalDetector
from browsesafe_guard.documents.charsets import choose_view, is_labelled_pdf
from browsesafe_guard.documents.image import Image
from browsesafe_guard.documents.pdf import Pdf
from browsesafe_guard.documents.screenshot import LazyOcr, Screenshot
from browsesafe_guard.documents.text import Text
from browsesafe_guard.documents.unread import Unread
from browsesafe_guard.engine.scoring import Read, Reader, Sieve
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.policy.schema import Limits
from browsesafe_guard.views import SCREENSHOT
from browsesafe_guard.vision.layout import PageText

Opened = Text | Screenshot | Image | Pdf | Unread


def too_large(limits: Limits) -> Unreadable:
    return Unreadable(f"larger than {limits.max_bytes} bytes (limits.max_bytes)")


class Opener:
    def __init__(self, model: str | os.PathLike[str] | None, device: str, judge: str) -> None:
        self._model, self._device, self._judge = model, device, judge
        everything = judge == "everything"
        detector: LocalDetector | RemoteDetector
        if is_service(model):
            detector = RemoteDetector(str(model), judge_everything=everything)
        else:
            detector = LocalDetector(*open_bundle(model), device, judge_everything=everything)
        detector.self_test()
        self.reader = Reader(detector)
        self._ocr = LazyOcr(CUDA if detector.provider == CUDA else CPU)

    def with_judge(self, judge: str) -> "Opener":
        return self if judge == self._judge else Opener(self._model, self._device, judge)

    def open(
        self,
        content: str | bytes,
        given_view: str | None,
        content_type: str | None,
        page_text: PageText | None,
        read: Read,
        sieve: Callable[[str], Sieve],
        limits: Limits,
        deadline: float,
    ) -> Opened:
        """Raises if nothing can be read."""
        if len(content) > limits.max_bytes:
            raise too_large(limits)
        view = choose_view(given_view, content_type)
        if isinstance(content, bytes):
            if view == SCREENSHOT and (image := self.reader.image):
                return Image(content, image, sieve(view).lowest, limits.max_pixels, deadline)
            if view == SCREENSHOT:
                ocr = self._ocr.get()
                return Screenshot(content, page_text, ocr, read, limits.max_pixels, deadline)
            if not given_view and is_labelled_pdf(content_type):
                return Pdf(content, read, limits.max_bytes, deadline)
        return Text(content, view, content_type, read, is_by_label=not given_view)
