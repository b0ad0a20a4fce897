"""Check the members of a message, each for what it is. What is not known here is read as JSON."""

from collections.abc import Callable
from typing import Any

from browsesafe_guard.toolcalls import Blocked, ResultChecker, check_block, check_blocks
from browsesafe_guard_mcp.wire import Json

Check = Callable[[Any], Any]

# The client's own code reads these, and some must go back to the server as they came.
_PROTOCOL_KEYS = {
    *("cacheScope", "code", "isError", "level", "method", "nextCursor", "protocolVersion"),
    *("progress", "progressToken", "requestId", "requestState", "resultType", "role", "total"),
    *("createdAt", "lastUpdatedAt", "pollInterval", "pollIntervalMs", "status", "taskId"),
    *("ttl", "ttlMs"),
}


def protocol_part(owner: Json) -> Json:
    """Under those keys, only numbers and single words pass unread."""
    return {key: value for key, value in owner.items() if key in _PROTOCOL_KEYS and _is_word(value)}


def _is_word(value: Any) -> bool:
    if isinstance(value, str):
        return len(value.split(maxsplit=1)) < 2
    return not isinstance(value, dict | list)


class Members:
    """Each method raises Blocked, unless it says that the notice takes the content's place.

    A value that does not have the shape which its key promises is read as JSON too.
    """

    def __init__(self, checker: ResultChecker, url: str | None) -> None:
        self.checker, self.url = checker, url

    def of(self, owner: Any, **special: Check) -> Any:
        if not isinstance(owner, dict):
            return self.checker.json(owner, self.url)
        checks: dict[str, Check] = {
            "content": self._content,
            "contents": self.each(self._block),
            "messages": self.each(self.of),
            "inputRequests": self._by_name,
            "params": self.of,
            "task": self.of,
            "tasks": self.each(self.of),
            "error": self.error,
            "statusMessage": self.or_notice,
            **special,
        }
        kept = protocol_part(owner)
        rest = {key: value for key, value in owner.items() if key not in kept and key not in checks}
        checked = {key: checks[key](value) for key, value in owner.items() if key in checks}
        return {**kept, **self.checker.json(rest, self.url), **checked}

    def each(self, check: Callable[[Json], Any]) -> Check:
        """For a list of objects. One for which `check` gives None is left out."""

        def check_all(value: Any) -> Any:
            if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
                return self.checker.json(value, self.url)
            return [checked for checked in map(check, value) if checked is not None]

        return check_all

    def or_notice(self, value: Any) -> Any:
        """For what can go by itself. The notice takes its place, and a warning leads a text."""
        checker = self.checker.fresh()
        try:
            checked = (checker.text if isinstance(value, str) else checker.json)(value, self.url)
        except Blocked as notice:
            return str(notice)
        if isinstance(checked, str):
            return "\n\n".join([*checker.warnings, checked])
        self.checker.warnings += checker.warnings
        return checked

    def error(self, error: Any) -> Any:
        """The notice becomes the message."""
        if not (isinstance(error, dict) and isinstance(error.get("message"), str)):
            return self.or_notice(error)
        checker = self.checker.fresh()
        try:
            checked = Members(checker, self.url).of(
                error, message=lambda text: checker.text(text, self.url)
            )
        except Blocked as notice:
            return protocol_part(error) | {"message": str(notice)}
        return checked | {"message": "\n\n".join([checked["message"], *checker.warnings])}

    def _content(self, content: Any) -> Any:
        if isinstance(content, list):
            return check_blocks(self.checker, content, self.url)
        return self._block(content)

    def _block(self, block: Any) -> Any:
        return check_block(self.checker, block, self.url)

    def _by_name(self, requests: Any) -> Any:
        if not isinstance(requests, dict):
            return self.checker.json(requests, self.url)
        names = self.checker.json(list(requests), self.url)
        return dict(zip(names, map(self.of, requests.values()), strict=True))
