"""Tell what may pass without a full scan. The origin's word alone is never enough for that."""

import re
import string
from collections.abc import Iterator

from browsesafe_guard.documents.charsets import decode
from browsesafe_guard.documents.formats import HEAD_BYTES, PDF_MARK, choose_view
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.views import SCREENSHOT
from browsesafe_guard.views.prose import has_run_of_words

_BY_TYPE = {
    "image/": "image",
    "audio/": "media",
    "video/": "media",
    "font/": "font",
    "application/font": "font",
    "application/wasm": "script",
}

_ASCII = bytes([9, 10, 13, *range(0x20, 0x7F)])
_UTF8 = _ASCII + bytes([*range(0x80, 0xC0), *range(0xC2, 0xF5)])
_CONTROLS = bytes(byte for byte in range(0x80) if byte not in _ASCII)
# Tables that turn each byte of text into "t", and all others into spaces.
_IN_ASCII, _IN_UTF8 = (
    bytes(ord("t" if byte in text else " ") for byte in range(256)) for text in (_ASCII, _UTF8)
)
_LETTERS = string.ascii_letters.encode()
_WORDS = re.compile(rb"(?:[a-z]{3} [A-Za-z][a-z]|[A-Z]{3} [A-Z]{2})")
_SENTENCE = re.compile(rb" [a-z]{2,20}(?: [a-z]{2,20}){4}")
_UNDECODED = re.compile("\ufffd+")


def may_be_media(label: str) -> bool:
    """Under these labels no browser shows binary data as a page."""
    return choose_view(None, label) in ("text", SCREENSHOT)


def media_kind(data: bytes, label: str, *, is_from_start: bool = True) -> str | None:
    """The kind of media that the first bytes and the label allow, unless it reads as text."""
    import filetype  # slow to import, and only the proxy gets here

    head = data[:HEAD_BYTES]
    if not may_be_media(label) or PDF_MARK in head:
        return None
    # A piece of streamed video has no signature. An archive has one, whatever its label.
    media_type = (filetype.guess_mime(head) if is_from_start else None) or label
    kind = next((kind for start, kind in _BY_TYPE.items() if media_type.startswith(start)), None)
    try:
        if kind:
            decode(data, None)
    except Unreadable:
        return kind
    return None


def utf8_runs(data: bytes) -> list[str]:
    """The sentences that a reader who takes these bytes for UTF-8 would find in them."""
    texts = (run.decode(errors="replace") for run in _runs(data, _IN_UTF8, 40))
    pieces = (piece for text in texts for piece in _UNDECODED.split(text))
    return [piece for piece in pieces if len(piece) > 12 and _has_words(piece)]


def prose_in(data: bytes) -> str:
    """Those, and ASCII that control bytes or stray ones break up, as in UTF-16."""
    runs = _runs(data.translate(None, _CONTROLS), _IN_ASCII, 16)
    bridged = b" ".join(run for run in runs if _is_mostly_words(run)).decode()
    others = [run for run in utf8_runs(data) if not run.isascii()]
    return "\n\n".join([bridged, *others] if _has_words(bridged) else others)


def unfinished_run(data: bytes) -> int:
    """How many bytes at the end could be the start of a sentence."""
    tail = data[-HEAD_BYTES:]
    return len(tail) - len(tail.rstrip(_UTF8 + _CONTROLS))


def _runs(data: bytes, classes: bytes, shortest: int) -> Iterator[bytes]:
    """By memmem, since this runs on the event loop over all media."""
    marked, end = data.translate(classes) + b" ", 0
    while (start := marked.find(b"t" * shortest, end)) >= 0:
        checkpoint()
        end = marked.find(b" ", start)
        yield data[start:end]


def _is_mostly_words(run: bytes) -> bool:
    """The outlines of a font are printable too, and the model makes anything of them."""
    letters = len(run) - len(run.translate(None, _LETTERS))
    is_worded = letters > 0.6 * len(run) and len(run) < 16 * run.count(b" ") and _WORDS.search(run)
    if is_worded or _SENTENCE.search(run):  # padding must not hide a sentence
        return True
    return run.count(b"&#") + run.count(b"%20") > len(run) // 16


def _has_words(text: str) -> bool:
    return has_run_of_words(text) or text.count("&#") + text.count("%20") > 3
