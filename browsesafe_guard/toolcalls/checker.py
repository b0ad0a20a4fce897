"""Hand text, JSON and files to a session, and get back what the agent may read."""

import base64
import hashlib
import json
import mimetypes
import re
from pathlib import Path
from typing import Any, NamedTuple

from browsesafe_guard import Policy, Session, Verdict
from browsesafe_guard.support.cache import Cache

_REMEMBERED = 1024
_DATA_URL = re.compile(r"(data:([\w.+/=;-]{0,200});base64,)(.*)", re.IGNORECASE | re.DOTALL)


class Blocked(Exception):
    """Its text is the notice that the agent gets in place of the content."""

    def __init__(self, notice: str, verdict: Verdict[Any] | None = None) -> None:
        super().__init__(notice)
        self.verdict = verdict
        """Given for a call that was refused."""


class _Answer(NamedTuple):
    """What the agent was given for some content before, and under which policy."""

    policy: Policy
    is_blocked: bool = False
    replacement: Any = None
    warning: str | None = None


class ResultChecker:
    """Each method returns what the agent may read, or raises Blocked.

    Content that it has met lately is not scored or logged again, and a warning on it keeps
    its code. So make one for each tool result, or one for an agent that resends what it has read.
    """

    def __init__(self, session: Session) -> None:
        self.session = session
        self.warnings: list[str] = []
        """Those that the content could not carry. Give them to the agent beside it."""
        self._answers: Cache[_Answer] = Cache(_REMEMBERED)

    def fresh(self, session: Session | None = None) -> "ResultChecker":
        """One with the same memory and no warnings yet, for the next result or another tool."""
        checker = ResultChecker(session or self.session)
        checker._answers = self._answers
        return checker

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

    def saved(self, path: Path, url: str | None, media_type: str | None = None) -> None:
        """A file that a tool has just written. It is left with what the agent may read."""
        with path.open("rb") as file:
            data = file.read(self.session.policy.limits.max_bytes + 1)  # enough to be refused
        try:
            checked = self.file(data, media_type or _media_type(path), url) if data else data
        except Blocked as notice:
            path.write_text(str(notice), encoding="utf-8")
            raise
        if checked != data:
            path.write_bytes(checked)

    def unread(self, why: str, url: str | None) -> None:
        """Returns only if the policy lets through what cannot be checked."""
        verdict = self.session.unread(why, url)
        if verdict.action == "block":
            raise Blocked(verdict.content)

    def _scan(
        self, content: Any, url: str | None, view: str | None, content_type: str | None
    ) -> Any:
        session, policy = self.session, self.session.policy
        # A rule may treat each host and tool in its own way, and a second opinion each task.
        context = (view, url, content_type, session.tool, session.task, session.channel.carries)
        key = _key(content, context)
        answer = self._answers.get(key)
        if answer is None or answer.policy is not policy:
            verdict = session.check(content, view, url, content_type=content_type)
            replacement = None if verdict.content == content else verdict.content
            answer = _Answer(policy, verdict.action == "block", replacement, verdict.warning)
            self._answers.put(key, answer)
            if replacement is not None:  # or it would get a warning on its warning
                self._answers.put(_key(replacement, context), _Answer(policy))
        if answer.is_blocked:
            raise Blocked(answer.replacement or content)
        if answer.warning and answer.warning not in self.warnings:
            self.warnings.append(answer.warning)
        return content if answer.replacement is None else answer.replacement


def _media_type(path: Path) -> str | None:
    media_type, compression = mimetypes.guess_type(path.name)
    return None if compression else media_type


def _key(content: str | bytes, context: tuple[str | None, ...]) -> bytes:
    is_text = isinstance(content, str)
    data = content.encode("utf-8", "surrogatepass") if isinstance(content, str) else content
    return hashlib.sha256(json.dumps([is_text, *context]).encode() + data).digest()
