"""Data that is neither text nor a container: the sentences in it, and whether it may hold more."""

import zlib

from browsesafe_guard.documents.document import Unread
from browsesafe_guard.documents.media import prose_in, unfinished_run
from browsesafe_guard.support.content_types import label_of
from browsesafe_guard.support.pacing import checkpoint

NOT_READ = Unread(
    "binary data in a format that is not read (allow_binary: always lets it through)", "binary"
)
_OPAQUE = Unread("sound, video or packed data, which is not read", "embedded")
_SLICE, _SAMPLE = 1 << 18, 1 << 16

# Archives and documents, which an agent would open: 7z, RAR, CAB, LZ4, and older office files.
_TO_BE_OPENED = (b"7z\xbc\xaf", b"Rar!\x1a", b"MSCF\0", b"\x04\x22\x4d\x18", b"\xd0\xcf\x11\xe0")
# Fonts and compiled code have no text but their strings.
_PROGRAMS = ("font", "executable", "msdownload", "wasm")


def strings_in(data: bytes) -> str:
    found, start = [], 0
    while start < len(data):
        checkpoint()
        piece = data[start : start + _SLICE]
        is_last = start + _SLICE >= len(data)
        found.append(prose_in(piece))
        start += len(piece) - (0 if is_last else unfinished_run(piece))
    return "\n\n".join(filter(None, found))


def media_type_of(data: bytes, content_type: str | None) -> str:
    import filetype

    return str(filetype.guess_mime(data[:_SAMPLE]) or label_of(content_type))


def unread_in_part(data: bytes, media_type: str, *, is_embedded: bool) -> Unread | None:
    """None if its strings are all the text that it has."""
    if data.startswith(_TO_BE_OPENED):
        return _OPAQUE if is_embedded else NOT_READ
    if any(word in media_type for word in _PROGRAMS):
        return None
    middle = max(0, len(data) - _SAMPLE) // 2
    sample = data[middle : middle + _SAMPLE]
    is_packed = len(sample) > 256 and len(zlib.compress(sample, 1)) > 0.97 * len(sample)
    return _OPAQUE if is_packed or media_type.startswith(("audio/", "video/")) else None
