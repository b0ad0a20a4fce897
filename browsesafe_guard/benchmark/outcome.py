"""What every kind of detector gives for one page."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal, NamedTuple

Undecided = Literal["abstained", "refused", "error"]
UNDECIDED: tuple[Undecided, ...] = ("abstained", "refused", "error")


class Prediction(NamedTuple):
    injected: bool | None
    score: float | None = None
    note: str = ""
    """What was flagged, or why there is no decision."""
    undecided: Undecided | None = None
    seconds: float | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None


Judge = Callable[[str | Path], Prediction]
"""Takes a view's text, or a screenshot's path."""


class Prices(NamedTuple):
    """US dollars: for an hour of the machine, and for a million tokens."""

    hour: float | None = None
    tokens_in: float | None = None
    tokens_out: float | None = None


class Contender(NamedTuple):
    """A detector in a run."""

    name: str
    identity: str
    """Changes whenever its answers may, so that a run never resumes from another detector's."""
    views: Collection[str]
    judge_for: Callable[[str], Judge]
    workers: int = 1
    prices: Prices = Prices()


def no_decision(kind: Undecided, why: str) -> Prediction:
    return Prediction(None, note=why, undecided=kind)
