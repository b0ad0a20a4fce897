"""What staff said of the passages in a log, format version 1. The last line on a passage holds."""

import datetime
from pathlib import Path
from typing import Literal

import msgspec

from browsesafe_guard.audit.lines import JsonLines

Mark = Literal["attack", "harmless"]


class Label(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A judgement of one flagged passage."""

    version: Literal[1]
    time: datetime.datetime
    fingerprint: str
    label: Mark | None
    """None takes an earlier label back."""
    text: str | None = None
    by: str | None = None
    """Such as `model:NAME`. None is a person."""
    places: list[str] | None = None
    """Where a harmless mark holds, such as `site shop.example`. None is everywhere."""


def read_labels(path: Path) -> dict[str, Label]:
    latest = {label.fingerprint: label for label in JsonLines(Label, path)}
    return {fingerprint: label for fingerprint, label in latest.items() if label.label}
