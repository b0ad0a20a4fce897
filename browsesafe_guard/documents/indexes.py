"""Read a package index for an installer. It lists thousands of releases, which say little."""

import html
import json
import re
from functools import partial

from browsesafe_guard.documents.document import Document, Unread
from browsesafe_guard.support.pacing import checkpoint

LARGE_INDEX = 32 * 1024
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_IN_MARKUP = re.compile(r'[^"<>]++')
_WITH_DIGIT = re.compile(r"(?<![\w+/=])[A-Za-z_+/=]*+\d[\w+/=]*+", re.ASCII)
_ALIKE = Unread("hashes and file names in an index were passed to its installer unread", "embedded")


def read_index(text: str, *, is_json: bool) -> Document:
    """Each distinct text once, and one of the words that differ only in a version or a hash."""
    distinct: dict[str, str] = {}
    for count, piece in enumerate((_JSON_STRING if is_json else _IN_MARKUP).finditer(text)):
        if not count % 1000:
            checkpoint()
        value = piece[0]
        may_be_words = " " in value or "\\" in value or "&" in value  # an escape can be a space
        distinct.setdefault(value if may_be_words else _WITH_DIGIT.sub("", value), value)
    values = map(partial(json.loads, strict=False) if is_json else html.unescape, distinct.values())
    return Document("\n\n".join(values), unread=(_ALIKE,))
