"""Blocks of Markdown, of plain text and of YAML.

This is no Markdown parser. It removes the marks that converters commonly write and reads all
else as prose, so that a dialect it does not know costs accuracy, never coverage.
"""

import re
from collections.abc import Iterator

from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.views.disguises import undisguised
from browsesafe_guard.views.html import html_blocks
from browsesafe_guard.views.lines import entries, labels, lines_of, numbered_rows
from browsesafe_guard.views.neighbours import LONGEST_BLOCK
from browsesafe_guard.views.passage import ENTRY, ITEM, Passage, Span
from browsesafe_guard.views.prose import url_blocks
from browsesafe_guard.views.slices import in_slices
from browsesafe_guard.views.tokens import MARKUP
from browsesafe_guard.views.values import value_blocks

LINE_START = re.compile(r"[\s>]*+(?:(#{1,6})\s++|((?:(?:[-*+•]|\d{1,9}[.)])\s++)++))?")
FENCE_OR_RULE = re.compile(r"(?:```|~~~)[\w+-]{0,12}\s*$|[-=_*|:\s]*+$")
CELL = re.compile(r"(?:[^|\\]++|\\.?)++")
_UP_TO_SENTENCE_END = re.compile(rf".{{1,{LONGEST_BLOCK}}}(?:[.!?]\s|[。！？])", re.DOTALL)
_UP_TO_WORD_END = re.compile(rf".{{{LONGEST_BLOCK}}}[!-~]*+", re.DOTALL)
_YAML_KEY = re.compile(r"""^( *+)(-\s++)?(?=[\w"'][^\r\n:]{0,60}+:(?:\s|$))|^( *+)(-\s++)""", re.M)

_DESTINATION = r"""\(\s?(<[^<>]*+>|(?:[^()\s\\]++|\\.|\([^()\s]*+\))*+)"""
_TITLE = r"""(?:\s++["']((?:[^"\\()]++|\\.|\([^"()]*+\))*?)["'])?\s?\)"""
_LINK_TAIL = re.compile(rf"\]{_DESTINATION}{_TITLE}")
_LINK = re.compile(r"\[((?:[^\[\]\0]++|\[[^\[\]\0]*+\])*+)\0")
_CARD = r"\[(?:[^\[\]\\\n]|\\.){40,2000}+\]\([^()\s]*+\)"
_CARDS = re.compile(rf"{_CARD}(?: *+{_CARD})++")
_ONE_CARD = re.compile(_CARD)
_DEFINITION = re.compile(r"\[[^\[\]]{1,12}\]:\s*+(\S++)\s*$")
_STARS = re.compile(r"\*(?:\*{0,2}(?=\S)|(?<=\S\*)\*{0,2})")
# A hyphen beside an underscore is likelier to be base64 than emphasis.
_UNDERSCORES = re.compile(r"_(?:(?<![\w-]_)_?(?=\w)|(?<=[^\W_]_)_?(?![\w-]))")
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~\n])")
_QUOTE_MARKS = re.compile(r"\n[ \t>]+")

Paragraph = tuple[int, int, int]
"""Its start, its end, and what it opens."""


def markdown_blocks(source: str, depth: int = 0) -> list[Passage]:
    return _blocks(source, _paragraphs(source), depth)


def yaml_blocks(source: str, depth: int = 0) -> list[Passage]:
    """Each key is read with its value, and with the comments after it."""
    return _blocks(source, _fields(source), depth)


def cards(source: str, start: int, end: int) -> list[Span]:
    """Converters put rows that are links, such as the mails of an inbox, on one line."""
    row = _CARDS.search(source, start, end) if source.find(") [", start, end) >= 0 else None
    return [card.span() for card in _ONE_CARD.finditer(source, *row.span())] if row else []


def _blocks(source: str, paragraphs: Iterator[Paragraph], depth: int) -> list[Passage]:
    blocks: list[Passage] = []
    for start, end, opens in in_slices(paragraphs):
        if end - start < 100:
            blocks += _inline(source, start, end, opens, depth)
        else:
            for piece in _pieces(source, start, end, opens):
                blocks += _inline(source, *piece, depth)
    return blocks


