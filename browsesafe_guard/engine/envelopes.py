"""Withhold what a JSON message says, and keep its envelope: keys, ids, types and numbers.

An application drops a message of a shape that it does not know, and then shows an empty list or
no output. Given the envelope, it shows the marks.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from browsesafe_guard.documents.document import Content
from browsesafe_guard.documents.formats import is_json
from browsesafe_guard.engine.client import Channel
from browsesafe_guard.engine.notices import notice_json
from browsesafe_guard.engine.pipeline import Pipeline
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.verdict import REMOVED, Verdict

_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"(\s*+:)?')
_KEY = re.compile(r"\S{0,100}")
_NAME_OR_TIME = re.compile(r"[\w-]{0,64}|[\d.:+TZ -]{0,40}", re.ASCII)
_PREFIX = re.compile(r"[\w/,-]{0,40}+", re.ASCII)  # as Socket.IO and SockJS write it

Keeps = Callable[[str], bool]


def envelope_of(text: str, keeps: Keeps = lambda _: True, *, in_place: bool = False) -> str:
    """Only a name, an id or a time can be kept. `in_place` leaves each string as long as it was."""

    def emptied(string: re.Match[str]) -> str:
        value, colon = string[1], string[2] or ""
        if _KEY.fullmatch(value) if colon else _NAME_OR_TIME.fullmatch(value) and keeps(value):
            return string[0]
        if not in_place:
            return f'"{REMOVED}"{colon}'
        mark = REMOVED.ljust(len(value)) if len(value) >= len(REMOVED) else "*" * len(value)
        return f'"{mark}"{colon}'

    return _STRING.sub(emptied, text)


def is_harmless(pipeline: Pipeline, origin: Origin, envelope: str) -> bool:
    """Keys and single words can spell a sentence too."""
    channel = Channel("neither", asks=False)
    return pipeline.assess(Content(envelope, "json"), origin, channel).verdict.is_clean


def with_notice(envelope: str, verdict: Verdict[Any]) -> str:
    """An object also gets the notice's keys, last, so that they win over any of the same name."""
    members, notice = envelope.rstrip().removesuffix("}"), notice_json(verdict)
    if members == envelope.rstrip():
        return envelope
    return notice if members.rstrip().endswith("{") else f"{members}, {notice[1:]}"


def split_prefix(message: str) -> tuple[str, str] | None:
    """A text message that is JSON, perhaps after a short prefix."""
    prefix = _PREFIX.match(message)
    start = prefix.end() if prefix else 0
    return (message[:start], message[start:]) if is_json(message[start:]) else None


class Framed(NamedTuple):
    """A binary message with JSON objects in a row, as Jupyter's kernels send."""

    before: bytes
    objects: list[bytes]
    after: bytes

    def as_json(self) -> str:
        """One object, since the parts have one author and are no records."""
        members = (b'"%d": %b' % numbered for numbered in enumerate(self.objects))
        return (b"{%b}" % b", ".join(members)).decode(errors="replace")

    def emptied(self, keeps: Keeps) -> "Framed":
        """Nothing moves, so that the offsets in the binary part stay right."""
        texts = (envelope_of(o.decode("latin-1"), keeps, in_place=True) for o in self.objects)
        return self._replace(objects=[text.encode("latin-1") for text in texts])

    def joined(self) -> bytes:
        return b"".join([self.before, *self.objects, self.after])


def split_frame(message: bytes) -> Framed | None:
    text, decoder, objects = message.decode("latin-1"), json.JSONDecoder(), []
    start = end = text.find('{"')
    with suppress(ValueError, RecursionError):
        while start >= 0 and text.startswith("{", end):
            begin, end = end, decoder.raw_decode(text, end)[1]
            objects.append(message[begin:end])
    return Framed(message[:start], objects, message[end:]) if objects else None
