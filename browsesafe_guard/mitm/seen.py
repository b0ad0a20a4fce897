"""Remember clean responses, so that the same one again neither needs a thread nor waits for one."""

import dataclasses
import hashlib
import secrets

from browsesafe_guard.engine.outcome import Decided
from browsesafe_guard.guard import Guard
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.support.cache import Cache

_REMEMBERED = 4096
_LARGEST = 1 << 20  # it is hashed on the event loop
_LONGEST_NEAR_MISS = 4000


class Seen:
    def __init__(self) -> None:
        self._clean: Cache[Decided] = Cache(_REMEMBERED)

    def key(self, guard: Guard, raw: bytes, coding: str | None, origin: Origin) -> bytes | None:
        if len(raw) > _LARGEST or guard._book is None:
            return None
        context = ascii((guard._rules.version, guard._book.model_version, coding, origin))
        return hashlib.sha256(context.encode() + raw).digest()

    def recall(self, key: bytes | None) -> Decided | None:
        """The earlier decision, under a new reference."""
        if key is None or (decided := self._clean.get_many([key]).get(key)) is None:
            return None
        verdict = dataclasses.replace(decided.verdict, id=secrets.token_hex(8))
        return decided._replace(verdict=verdict)

    def remember(self, key: bytes | None, decided: Decided) -> None:
        """Not what has findings: an exception that spares them can expire."""
        verdict, near_miss = decided.verdict, decided.evidence.near_miss
        is_clean = verdict.would == "allow" and not verdict.findings and not verdict.unscanned
        if key and is_clean and (near_miss is None or len(near_miss.text) < _LONGEST_NEAR_MISS):
            without_body = dataclasses.replace(verdict, content="")
            self._clean.put_many({key: decided._replace(verdict=without_body)})
