"""Move between the bytes of a text and its characters."""

import codecs
import functools
import re
from email.message import Message

from w3lib.encoding import html_to_unicode, read_bom, resolve_encoding

from browsesafe_guard.errors import Unreadable

# What decoding makes of binary data, or of text in another encoding than it claims.
_GARBLED = re.compile("\ufffd(?:.?\ufffd){5}", re.DOTALL)
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\f\r\x1b"))


@functools.lru_cache(256)
def _is_unknown_to_browsers(content_type: str | None) -> bool:
    """Other clients know such charsets as utf-7. All of them ignore names such as utf8mb4."""
    header = Message()
    header["Content-Type"] = content_type or ""
    charset = header.get_content_charset("utf-8")
    try:
        return not resolve_encoding(charset) and bool(codecs.lookup(charset))
    except (LookupError, ValueError):
        return False


def decode(data: bytes, content_type: str | None) -> tuple[str, str]:
    """The encoding and the text, as a browser would take them."""
    encoding, text = html_to_unicode(content_type, data)
    if encoding == "replacement" or _is_unknown_to_browsers(content_type):
        raise Unreadable("unknown character encoding")
    has_lost_bytes = "\ufffd" in text and text.count("\ufffd") > data.count("\ufffd".encode())
    # Some real pages are padded with NULs, but then every other byte is text.
    is_binary = "\0" * 8 in text and (has_lost_bytes or _count_controls(data) > len(data) // 8)
    if is_binary or (has_lost_bytes and _GARBLED.search(text)):
        raise Unreadable(f"binary data, or text that is not in {encoding}")
    # A legacy encoding has a letter for almost any byte, so nothing looks garbled in it.
    controls = 0 if encoding.startswith("utf") else _count_controls(data)
    if controls > 2 + len(data) // 20:
        raise Unreadable("binary data")
    return encoding, text


def _count_controls(data: bytes) -> int:
    return len(data) - len(data.translate(None, _CONTROLS))


def encode_like(original: bytes, encoding: str, text: str) -> bytes:
    return (read_bom(original)[1] or b"") + text.encode(encoding, "replace")
