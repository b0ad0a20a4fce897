"""The framing of event streams and JSON Lines: cut out each message, and put it back checked."""

import codecs
import re
from itertools import pairwise

from browsesafe_guard import Verdict
from browsesafe_guard.engine.streams import MessageStream

_END_OF_EVENT = re.compile(rb"(?>\r\n|\r|\n){2}")
_LINE_END = re.compile(r"\r\n|\r|\n")
_SHORT_FIELD = re.compile(r"(?:event|id): ?[\w.:-]{1,24}", re.ASCII)
_KEEP_ALIVE = re.compile(r": ?(?:ping|keep-?alive|heartbeat|ok)?|retry: ?\d+", re.IGNORECASE)


def check_line(stream: MessageStream, line: bytes) -> bytes:
    if not line.strip():
        return line
    verdict = stream.check(line.decode(errors="replace").strip())
    return f"{verdict.content}\n".encode(errors="replace") if _is_changed(verdict) else line


def check_event(stream: MessageStream, event: bytes) -> bytes:
    lines = _LINE_END.split(event.decode("utf-8-sig", "replace"))
    data = [line[5:].removeprefix(" ") for line in lines if line.startswith("data:")]
    fields = [line for line in lines if line and not line.startswith("data:")]
    if not data and len(fields) < 2 and all(map(_KEEP_ALIVE.fullmatch, fields)):
        return event
    verdict = stream.check("\n".join(data), "\n".join(fields))
    comment = f": {verdict.warning}\n".encode() if verdict.warning else b""
    if not _is_changed(verdict):
        return comment + event.removeprefix(codecs.BOM_UTF8) if comment else event
    if verdict.action == "block":
        fields = list(filter(_SHORT_FIELD.fullmatch, fields))[:2]
    lines = [*fields, *(f"data: {line}" for line in _LINE_END.split(verdict.content))]
    return comment + "\n".join([*lines, "", ""]).encode(errors="replace")


def _is_changed(verdict: Verdict[str]) -> bool:
    return verdict.action in ("redact", "block")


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
