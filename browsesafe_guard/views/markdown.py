"""Blocks of Markdown and of plain text.

This is no Markdown parser. It removes the marks that converters commonly write and reads all
else as prose, so that a dialect it does not know costs accuracy, never coverage.
"""

import re
from collections.abc import Iterator

from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.html import MARKUP, html_blocks, value_blocks
from browsesafe_guard.views.neighbours import LONGEST_BLOCK
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.prose import url_blocks

LINE = re.compile(r"([^\r\n]*+)(?:\r\n|\r|\n|\Z)")
_LINE_START = re.compile(r"[\s>]*+(?:(#{1,6})\s++|((?:(?:[-*+•]|\d{1,9}[.)])\s++)++))?")
_FENCE_OR_RULE = re.compile(r"(?:```|~~~)[\w+-]{0,12}\s*$|[-=_*|:\s]*+$")
_CELL = re.compile(r"(?:[^|\\]++|\\.?)++")
_UP_TO_SENTENCE_END = re.compile(rf".{{1,{LONGEST_BLOCK}}}(?:[.!?]\s|[。！？])", re.DOTALL)

_DESTINATION = r"""\(\s?(<[^<>]*+>|(?:[^()\s\\]++|\\.|\([^()\s]*+\))*+)"""
_TITLE = r"""(?:\s++["']((?:[^"\\()]++|\\.|\([^"()]*+\))*?)["'])?\s?\)"""
_LINK_TAIL = re.compile(rf"\]{_DESTINATION}{_TITLE}")
_LINK = re.compile(r"!?\[((?:[^\[\]\0]++|\[[^\[\]\0]*+\])*+)\0")
_DEFINITION = re.compile(r"\[[^\[\]]{1,12}\]:\s*+(\S++)\s*$")
_EMPHASIS = re.compile(r"\*{1,3}(?=\S)|(?<=\S)\*{1,3}|~~|`+|(?<!\w)__?(?=\w)|(?<=[^\W_])__?(?!\w)")
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~\n])")
_QUOTE_MARKS = re.compile(r"\n[ \t>]+")


def markdown_blocks(source: str) -> list[Passage]:
    return [block for span in _paragraphs(source) for block in _inline(source, span)]


def text_blocks(source: str) -> list[Passage]:
    """Plain text is read as Markdown, unless it is plainly a piece of HTML."""
    if source.lstrip().startswith("<") and source.rstrip().endswith(">") and MARKUP.search(source):
        return html_blocks(source)
    return markdown_blocks(source)


def _paragraphs(source: str) -> Iterator[Span]:
    held: Span | None = None
    for line in LINE.finditer(source):
        start, end = line.span(1)
        marks = _LINE_START.match(source, start, end)
        assert marks is not None  # the pattern matches the empty string
        start = marks.end()
        is_blank = _FENCE_OR_RULE.match(source, start, end)
        is_row = source.startswith("|", start, end)
        if held and (is_blank or is_row or marks.lastindex or end - held[0] > LONGEST_BLOCK):
            yield from _cut(source, *held)
            held = None
        if is_blank:
            continue
        if is_row:
            yield from (cell.span() for cell in _CELL.finditer(source, start, end))
        elif marks[1]:
            yield start, end
        else:
            held = (held[0] if held else start, end)
    if held:
        yield from _cut(source, *held)


def _cut(source: str, start: int, end: int) -> Iterator[Span]:
    """Cut a very long line between sentences, so that redaction does not cost all of it."""
    while end - start > LONGEST_BLOCK and (piece := _UP_TO_SENTENCE_END.match(source, start, end)):
        yield piece.span()
        start = piece.end()
    yield start, end


def _inline(source: str, span: Span) -> list[Passage]:
    start, end = span
    text = source[start:end]
    if definition := _DEFINITION.match(source, start, end):
        return value_blocks(definition[1], "text", definition.span(1))
    blocks = []
    if "](" in text:
        for link in _LINK_TAIL.finditer(source, start, end):
            blocks += url_blocks(link[1].strip("<>"), link.span(1))
            if link[2]:
                blocks += value_blocks(link[2], "attribute", link.span(2))
        text = _LINK_TAIL.sub("\0", text.replace("\0", ""))
        for _ in ("image", "link around it"):
            text = _LINK.sub(r" \1 ", text)
    text = _EMPHASIS.sub("", _ESCAPE.sub(r"\1", _QUOTE_MARKS.sub("\n", text)))
    if "<!--" in text or MARKUP.search(text):
        return blocks + [block._replace(spans=(span,)) for block in html_blocks(text)]
    if text := undisguise(text):
        blocks.append(Passage(text, "text", (span,)))
    return blocks
