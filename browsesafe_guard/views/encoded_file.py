"""A file of data in base64 inside a JSON string, as the APIs of code hosts send it."""

import base64
import re

from browsesafe_guard.support.properties import cached_property
from browsesafe_guard.views.embedded import JSON_STRING, VERBATIM, Embedded, Escaping
from browsesafe_guard.views.passage import Span

_SHORTEST = 200  # characters; shorter ones are tokens and cursors
_IS_BASE64 = re.compile(r"(?:[A-Za-z0-9+/=]++|\\[nr/]|\\u00(?:2[bB]|3[dD]))++").fullmatch
_WRAPPING = JSON_STRING._replace(decode=lambda escaped: JSON_STRING.decode(escaped).strip())
_UTF_8 = Escaping(
    re.compile("[\xc0-\xff][\x80-\xbf]++"), lambda signs: signs.encode("latin-1").decode(), str
)
_DATA = ("csv", "json", "yaml", "xml")


class EncodedFile:
    """Each place in the file has a place of its own in the string, though it cannot be cut there.

    So edits are made in plain text, and `written` then encodes the whole file again.
    """

    escaping = VERBATIM

    def __init__(self, source: str, span: Span) -> None:
        self._digits = Embedded(source, span, _WRAPPING)
        self._data = base64.b64decode(self._digits.text, validate=True)
        self.text = self._data.decode()

    @cached_property
    def _letters(self) -> Embedded:
        return Embedded(self._data.decode("latin-1"), (0, len(self._data)), _UTF_8)

    def outer(self, span: Span) -> Span:
        start, end = self._letters.outer(span)
        return self._digits.outer((start * 4 // 3, end * 4 // 3))

    def inner(self, span: Span) -> Span:
        start, end = self._digits.inner(span)
        return self._letters.inner(((start + 1) * 3 // 4, (end + 1) * 3 // 4))


def encoded_file(source: str, span: Span) -> EncodedFile | None:
    """None for all other base64, which is read as one text."""
    from browsesafe_guard.views.syntaxes import syntax_of  # every reader can lead to every other

    if span[1] - span[0] < _SHORTEST or not _IS_BASE64(source, *span):
        return None
    try:
        file = EncodedFile(source, span)
    except ValueError:
        return None
    return file if "\n" in file.text and syntax_of(file.text, "text") in _DATA else None


def written(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
