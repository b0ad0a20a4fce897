"""Move between the bytes of a text and its characters."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress

from w3lib.encoding import (
    html_body_declared_encoding,
    html_to_unicode,
    read_bom,
    resolve_encoding,
    to_unicode,
)

from browsesafe_guard.errors import Unreadable

# What decoding makes of binary data, or of text in another encoding than it claims.
_GARBLED = re.compile("\ufffd(?:.?\ufffd){5}", re.DOTALL)
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\f\r\x1b"))
_CHARSET = re.compile(r"""charset\s*+=\s*+["']?([\w.:-]{1,40})""", re.IGNORECASE)
_NO_CHARSETS = ("idna", "punycode")  # Python has them as codecs, and they take quadratic time
# Pixels and samples that are not compressed can be any bytes, such as those of letters.
_RAW_MEDIA = re.compile(rb"II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WAVE", re.DOTALL)
_SAMPLE = 1 << 16


class BinaryData(Unreadable):
    """Bytes that are no text in any encoding."""


def decode(data: bytes, content_type: str | None) -> tuple[str, str]:
    """The encoding and the text, as a browser takes them. It ignores a charset that it lacks."""
    if _RAW_MEDIA.match(data):
        raise BinaryData("binary data")
    encoding, text = html_to_unicode(content_type, data)
    if encoding == "replacement":
        raise Unreadable("a character encoding that browsers refuse")
    has_lost_bytes = "\ufffd" in text and text.count("\ufffd") > data.count("\ufffd".encode())
    # Some real pages are padded with NULs, but then every other byte is text.
    if "\0" * 8 in text and (has_lost_bytes or _count_controls(data) > len(data) // 8):
        raise BinaryData("binary data")
    is_garbled = has_lost_bytes and _GARBLED.search(text)
    # A legacy encoding has a letter for almost any byte, so nothing looks garbled in it.
    if (is_garbled or not encoding.startswith("utf")) and _has_controls(data):
        raise BinaryData("binary data")
    if is_garbled:
        raise Unreadable(f"text that is not in {encoding}")
    return encoding, text


def other_decodings(data: bytes, content_type: str | None, encoding: str) -> Iterator[str]:
    """The origin names the charset, and a client may believe another of its claims, or none."""
    if encoding != "utf-8" and not (keeps_ascii(encoding) and data.isascii()):
        with suppress(UnicodeError):
            if "\0" not in (text := data.decode()):
                yield text
    if not (named := _CHARSET.search(content_type or "")):
        return
    if not resolve_encoding(named[1]) and (codec := _codec(named[1])):
        yield data.decode(codec, "replace")
    declared = None if data.isascii() else html_body_declared_encoding(data)
    if declared not in (None, encoding, "utf-8", "replacement"):
        yield to_unicode(data, str(declared))


def keeps_ascii(encoding: str) -> bool:
    return not encoding.startswith(("utf-16", "iso2022"))


def decode_as(data: bytes, charset: str | None) -> str:
    """A short text such as a header, whatever its bytes."""
    if charset and not resolve_encoding(charset) and (codec := _codec(charset)):
        return data.decode(codec, "replace")
    return html_to_unicode(f"text/plain; charset={charset}", data)[1]


def _codec(charset: str) -> str | None:
    """Python's name for a charset that browsers lack, such as utf-7."""
    try:
        b"a".decode(name := codecs.lookup(charset).name, "replace")
    except (LookupError, ValueError):
        return None
    return None if name in _NO_CHARSETS else name


def starts_as_binary(data: bytes) -> bool:
    """A quick test, which spares guessing the encoding of a whole program or picture."""
    return (b"\0" * 8 in data[:64] or _has_controls(data[:_SAMPLE])) and not read_bom(data)[0]


def _has_controls(data: bytes) -> bool:
    return _count_controls(data) > 2 + len(data) // 20


def _count_controls(data: bytes) -> int:
    return len(data) - len(data.translate(None, _CONTROLS))


def encode_like(original: bytes, encoding: str, text: str) -> bytes:
    return (read_bom(original)[1] or b"") + text.encode(encoding, "replace")
