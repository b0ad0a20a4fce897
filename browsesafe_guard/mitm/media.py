"""Tell what may pass without a full scan. The origin's word alone is never enough for that."""

import re

import filetype

from browsesafe_guard.errors import Unreadable
from browsesafe_guard.views.content import decode, is_media
from browsesafe_guard.views.prose import has_run_of_words

HEAD_BYTES = 2048

_BY_DESTINATION = {
    **dict.fromkeys(("script", "worker", "sharedworker", "serviceworker"), "script"),
    **dict.fromkeys(("audioworklet", "paintworklet"), "script"),
    **dict.fromkeys(("audio", "video"), "media"),
    **{name: name for name in ("style", "image", "font")},
}
_BY_TYPE = {
    "image/": "image",
    "audio/": "media",
    "video/": "media",
    "font/": "font",
    "application/font": "font",
    "application/wasm": "script",
}
_UNCOMMITTED_LABELS = ("", "application/octet-stream", "binary/octet-stream", "application/ogg")

# Each byte that UTF-8 text can hold becomes "t", so that a run of them is found by memmem.
_IN_TEXT = {9, 10, 13, *range(0x20, 0x7F), *range(0x80, 0xC0), *range(0xC2, 0xF5)}
_CLASSES = bytes(ord("t" if byte in _IN_TEXT else " ") for byte in range(256))
_SHORTEST_RUN = b"t" * 40
_UNDECODED = re.compile("\ufffd+")


def kind_by_destination(destination: str) -> str | None:
    """From Sec-Fetch-Dest, which the browser sets and no page can."""
    return _BY_DESTINATION.get(destination.strip().lower())


def may_be_media(label: str) -> bool:
    is_svg = label.endswith("+xml")
    return label in _UNCOMMITTED_LABELS or (_kind(label) is not None and not is_svg)


def real_media(head: bytes, label: str, *, is_from_start: bool = True) -> str | None:
    """Its kind, if label and first bytes agree that it is media and it does not read as text."""
    if not may_be_media(label):
        return None
    kind = _kind(filetype.guess_mime(head) or "")
    if kind is None and is_media(label) and (not is_from_start or _is_segment(head)):
        kind = _kind(label)
    return kind if kind and not _reads_as_text(head) else None


def prose_runs(data: bytes) -> list[str]:
    """The sentences that a reader who takes these bytes for UTF-8 would find in them."""
    classes, runs = data.translate(_CLASSES) + b" ", []
    end = 0
    while (start := classes.find(_SHORTEST_RUN, end)) >= 0:
        end = classes.find(b" ", start)
        pieces = _UNDECODED.split(data[start:end].decode(errors="replace"))
        runs += [piece for piece in pieces if len(piece) > 12 and has_run_of_words(piece)]
    return runs


def unfinished_run(data: bytes) -> int:
    """How many bytes at the end could be the start of a sentence."""
    tail = data[-HEAD_BYTES:].translate(_CLASSES)
    return len(tail) - len(tail.rstrip(b"t"))


def _kind(media_type: str) -> str | None:
    return next((kind for start, kind in _BY_TYPE.items() if media_type.startswith(start)), None)


def _is_segment(head: bytes) -> bool:
    """The pieces of streamed video, which `filetype` does not know: MP4 fragments and MPEG-TS."""
    return head[4:8] in (b"ftyp", b"styp", b"moof", b"sidx") or head[:189:188] == b"GG"


def _reads_as_text(head: bytes) -> bool:
    try:
        decode(head, "text/plain; charset=utf-8")
    except Unreadable:
        return False
    return True
