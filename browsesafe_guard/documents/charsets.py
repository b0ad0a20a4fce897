"""Choose the view of a piece of content, and move between its bytes and its text."""

import functools
import re
from email.message import Message

from w3lib.encoding import html_to_unicode, read_bom, resolve_encoding

from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.support.content_types import label_of
from browsesafe_guard.views import SCREENSHOT, VIEWS

# What decoding makes of binary data, or of text in another encoding than it claims.
_GARBLED = re.compile("\ufffd(?:.?\ufffd){5}", re.DOTALL)
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\f\r\x1b"))


def choose_view(view: str | None, content_type: str | None) -> str:
    if view is not None:
        if view.lower() not in (*VIEWS, SCREENSHOT):
            raise InputError(f"unknown view {view!r}: use one of {', '.join(VIEWS)}, {SCREENSHOT}")
        return view.lower()
    if content_type is None:
        raise InputError("give a view or a content_type")
    subtype = label_of(content_type).replace("+", "/").rpartition("/")[2]
    if subtype in ("html", "xml"):
        return "html"
    if subtype in ("png", "jpeg", "jpg", "webp"):
        return SCREENSHOT
    if subtype == "json":
        return "json"
    return "markdown" if subtype in ("markdown", "x-markdown") else "text"


def is_labelled_pdf(content_type: str | None) -> bool:
    return label_of(content_type) == "application/pdf"


def is_media(content_type: str | None) -> bool:
    """Whether the label names pixels, sound or a PDF, whose words no text view can read."""
    label = label_of(content_type)
    kinds = ("image/", "audio/", "video/", "font/", "application/pdf")
    return label.startswith(kinds) and not label.endswith("+xml")


@functools.lru_cache(256)
def charset_of(content_type: str | None) -> str | None:
    header = Message()
    header["Content-Type"] = content_type or ""
    return header.get_content_charset()


def decode(data: bytes, content_type: str | None) -> tuple[str, str]:
    """The encoding and the text, as a browser would take them."""
    charset = charset_of(content_type)
    encoding, text = html_to_unicode(content_type, data)
    if encoding == "replacement" or (charset and not resolve_encoding(charset)):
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
