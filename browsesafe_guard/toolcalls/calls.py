"""One call of a tool: its arguments on the way out, and its result on the way in."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from browsesafe_guard import Outgoing, Session
from browsesafe_guard.toolcalls.checker import Blocked, ResultChecker

_URL_KEY = re.compile(r"(?:.*_)?(?i:urls?)|.*[a-z](?:Url|URL)s?")
_WEB_ADDRESS = re.compile(r"https?://", re.IGNORECASE)
_ONLY_ASK = ("GET", "HEAD", "OPTIONS")
_BODY_KEYS = ("body", "data", "json")


def requested_url(arguments: object) -> str | None:
    """The `url` argument of a tool call. A result's own word for its origin could be forged."""
    url = arguments.get("url") if isinstance(arguments, Mapping) else None
    return url if isinstance(url, str) and url else None


class ToolCall:
    """`schema` is the JSON Schema of the tool's arguments, if it is known."""

    def __init__(self, session: Session, name: str, arguments: Any, schema: Any = None) -> None:
        self._session = session.for_tool(name)
        self._arguments = arguments if isinstance(arguments, Mapping) else {"": arguments}
        # A tool ignores an argument that it does not know, so such a URL earns no site's trust.
        self.url = requested_url(arguments) if _takes_url(schema) else None
        # An agent may save what it has read, so a warning is never written into a result.
        beside = self._session.through(self._session.channel._replace(carries="redaction"))
        self.checker = ResultChecker(beside.answering("call"))
        """For its result. A notice says that the call went through."""
        self.error_checker = ResultChecker(beside)

    def check_arguments(
        self, page_url: str | None = None, typed: Sequence[str] = (), urls: Sequence[str] = ()
    ) -> None:
        """Raises Blocked if the tool must not be called.

        For a browser's tool, `page_url` is the page that it acts on, and `typed` is what it types
        there. `urls` are further places that it goes to.
        """
        if not self._session.watches_requests:
            return
        url = self.url or page_url or ""
        others = [other for other in (*self._named_urls(), *urls) if other != url]
        body = _encoded(json.dumps(self._arguments, ensure_ascii=False, default=str))
        if others and not url:  # they can forbid a call, but cannot vouch for where a secret goes
            self._check(Outgoing("", "call", body=body))
        self._check(Outgoing(url, self._method(), body=body, other_urls=others))
        for text in typed:
            self._check(Outgoing(url, "typing", body=_encoded(text)))

    def _check(self, outgoing: Outgoing) -> None:
        refusal = self._session.check_request(outgoing)
        if refusal is not None and refusal.action == "block":
            raise Blocked(refusal.content, refusal)

    def _method(self) -> str:
        """Most tools with a URL only read it. One that makes HTTP requests says what it does."""
        method = str(self._arguments.get("method") or "GET").upper()
        sends = method not in _ONLY_ASK or any(map(self._arguments.get, _BODY_KEYS))
        return "POST" if self.url and sends else "call"

    def _named_urls(self) -> Iterator[str]:
        for key, value in self._arguments.items():
            is_named_so = bool(_URL_KEY.fullmatch(str(key)))
            for url in value if isinstance(value, list) else [value]:
                if not (url and isinstance(url, str)):
                    continue
                if is_named_so or (key == "uri" and _WEB_ADDRESS.match(url)):
                    yield url


def _takes_url(schema: Any) -> bool:
    match schema:
        case None | {"properties": {"url": _}}:
            return True
    return False


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
