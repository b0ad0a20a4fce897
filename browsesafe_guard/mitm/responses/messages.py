"""Check a WebSocket or an event stream message by message. This runs in a scanning thread."""

import json
import re
from itertools import pairwise

from browsesafe_guard.engine.outcome import Decided
from browsesafe_guard.guard import Guard
from browsesafe_guard.mitm.bodies import stricter
from browsesafe_guard.mitm.replies import notice_json
from browsesafe_guard.mitm.responses.exchange import Services
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.verdict import Verdict
from browsesafe_guard.views.json import json_problem, json_values
from browsesafe_guard.views.neighbours import SENTENCE_ENDS

_TAIL = 300  # characters
_END_OF_EVENT = re.compile(rb"(?>\r\n|\r|\n){2}")
_LINE_END = re.compile(r"\r\n|\r|\n")
_SHORT_FIELD = re.compile(r"(?:event|id): ?[\w.:-]{1,24}", re.ASCII)
_KEEP_ALIVE = re.compile(r": ?(?:ping|keep-?alive|heartbeat|ok)?|retry: ?\d+", re.IGNORECASE)


class Conversation:
    """One direction of one stream."""

    def __init__(self, services: Services, origin: Origin) -> None:
        self.origin = origin
        self.services = services
        self._tail = ""
        self._last_values: set[str] = set()

    def check(self, message: str, beside: str = "") -> tuple[str, Verdict[str]]:
        """The message as it may be sent on. `beside` is text that travels with it."""
        guard = self.services.guard()
        is_json = message.lstrip()[:1] in ("{", "[") and not json_problem(message)
        view = "json" if is_json else "text"
        decided = guard._decide(message, view, self.origin, can_warn=False)
        if decided.verdict.would != "block":
            kept = decided.verdict.content
            decided = stricter(decided, self._in_context(guard, kept, is_json, beside))
        verdict = self.services.record(guard, decided)
        is_notice_for_json = verdict.action == "block" and is_json
        if is_notice_for_json:
            return json.dumps(notice_json(verdict)), verdict
        return message if verdict.action == "allow" else verdict.content, verdict

    def check_events(self, events: list[bytes]) -> bytes:
        return b"".join(map(self._check_event, events))

    def check_lines(self, lines: list[bytes]) -> bytes:
        return b"".join(map(self._check_line, lines))

    def _check_line(self, line: bytes) -> bytes:
        if not line.strip():
            return line
        message, verdict = self.check(line.decode(errors="replace").strip())
        return line if verdict.action == "allow" else f"{message}\n".encode(errors="replace")

    def _check_event(self, event: bytes) -> bytes:
        lines = _LINE_END.split(event.decode("utf-8-sig", "replace"))
        data = [line[5:].removeprefix(" ") for line in lines if line.startswith("data:")]
        fields = [line for line in lines if line and not line.startswith("data:")]
        if not data and len(fields) < 2 and all(map(_KEEP_ALIVE.fullmatch, fields)):
            return event
        message, verdict = self.check("\n".join(data), "\n".join(fields))
        if verdict.action == "allow":
            return event
        kept = (
            list(filter(_SHORT_FIELD.fullmatch, fields))[:2]
            if verdict.action == "block"
            else fields
        )
        lines = [*kept, *(f"data: {line}" for line in _LINE_END.split(message))]
        return "\n".join([*lines, "", ""]).encode(errors="replace")

    def _in_context(self, guard: Guard, message: str, is_json: bool, beside: str) -> Decided:
        text = message
        if is_json:
            # Values that every message repeats, such as an id, would break up the sentence.
            values = list(json_values(message))
            text = " ".join(value for value in values if value not in self._last_values)
            self._last_values = {value for value in values[:100] if len(value) < _TAIL}
        gap = "" if self._tail[-1:].isspace() or text[:1].isspace() else " "
        seam = f"{self._tail}{gap}{text[:_TAIL]}" if self._tail else ""
        decided = guard._decide(
            f"{seam}\n\n{beside}", "text", self.origin, can_warn=False, can_redact=False
        )
        # A flagged tail costs the rest of its sentence, and must not cost the messages after that.
        is_flagged = decided.verdict.would != "allow"
        is_over = is_flagged and text.rstrip().endswith(SENTENCE_ENDS)
        self._tail = "" if is_over else f"{self._tail}{gap}{text}"[-_TAIL:]
        return decided


class EventSplitter:
    """Cuts a text/event-stream into whole events, or JSON Lines into lines."""

    def __init__(self, *, by_line: bool = False) -> None:
        self._end = re.compile(b"\n") if by_line else _END_OF_EVENT
        self.unfinished = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        searched = max(0, len(self.unfinished) - 3)
        self.unfinished += data
        ends = [end.end() for end in self._end.finditer(self.unfinished, searched)]
        events = [bytes(self.unfinished[start:end]) for start, end in pairwise([0, *ends])]
        del self.unfinished[: max(ends, default=0)]
        return events
