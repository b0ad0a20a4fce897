"""A document inside another: a page in a JSON string, or a table in an editor's text area."""

import functools
import json
import re
from bisect import bisect_right
from collections.abc import Callable
from html import escape
from typing import NamedTuple

from turbohtml import unescape

from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.slices import in_slices

DEEPEST_NESTING = 4
"""Deeper than this, a document is read as one block of plain text."""
_HAS_SYNTAX = re.compile(r"[\n\r<*`\\\[{|]").search
_ONE_BLOCK = 1500


class Escaping(NamedTuple):
    """How the outer document writes the inner one."""

    pattern: re.Pattern[str]
    decode: Callable[[str], str]
    encode: Callable[[str], str]


VERBATIM = Escaping(re.compile(r"\A(?!)"), str, str)
ENTITIES = Escaping(re.compile(r"&#?\w{1,32}+;"), unescape, lambda text: escape(text, quote=False))
DOUBLED_QUOTES = Escaping(re.compile('""'), lambda _: '"', lambda text: text.replace('"', '""'))
JSON_STRING = Escaping(
    re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\."),
    functools.lru_cache(4096)(lambda escaped: str(json.loads(f'"{escaped}"'))),
    lambda text: json.dumps(text)[1:-1],
)


class Embedded:
    """The inner text, and the way back from its places to those of the outer one."""

    def __init__(self, source: str, span: Span, escaping: Escaping) -> None:
        self.escaping = escaping
        position, end = span
        pieces: list[str] = []
        self._inner, self._outer = [0], [position]
        for escaped in in_slices(escaping.pattern.finditer(source, position, end)):
            pieces += source[position : escaped.start()], escaping.decode(escaped[0])
            position = escaped.end()
            self._inner.append(self._inner[-1] + len(pieces[-2]) + len(pieces[-1]))
            self._outer.append(position)
        self.text = "".join([*pieces, source[position:end]])

    def outer(self, span: Span) -> Span:
        return _moved(span, self._inner, self._outer)

    def inner(self, span: Span) -> Span:
        return _moved(span, self._outer, self._inner)


def _moved(span: Span, known: list[int], moved: list[int]) -> Span:
    start, end = span
    first, last = max(bisect_right(known, start) - 1, 0), max(bisect_right(known, end) - 1, 0)
    return moved[first] + start - known[first], moved[last] + end - known[last]


def embedded_blocks(source: str, span: Span, escaping: Escaping, depth: int) -> list[Passage]:
    written = source[span[0] : span[1]]
    if not escaping.pattern.search(written) and is_one_block(written):
        return [Passage(text, "text", (span,))] if (text := undisguise(written)) else []
    inner = Embedded(source, span, escaping)
    if depth >= DEEPEST_NESTING or is_one_block(inner.text):
        return [Passage(text, "text", (span,))] if (text := undisguise(inner.text)) else []
    return inner_blocks(inner.text, inner.outer, depth)


def inner_blocks(inner: str, outer: Callable[[Span], Span], depth: int) -> list[Passage]:
    from browsesafe_guard.views.syntaxes import text_blocks  # every reader can lead to every other

    return [
        Passage(text, carrier, tuple([outer(span) for span in spans]), joined, opens)
        for text, carrier, spans, joined, opens, _ in in_slices(text_blocks(inner, depth + 1))
    ]


def is_one_block(text: str) -> bool:
    return (len(text) <= _ONE_BLOCK or " " not in text) and not _HAS_SYNTAX(text)
