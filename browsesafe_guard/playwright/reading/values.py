"""Check any value that came from a page."""

import base64
import re
from typing import Any, NamedTuple

from browsesafe_guard import Session, Verdict
from browsesafe_guard.playwright.reading.strings import Strings

_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}){16,}+(?:[A-Za-z0-9+/]{2,3}={1,2})?")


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
    verdict = session.check(strings.as_json(), "json", url)
    replace = strings.withheld if verdict.action == "block" else strings.rebuilt
    return Checked(replace(verdict.content), verdict)


def check_from(source: Any, session: Session, value: Any, url: str | None) -> Checked:
    """`check_value`, for a source that may hand over a file inside a value."""
    if not isinstance(value, dict) or type(source).__name__ not in ("CDPSession", "Screencast"):
        return check_value(session, value, url)
    message = value.get("params") or value
    name = next((name for name in ("data", "body", "content") if message.get(name)), "")
    file = message.get(name)
    if not isinstance(file, str | bytes):
        return check_value(session, value, url)
    is_base64 = isinstance(file, str) and message.get("base64Encoded", _BASE64.fullmatch(file))
    verdict = session.check(base64.b64decode(file) if is_base64 else file, None, url)
    message[name] = None
    rest = check_value(session, value, url)
    content: Any = verdict.content
    if isinstance(content, str) and (is_base64 or isinstance(file, bytes)):  # it is the notice
        content = content.encode()
    message[name] = base64.b64encode(content).decode() if is_base64 else content
    is_rest_worse = rest.verdict is not None and rest.verdict.action == "block"
    return rest if is_rest_worse else rest._replace(verdict=verdict)
