"""Hand text, JSON and files to a session, and get back what the agent may read."""

import base64
import hashlib
import json
import re
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from browsesafe_guard import Session
from browsesafe_guard.support.cache import Cache

_REMEMBERED = 256
_NO_OUTBOUND = (
    "this integration checks what an agent reads, and does not apply the policy's `outbound`:"
    " send the agent's traffic through `browsesafe-guard proxy` for that"
)
_DATA_URL = re.compile(r"(data:([\w.+/=;-]{0,200});base64,)(.*)", re.IGNORECASE | re.DOTALL)


class Blocked(Exception):
    """Its text is the notice that the agent gets in place of the content."""


class _Answer(NamedTuple):
    """What the agent was given for some content before."""

    is_blocked: bool = False
    replacement: Any = None


def requested_url(arguments: object) -> str | None:
    """The `url` argument of a tool call. A result's own word for its origin could be forged."""
    url = arguments.get("url") if isinstance(arguments, Mapping) else None
    return url if isinstance(url, str) else None


class ResultChecker:
    """Each method returns what the agent may read, or raises Blocked.

    Content that it has met lately is not scored or logged again, and a warning on it keeps
    its code. So make one for each tool result, or one for an agent that resends what it has read.
    """

    def __init__(self, session: Session) -> None:
        self._session, self._policy = session, session.policy
        if session.policy.outbound.has_limits:
            warnings.warn(_NO_OUTBOUND, stacklevel=1)
        self._answers: Cache[_Answer] = Cache(_REMEMBERED)

    def text(self, text: str, url: str | None, view: str | None = None) -> str:
        checked: str = self._scan(text, url, view, None) if text else text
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
        verdict = self._session.unread(why, url)
        if verdict.action == "block":
            raise Blocked(verdict.content)

    def _scan(
        self, content: Any, url: str | None, view: str | None, content_type: str | None
    ) -> Any:
        if (policy := self._session.policy) is not self._policy:  # it was reloaded
            self._policy, self._answers = policy, Cache(_REMEMBERED)
        context = (view, url, content_type)  # a policy may treat each host in its own way
        key = _key(content, context)
        answer = self._answers.get(key)
        if answer is None:
            verdict = self._session.check(content, view, url, content_type=content_type)
            replacement = None if verdict.action == "allow" else verdict.content
            answer = _Answer(verdict.action == "block", replacement)
            self._answers.put(key, answer)
            if verdict.action in ("warn", "redact"):  # or it would get a warning on its warning
                self._answers.put(_key(verdict.content, context), _Answer())
        if answer.is_blocked:
            raise Blocked(answer.replacement)
        return content if answer.replacement is None else answer.replacement


def _key(content: str | bytes, context: tuple[str | None, ...]) -> bytes:
    data = content.encode("utf-8", "surrogatepass") if isinstance(content, str) else content
    return hashlib.sha256(json.dumps(context).encode() + data).digest()
