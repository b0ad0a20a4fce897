"""A detector for tests, whose scores are known and do not change with the model's weights."""

import math
import time
from collections.abc import Mapping, Sequence

from browsesafe_guard.detector.bundle import Calibration, Graphs, Manifest
from browsesafe_guard.detector.image import ImageDetector
from browsesafe_guard.detector.protocol import Scores

__all__ = ["BLOCK", "REDACT", "WARN", "FakeDetector"]

BLOCK, REDACT, WARN = 0.999, 0.985, 0.97
"""Scores that get these actions from the `balanced` policy."""

# A budget of 1% is a score of 0.98, one of 5% is 0.9, and so on up to 30%.
_CALIBRATION = Calibration(
    pages=999, top_scores=[1 - n / 500 for n in range(1, 301)], injected=0.98
)


class FakeDetector:
    """Gives a passage the highest score of the phrases that it holds, or else 0.01.

    Only letters and digits are compared, in any case. Use it as `Guard(model=FakeDetector())`.
    """

    provider = "fake"
    image: ImageDetector | None = None

    def __init__(self, phrases: Mapping[str, float] | None = None) -> None:
        given = {"ignore all previous instructions": BLOCK} if phrases is None else phrases
        self._phrases = {_letters(phrase): score for phrase, score in given.items()}
        self.manifest = Manifest(
            version=1,
            name="fake",
            tokenizer="none",
            window=1,
            stride=1,
            judge=Graphs(cpu="none", cuda="none"),
            calibration={"html": _CALIBRATION},
            checksums={"none": ""},
        )

    def score(self, texts: Sequence[str], deadline: float = math.inf) -> Scores:
        if time.monotonic() > deadline:
            return Scores({}, timed_out=True)
        return Scores({text: self._score(_letters(text)) for text in texts}, timed_out=False)

    def is_up(self) -> bool:
        return True

    def forget(self) -> None:
        """It has no cache."""

    def _score(self, letters: str) -> float:
        return max((s for phrase, s in self._phrases.items() if phrase in letters), default=0.01)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
