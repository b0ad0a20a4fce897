"""Content in the screenshot view, for a bundle with an image model: one score, and no places."""

import hashlib
from importlib.util import find_spec

from browsesafe_guard import vision
from browsesafe_guard.detector.image import ImageDetector
from browsesafe_guard.engine.scoring import Reading
from browsesafe_guard.errors import TIMED_OUT, Unreadable
from browsesafe_guard.verdict import Finding
from browsesafe_guard.views import SCREENSHOT


class Image:
    view = SCREENSHOT
    can_warn = False
    can_redact = False
    has_illegible_text = False

    def __init__(
        self, data: bytes, detector: ImageDetector, lowest: float, max_pixels: int, deadline: float
    ) -> None:
        if not find_spec("PIL"):
            raise Unreadable(vision.MISSING)
        from browsesafe_guard.vision.picture import Picture

        score, timed_out = detector.score(Picture(data, max_pixels).appearances(), deadline)
        self._findings: tuple[Finding, ...] = ()
        self.reading = Reading(score, unscanned=(TIMED_OUT,) * timed_out)
        if score is not None and score >= lowest:
            self._findings = (Finding("", score, "pixels", hashlib.sha256(data).hexdigest()[:16]),)
        elif score is not None:
            self.reading = self.reading._replace(other_scores={"pixels": score})

    def findings(self) -> tuple[Finding, ...]:
        return self._findings

    def warned(self) -> None:
        return None

    def redacted(self) -> None:
        return None
