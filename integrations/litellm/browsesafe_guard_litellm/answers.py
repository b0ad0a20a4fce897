"""Check each untrusted part once. A conversation is sent again in full with every turn."""

import hashlib
import json
import math
import threading
from typing import Any, NamedTuple

from cachetools import TLRUCache

from browsesafe_guard import Guard, Session, Verdict
from browsesafe_guard.toolcalls import Blocked, ToolCall, check_block, check_blocks
from browsesafe_guard_litellm.conversation import ATTACHMENT, Checked, Untrusted

_MEMORY = 128 << 20
_ENTRY_BYTES = 512
_RETRY_SECONDS = 300  # what could not be read may be readable later


class Answer(NamedTuple):
    checked: Checked
    """Its content is None if nothing was changed, so that clean results take no room."""
    session: Session | None
    """For flagged content, the session that knows what must not be sent because of it."""
    is_final: bool
    size: int


class Answers:
    """The same part gets the same words again, which also keeps the provider's prompt cache."""

    def __init__(self, guard: Guard) -> None:
        self._guard, self._lock = guard, threading.Lock()
        self._known: TLRUCache[bytes, Answer] = TLRUCache(
            _MEMORY,
            lambda _, answer, now: math.inf if answer.is_final else now + _RETRY_SECONDS,
            getsizeof=lambda answer: min(answer.size, _MEMORY),
        )

    def get(self, part: Untrusted, client: str, task: str | None) -> Answer:
        key = hashlib.sha256(json.dumps([client, *part], default=str).encode()).digest()
        with self._lock:
            answer = self._known.get(key)
        if answer is None:
            answer = self._check(part, client, task)
            with self._lock:
                self._known[key] = answer
        return answer

    def _check(self, part: Untrusted, client: str, task: str | None) -> Answer:
        verdicts: list[Verdict[Any]] = []
        session = self._guard.session(client, verdicts.append, task=task)
        call = ToolCall(session, part.tool, part.arguments)
        # No call has gone through for an attachment, so its notice must not say so.
        checker = call.error_checker if part.tool == ATTACHMENT else call.checker
        try:
            check = check_blocks if isinstance(part.content, list) else check_block
            content = check(checker, part.content, call.url)
            changed = None if content == part.content else content
            checked = Checked(changed, warnings=tuple(checker.warnings))
        except Blocked as notice:
            checked = Checked(None, str(notice))
        matters = (
            any(verdict.findings for verdict in verdicts) or not session.client.marked.is_empty()
        )
        is_final = not any(verdict.unscanned for verdict in verdicts)
        verdicts.clear()  # the session keeps this list alive
        size = _ENTRY_BYTES * (1 + 8 * matters) + len(str(checked))
        return Answer(checked, session if matters else None, is_final, size)
