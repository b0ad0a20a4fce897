"""The headers, bodies and attachments of a mail, an MHTML page or each mail in a mailbox."""

import re
from collections.abc import Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.feedparser import BytesFeedParser
from email.header import decode_header
from email.message import Message
from itertools import count
from typing import Any

from browsesafe_guard.documents.charsets import decode_as
from browsesafe_guard.documents.formats import MAIL
from browsesafe_guard.documents.media import utf8_runs
from browsesafe_guard.documents.parts import (
    DEEPEST_NESTING,
    ENCRYPTED,
    Budget,
    Part,
    Step,
    text_part,
    too_deep,
)
from browsesafe_guard.documents.signatures import NEXT_MAIL
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.views.prose import has_run_of_words

_MOST_PARTS_IN_ONE = 5000
# The standard library takes quadratic time over a header's parameters and encoded words.
_LONGEST_HEADER, _LONGEST_MIME_HEADER = 1 << 18, 1 << 14
_LONGEST_PLAIN_NAME = 28
_CHUNK = 1 << 16

_BEFORE_HEADERS = re.compile(rb"(?:\xef\xbb\xbf)?\s*+")
_PATCH = re.compile(rb"From [0-9a-f]{40,64} ")
_WORD = re.compile(r"[\w-]+")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/\r\n]++|[ \t]++[\r\n])*+={0,2}\s*+")
_BASE64_LINE = re.compile(r"^[A-Za-z0-9+/]{60,}+\r?\n", re.MULTILINE)
_FOR_MACHINES = re.compile(
    r"(?:x-)?(?:received|arc-|dkim-|authentication-|message-id|references|in-reply-to|mime-|date"
    r"|return-path|delivered-to|content-(?:type|transfer|id|disposition|location))",
    re.IGNORECASE,
)
_LOCKED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


class _Entity(Message):
    """A mail or one of its MIME parts, which refuses what would be too costly to parse."""

    depth = 0

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        if payload.depth > DEEPEST_NESTING:
            raise too_deep()
        super().attach(payload)

    def set_raw(self, name: str, value: Any) -> None:
        is_mime = name.lower().startswith("content-")
        if len(value) > (most := _LONGEST_MIME_HEADER if is_mime else _LONGEST_HEADER):
            raise Unreadable(f"a mail has a header of more than {most} bytes")
        if name.lower() == "content-transfer-encoding" and (word := _WORD.search(value)):
            super().set_raw(name, word[0])  # the library stumbles over a space or a comment
        super().set_raw(name, value)

    def get_content_maintype(self) -> str:
        """An attached mail is left whole, since the parser would not undo its base64."""
        maintype = super().get_content_maintype()
        return "application" if maintype == "message" else maintype


def mailbox_messages(data: bytes, budget: Budget) -> Iterator[Part]:
    starts = [0, *(line.start() + 1 for line in NEXT_MAIL.finditer(data))]
    budget.expect(len(starts))
    is_code = _PATCH.match(data)  # git writes patches as mail, and code is never rewritten
    for number, place in enumerate(zip(starts, [*starts[1:], len(data)], strict=True), 1):
        path, mail = (Step("message", number),), data[slice(*place)]
        yield Part(path, mail, content_type=MAIL, place=None if is_code else place)


def mail_parts(data: bytes, budget: Budget) -> Iterator[Part]:
    entities = list(_parsed(data, budget).walk())
    own_text = (text for entity in entities for text in _own_text(entity))
    yield text_part((), "\n\n".join(dict.fromkeys(own_text)))
    numbers = {kind: count(1) for kind in ("attachment", "resource", "body")}
    for entity in entities:
        if entity.get_content_type() in _LOCKED:
            yield Part(unread=ENCRYPTED)
        if entity.is_multipart():
            continue
        name, location = entity.get_filename(), entity.get("Content-Location")
        is_body = entity.get_content_maintype() in ("text", "multipart")
        kind = "resource" if location else "body" if is_body and not name else "attachment"
        step = Step(kind, next(numbers[kind]), _decoded(name or str(location or "")))
        label = entity.get_content_type()
        if charset := entity.get_content_charset():
            label += f"; charset={charset}"
        body: Any = entity.get_payload(decode=True)
        yield Part((step,), body or b"", content_type=label)
        if str(entity.get("Content-Transfer-Encoding")).lower() == "base64":
            written = str(entity.get_payload())
            if not _BASE64.fullmatch(written):  # such as a list's footer, which decoding skips
                yield text_part((step,), _BASE64_LINE.sub("", written))
    if any(entity.defects for entity in entities):  # the parser drops lines that are no headers
        yield text_part((), "\n\n".join(utf8_runs(data.replace(b"\n", b"\0"))))


def _parsed(data: bytes, budget: Budget) -> Message:
    made = count()

    def new_entity() -> Message:
        budget.count_part()
        if next(made) > _MOST_PARTS_IN_ONE:
            raise Unreadable(f"a mail has more than {_MOST_PARTS_IN_ONE} parts")
        return _Entity()

    parser = BytesFeedParser(new_entity)
    blank = _BEFORE_HEADERS.match(data)
    for start in range(blank.end() if blank else 0, len(data), _CHUNK):
        checkpoint()
        parser.feed(data[start : start + _CHUNK])
    return parser.close()


def _own_text(entity: Message) -> Iterator[str]:
    """Its headers, and what stands around its parts."""
    for name, raw in entity.raw_items():
        checkpoint()
        value = _decoded(raw)
        # The model takes a row of names such as From and To for a forged conversation.
        if len(name) > _LONGEST_PLAIN_NAME:
            yield f"{name}: {value}"
        elif not _FOR_MACHINES.match(name) or has_run_of_words(value):
            yield value
    for text in (entity.get_unixfrom(), entity.preamble, entity.epilogue):
        if text and not text.isspace():
            yield decode_as(text.encode(errors="surrogateescape"), None)


def _decoded(header: str) -> str:
    """On one line, with its encoded words and raw bytes as letters."""
    header = " ".join(header.split())
    if not header.isascii():
        header = decode_as(header.encode(errors="surrogateescape"), None)
    if "=?" in header:
        with suppress(HeaderParseError):
            # Letters outside encoded words come back as escapes unless they are Latin-1.
            words = decode_header(header.encode().decode("latin-1"))
            return "".join(
                decode_as(word.encode("latin-1") if isinstance(word, str) else word, charset)
                for word, charset in words
            )
    return header