def _paragraphs(source: str) -> Iterator[Paragraph]:
    lines = lines_of(source)
    texts = [line[1] for line in lines]
    headers, recurring = entries(texts), labels(texts)
    held: Paragraph | None = None
    for number, text in enumerate(in_slices(texts)):
        if not text:
            if held:
                yield held
            held = None
            continue
        start, end = lines[number].span(1)
        opens, is_whole = 0, False
        if entry := headers.get(number):
            start, opens = start + max(entry.end("time"), 0), ENTRY
        elif text in recurring:
            opens, is_whole = ITEM, True
        elif not text[0].isalpha():
            marks = LINE_START.match(source, start, end)
            assert marks is not None  # the pattern matches the empty string
            start, opens, is_whole = marks.end(), ITEM if marks[2] else 0, bool(marks[1])
            if FENCE_OR_RULE.match(source, start, end):
                start, is_whole = end, True
        is_row = source.startswith("|", start, end)
        if held and (opens or is_whole or is_row or end - held[0] > LONGEST_BLOCK):
            yield held
            held = None
        if is_row:
            for index, cell in enumerate(CELL.finditer(source, start, end)):
                yield *cell.span(), 0 if index else ITEM
        elif not is_whole:
            held = (held[0], end, held[2]) if held else (start, end, opens)
        elif start < end:
            yield start, end, opens
    if held:
        yield held


def _fields(source: str) -> Iterator[Paragraph]:
    start, opens, last_indent = 0, 0, 0
    for key in _YAML_KEY.finditer(source):
        yield start, key.start(), opens
        indent = key.end() - key.start()
        start, opens = key.end(), ITEM if key[2] or key[4] or indent < last_indent else 0
        last_indent = indent
    yield start, len(source), opens


def _pieces(source: str, start: int, end: int, opens: int) -> Iterator[Paragraph]:
    links = cards(source, start, end)
    for first, last in links or numbered_rows(source, start, end):
        yield from _cut(source, start, first, opens)
        yield from [(first, last, ENTRY)] if links else _cut(source, first, last, ENTRY)
        start, opens = last, 0
    yield from _cut(source, start, end, opens)


def _cut(source: str, start: int, end: int, opens: int) -> Iterator[Paragraph]:
    """Cut a very long line, between sentences if it has any, so that it is read in steps."""
    while end - start > LONGEST_BLOCK:
        checkpoint()
        piece = _UP_TO_SENTENCE_END.match(source, start, end)
        piece = piece or _UP_TO_WORD_END.match(source, start, end)
        assert piece is not None  # there are enough characters left
        yield start, piece.end(), opens
        start, opens = piece.end(), 0
    yield start, end, opens


def _inline(source: str, start: int, end: int, opens: int, depth: int) -> list[Passage]:
    text, span = source[start:end], (start, end)
    blocks = []
    if "]" in text:
        if "]:" in text and (definition := _DEFINITION.match(source, start, end)):
            return value_blocks(definition[1], "text", definition.span(1), depth)
        if "](" in text:
            links = _LINK_TAIL.finditer(source, start, end)
            for link in in_slices(links) if end - start > LONGEST_BLOCK else links:
                blocks += url_blocks(link[1].strip("<>"), link.span(1))
                if link[2]:
                    blocks += value_blocks(link[2], "attribute", link.span(2), depth)
            text = _LINK_TAIL.sub("\0", text.replace("\0", "")).replace("![", "[")
            for _ in ("image", "link around it"):
                text = _LINK.sub(_link_text, text) if "\0" in text else text
    text = _without_marks(text)
    if "<" in text and ("<!--" in text or MARKUP.search(text)):
        inner = html_blocks(text, depth)
        return blocks + [
            Passage(block.text, block.carrier, (span,), block.joined, 0 if index else opens)
            for index, block in enumerate(inner)
        ]
    if text := undisguised[text]:
        blocks.append(Passage(text, "text", (span,), False, opens))
    return blocks


def _link_text(link: re.Match[str]) -> str:
    return f" {link[1]} "


def _without_marks(text: str) -> str:
    if "\n" in text:
        text = _QUOTE_MARKS.sub("\n", text)
    if "\\" in text:
        text = _ESCAPE.sub(lambda escape: escape[1], text)
    if "*" in text:
        text = _STARS.sub("", text)
    if "_" in text:
        text = _UNDERSCORES.sub("", text)
    return text.replace("`", "").replace("~~", "")
