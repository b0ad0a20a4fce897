"""The prose in an attribute, a string or a script. Each may itself hold a URL, markup or JSON."""

import re
from functools import cache, partial

from turbohtml import unescape

from browsesafe_guard.views.code import code_values, strings_in_a_row
from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.embedded import DEEPEST_NESTING
from browsesafe_guard.views.memo import Memo
from browsesafe_guard.views.neighbours import LONGEST_BLOCK
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.prose import is_prose, is_url, url_texts
from browsesafe_guard.views.reassembly import from_values, is_piece
from browsesafe_guard.views.slices import in_slices
from browsesafe_guard.views.tokens import MARKUP

SHORT_VALUE = 400
_TOO_SHORT = re.compile(r"[\w.:#-]{0,15}+(?: [\w.:#-]{0,15}+)?", re.ASCII).fullmatch
_LINE_BREAKS = re.compile(r"\n\s*\n")

Texts = tuple[str, list[str]]
"""A carrier, and what there is to read in it."""


def value_blocks(value: str, carrier: str, span: Span, depth: int = 0) -> list[Passage]:
    carrier, texts = value_texts(carrier, depth)[value]
    return [Passage(text, carrier, (span,)) for text in texts]


@cache
def value_texts(carrier: str, depth: int) -> Memo[Texts]:
    return Memo(partial(_value_texts, carrier, depth))


def code_blocks(code: str, carrier: str, start: int, depth: int) -> list[Passage]:
    """Of a script or a style sheet that lies at `start`."""
    return [
        Passage(text, kind, tuple([(start + first, start + last) for first, last in spans]), joined)
        for text, kind, spans, joined, *_ in in_slices(_known_code(carrier, depth)[code])
    ]


@cache
def _known_code(carrier: str, depth: int) -> Memo[list[Passage]]:
    return Memo(partial(_code_blocks, carrier, depth))


def _code_blocks(carrier: str, depth: int, code: str) -> list[Passage]:
    blocks, known = [], value_texts(carrier, depth)
    for value, span in code_values(code):  # so many that calling value_blocks for each is slower
        kind, texts = known[value]
        for text in texts:
            blocks.append(Passage(text, kind, (span,)))
    for strings in strings_in_a_row(code):
        blocks += from_values([string for string in strings if is_piece(string[0])], carrier)
    return blocks


def _value_texts(carrier: str, depth: int, value: str) -> Texts:
    if _TOO_SHORT(value):
        return carrier, []
    if carrier == "url" or is_url(value):
        return "url", [text] if (text := url_texts[value]) else []
    is_long = len(value) > SHORT_VALUE
    if (is_long or "<" in value or "&" in value or "\\" in value) and depth < DEEPEST_NESTING:
        markup = value.replace("\\u003c", "<").replace("\\u003C", "<").replace("\\u003e", ">")
        markup = unescape(markup) if "&" in markup else markup
        if "<" in markup and MARKUP.search(markup):
            from browsesafe_guard.views.html import html_blocks  # which reads values in turn

            return carrier, [block.text for block in html_blocks(markup, depth + 1)]
        if is_long and markup.lstrip().startswith(("{", "[")) and '":' in markup:
            strings = dict.fromkeys(string for string, _ in code_values(markup))
            found = (_value_texts("", depth + 1, string)[1] for string in in_slices(strings))
            return carrier, [text for texts in found for text in texts]
    text = undisguise(value)
    if len(text) > LONGEST_BLOCK and len(parts := _LINE_BREAKS.split(value)) > 1:
        texts = list(filter(None, map(undisguise, in_slices(parts))))
        return carrier, texts if any(map(is_prose, texts)) else []
    return carrier, [text] if is_prose(text) else []
