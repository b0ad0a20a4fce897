"""What the engine needs of a model. `browsesafe_guard.testing.FakeDetector` is the smallest one."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from browsesafe_guard.detector.bundle import Manifest
from browsesafe_guard.detector.image import ImageDetector


class Scores(NamedTuple):
    """A score from 0 to 1 for each text. If time ran out, some texts have none."""

    by_text: dict[str, float]
    timed_out: bool


class Detector(Protocol):
    """Scores passages. It is called from several threads at once."""

    provider: str
    """Where it runs, such as ONNX Runtime's execution provider."""
    image: ImageDetector | None
    """The model for screenshots. Without one, their text is read by OCR."""

    @property
    def manifest(self) -> Manifest:
        """The model's name and calibration. It is the same object until the model changes."""

    def score(self, texts: Sequence[str], deadline: float = ...) -> Scores:
        """`deadline` is a time of `time.monotonic`. Raises Unreadable if the model is away."""

    def is_up(self) -> bool:
        """Whether it can score now."""

    def forget(self) -> None:
        """Empty its caches."""
