"""Hand text, JSON and files to a guard, and get back what the agent may read."""

import base64
import functools
import hashlib
import json
import re
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from browsesafe_guard.guard import Guard
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.support.cache import Cache
from browsesafe_guard.views.json import json_problem

_REMEMBERED = 256
_NO_OUTBOUND = (
    "this integration checks what an agent reads, and does not apply the policy's `outbound`:"
    " send the agent's traffic through `browsesafe-guard proxy` for that"
)
_HTML_START = re.compile(r"\ufeff?\s*+<(?:!doctype\s++html|html)\b", re.IGNORECASE)
_JSON_START = re.compile(r"\ufeff?\s*+[\[{]")
_DATA_URL = re.compile(r"(data:([\w.+/=;-]{0,200});base64,)(.*)", re.IGNORECASE | re.DOTALL)


class Blocked(Exception):
    """Its text is the notice that the agent gets in place of the content."""


class _Outcome(NamedTuple):
    is_blocked: bool = False
    replacement: Any = None


@functools.cache
def default_guard() -> Guard:
    return Guard()


def requested_url(arguments: object) -> str | None:
    """The `url` argument of a tool call. A result's own word for its origin could be forged."""
    url = arguments.get("url") if isinstance(arguments, Mapping) else None
    return url if isinstance(url, str) else None


class Checker:
    """Each method returns what the agent may read, or raises Blocked.

    Content that one Checker has met lately is not scored or logged again, and a warning on it keeps
    its code. So make one for each tool result, or one for an agent that resends what it has read.
    """

    def __init__(self, guard: Guard, client: str) -> None:
        self._guard, self._client = guard, client
        if guard._outbound.settings.has_limits:
            warnings.warn(_NO_OUTBOUND, stacklevel=1)
        self._outcomes: Cache[_Outcome] = Cache(_REMEMBERED)

    def text(self, text: str, url: str | None, view: str | None = None) -> str:
        checked: str = self._scan(text, url, view or _view_of(text), None) if text else text
        return checked

    def json(self, value: Any, url: str | None) -> Any:
        """`value` itself, unless something in it is redacted."""
        if not value or isinstance(value, int | float):
            return value
        source = json.dumps(value, ensure_ascii=False, default=str)
        checked = self.text(source, url, "json")
        return value if checked == source else json.loads(checked)

    def file(self, data: bytes, media_type: str | None, url: str | None) -> bytes:
        checked: bytes = self._scan(data, url, None, media_type or "application/octet-stream")
        return checked

    def base64(self, encoded: str, media_type: str | None, url: str | None) -> str:
        try:
            data = base64.b64decode("".join(encoded.split()), validate=True)
        except ValueError:
            self.unread("it is not valid base64", url)
            return encoded
        checked = self.file(data, media_type, url)
        return encoded if checked == data else base64.b64encode(checked).decode()

    def link(self, link: str, url: str | None) -> str:
        """A file that the model's provider is to open: a data URL, another URL or an upload."""
        if match := _DATA_URL.fullmatch(link):
            return match[1] + self.base64(match[3], match[2], url)
        self.unread("it is a link to a file, not the file", url)
        return link

    def unread(self, why: str, url: str | None) -> None:
        """Returns only if the policy lets through what cannot be checked."""
        guard = self._guard
        verdict = guard._record(guard._unread("", "text", Origin(url, self._client), why))
        if verdict.action == "block":
            raise Blocked(verdict.content)

    def _scan(
        self, content: Any, url: str | None, view: str | None, content_type: str | None
    ) -> Any:
        context = (view, url, content_type)  # a policy may treat each host in its own way
        key = _key(content, context)
        outcome = self._outcomes.get_many([key]).get(key)
        if outcome is None:
            verdict = self._guard.scan(content, view, url, self._client, content_type=content_type)
            replacement = None if verdict.action == "allow" else verdict.content
            outcome = _Outcome(verdict.action == "block", replacement)
            self._outcomes.put_many({key: outcome})
            if verdict.action in ("warn", "redact"):  # or it would get a warning on its warning
                self._outcomes.put_many({_key(verdict.content, context): _Outcome()})
        if outcome.is_blocked:
            raise Blocked(outcome.replacement)
        return content if outcome.replacement is None else outcome.replacement


def _view_of(text: str) -> str:
    """Tools do not say what they return, and a warning or redaction must keep its syntax."""
    if _HTML_START.match(text):
        return "html"
    return "json" if _JSON_START.match(text) and not json_problem(text) else "text"


def _key(content: str | bytes, context: tuple[str | None, ...]) -> bytes:
    data = content.encode("utf-8", "surrogatepass") if isinstance(content, str) else content
    return hashlib.sha256(json.dumps(context).encode() + data).digest()
