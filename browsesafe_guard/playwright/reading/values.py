"""Check any value that came from a page."""

from typing import Any, NamedTuple

from browsesafe_guard import Session, Verdict
from browsesafe_guard.playwright.reading.strings import Strings


class Checked(NamedTuple):
    """A value as the agent may have it. If it is blocked, each string is the notice."""

    value: Any
    verdict: Verdict[Any] | None


def has_text(value: Any) -> bool:
    if isinstance(value, str | bytes):
        return bool(value)
    if isinstance(value, list):  # most are lists of Playwright's own objects
        return any(isinstance(item, list | dict) or has_text(item) for item in value)
    return bool(Strings(value))


def check_value(session: Session, value: Any, url: str | None) -> Checked:
    if isinstance(value, str) and value:
        verdict: Verdict[Any] = session.check(value, "text", url)
        return Checked(verdict.content, verdict)
    if isinstance(value, bytes) and value:
        verdict = session.check(value, None, url)
        data = verdict.content.encode() if verdict.action == "block" else verdict.content
        return Checked(data, verdict)
    strings = Strings(value)
    if not strings:
        return Checked(value, None)
    verdict = session.check(strings.json, "json", url)
    replace = strings.withheld if verdict.action == "block" else strings.rebuilt
    return Checked(replace(verdict.content), verdict)
