"""Tell which kind of container some bytes are. The code that opens one is imported when needed."""

import re
from collections.abc import Iterator
from enum import Enum

from browsesafe_guard.documents.formats import HEAD_BYTES, MAIL, MAILBOX, PDF, PDF_MARK
from browsesafe_guard.support.content_types import label_of


class Kind(Enum):
    """The value is what a refusal calls it."""

    ZIP = "zip or office file"
    TAR = "tar file"
    COMPRESSED = "compressed file"
    PDF = "PDF"
    MAIL = "mail"
    MAILBOX = "mailbox"
    RTF = "Rich Text file"
    JSON = "file inside JSON"


IN_TEXT = (Kind.MAIL, Kind.MAILBOX, Kind.RTF, Kind.JSON)

_COMPRESSED = re.compile(
    rb"\x1f\x8b\x08|BZh[1-9](?:1AY&SY|\x17rE8P\x90)|\xfd7zXZ\0|\x28\xb5\x2f\xfd"
)
_ZIP_END = b"PK\5\6"
_LONGEST_ZIP_END = 22 + 0xFFFF

_HEADERS = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,99}+(?:From [^\n]{0,998}+\n)?[A-Za-z][\w-]{0,76}+:")
_END_OF_HEADERS = re.compile(rb"\n\r?\n|\r\r|\Z")
_MAIL_HEADER = re.compile(
    rb"(?i)(?<![^\r\n\xbf])(?:from|to|subject|received|message-id|mime-version):"
)
_IS_ENCODED = re.compile(
    rb"(?i)[\r\n]content-(?:transfer-encoding:\s*+(?!7bit|8bit|binary)|type:\s*+(?:multipart|message)/)"
    rb"""|=\?[\w*-]{1,40}+\?[bq]\?|charset=["']?+(?!utf-8|us-ascii)"""
)
NEXT_MAIL = re.compile(rb"\nFrom [^\n]{0,998}+\n(?=[!-9;-~]{1,200}+:)")

# Tools put a heading, a comment or a fence before their JSON.
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*+(?:["\[{]|(?!<)(?:[^\n]{0,999}+\n){1,20}?[\[{])')
ENCODED_STRING = r"""["'](?:data:[\w.+/=;\\-]{0,200}+,)?(?=[A-Za-z0-9+/\\_-]{60})"""
_ENCODED_STRING = re.compile(ENCODED_STRING.encode())
_MAIL_IN_STRING = re.compile(rb"\\n[Cc]ontent-[Tt]ransfer-[Ee]ncoding:")


def as_bytes(data: str | bytes) -> bytes:
    return data if isinstance(data, bytes) else data.encode(errors="surrogatepass")


def kind_of(data: bytes, content_type: str | None) -> Kind | None:
    """What the bytes start as. A label counts only where a format has no sure mark."""
    label = label_of(content_type)
    if data.startswith(PDF_MARK) or (label == PDF and PDF_MARK in data[:HEAD_BYTES]):
        return Kind.PDF
    if data.startswith((b"PK\3\4", _ZIP_END)):
        return Kind.ZIP
    if _COMPRESSED.match(data):
        return Kind.COMPRESSED
    if data[257:262] == b"ustar" and b"\0" in data[:265]:
        return Kind.TAR
    if not (first := _HEADERS.match(data)):
        return None
    if label != MAIL and data.startswith(b"From ") and NEXT_MAIL.search(data):
        return Kind.MAILBOX
    end = _END_OF_HEADERS.search(data, first.end())
    is_mail = label in (MAIL, MAILBOX) or _MAIL_HEADER.search(data, 0, end.end() if end else 0)
    # A mail with nothing encoded in it is plain text, which can be edited.
    return Kind.MAIL if is_mail and _IS_ENCODED.search(b"\n" + data) else None


def kinds_within(data: bytes) -> Iterator[Kind]:
    """What they may be as well. Readers of PDF and zip put up with other bytes in front."""
    if PDF_MARK in data[:HEAD_BYTES] and b"obj" in data:
        yield Kind.PDF
    if data.find(_ZIP_END, -_LONGEST_ZIP_END) >= 0:
        yield Kind.ZIP
    if data.startswith(b"{\\rtf"):
        yield Kind.RTF
    if _JSON_START.match(data) and (_ENCODED_STRING.search(data) or _MAIL_IN_STRING.search(data)):
        yield Kind.JSON
