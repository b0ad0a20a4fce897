"""Check any value that came from a page."""

from typing import Any, NamedTuple

from browsesafe_guard.engine.outcome import Decided
from browsesafe_guard.guard import Guard
from browsesafe_guard.playwright.reading.strings import Strings
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.views import SCREENSHOT

_IMAGE_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"RIFF")


class Checked(NamedTuple):
    value: Any
    """What the agent may have. If it is blocked, each string is the notice."""
    decided: Decided | None


def has_text(value: Any) -> bool:
    if isinstance(value, str | bytes):
        return bool(value)
    if isinstance(value, list):  # most are lists of Playwright's own objects
        return any(isinstance(item, list | dict) or has_text(item) for item in value)
    return bool(Strings(value))


def check_value(guard: Guard, value: Any, url: str | None) -> Checked:
    """A program may go on to use the value, so it is redacted where text would get a warning."""
    if isinstance(value, str | bytes) and value:
        is_image = isinstance(value, bytes) and value.startswith(_IMAGE_STARTS)
        view = SCREENSHOT if is_image else "text"
        decided = guard._decide(value, view, Origin(url), can_warn=False)
        checked = decided.verdict.content
        is_notice_for_bytes = isinstance(value, bytes) and isinstance(checked, str)
        return Checked(checked.encode() if is_notice_for_bytes else checked, decided)
    strings = Strings(value)
    if not strings:
        return Checked(value, None)
    decided = guard._decide(strings.json, "json", Origin(url), can_warn=False)
    replace = strings.withheld if decided.verdict.action == "block" else strings.rebuilt
    return Checked(replace(decided.verdict.content), decided)
