"""Blocks of HTML, read from the token stream: no tree is built, so depth costs nothing.

Text is cut from the source, not taken from the tokens. An agent that reads HTML sees what a
browser drops, such as a repeated attribute or an unclosed tag, so that is read too.
"""

import re
from collections.abc import Iterator

from turbohtml import TokenType, tokenize, unescape

from browsesafe_guard.views import elements
from browsesafe_guard.views.code import SHORTEST_VALUE, code_values, strings_in_a_row
from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.neighbours import LONGEST_BLOCK
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.prose import has_run_of_words, is_prose, is_url, url_blocks
from browsesafe_guard.views.reassembly import from_values, is_piece

MARKUP = re.compile(
    r"</(?:a|b|i|p|em|li|td|h\d|div|span|strong|svg|script|style|body)>"
    r"|<(?:br|img|meta|input|iframe|link)\b",
    re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+)))?""")
# Most attributes are one short word or a few class names. These are passed over in C.
_WORDLESS = r"""(?!hidden|style)[\w:-]++="[\w-]{0,15}+"|class="[\w-]*+(?:\ [\w-]++){0,3}+\ ?\""""
_NEXT_ATTRIBUTE = re.compile(rf"(?a:\s*+(?:{_WORDLESS}))*+[\s/>=]*+(?:{_ATTRIBUTE.pattern})?")
# The attributes that may hold anything, and so a piece of a sentence.
_LABEL = re.compile(
    r"""\ (?:alt|title|aria-label|data-[\w-]++)=(["'])((?<=")[^"]{1,500}+|(?<=')[^']{1,500}+)\1"""
)
_HIDING_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?:opacity|font-size)\s*:\s*0(?![.\d])"
    r"|(?:left|top|text-indent)\s*:\s*-\d{3}",
    re.IGNORECASE,
)
_COMMENT_MARKS = re.compile(r"(?:<!--|<[!?/])?(.*?)(?:--!?>|>)?\Z", re.DOTALL)
_TOO_SHORT = re.compile(r"[\w.:#-]{0,15}(?: [\w.:#-]{0,15})?", re.ASCII).fullmatch
_MAY_BE_MARKUP = re.compile(r"[<&\\]")
_LINE_BREAKS = re.compile(r"\n\s*\n")
# Markup inside a value inside markup, and so on. Deeper than this it is read as plain text.
_DEEPEST_NESTING = 4
_SHORT_VALUE = 400


def html_blocks(source: str, depth: int = 0) -> list[Passage]:
    return _Reader(source, depth).read()


def value_blocks(value: str, carrier: str, span: Span, depth: int = 0) -> list[Passage]:
    """The prose in an attribute or a string, which may itself hold a URL, markup or JSON."""
    if _TOO_SHORT(value):
        return []
    if carrier == "url" or is_url(value):
        return url_blocks(value, span)
    return [Passage(text, carrier, (span,)) for text in _value_texts(value, depth)]


def _value_texts(value: str, depth: int) -> list[str]:
    if depth < _DEEPEST_NESTING and (len(value) > _SHORT_VALUE or _MAY_BE_MARKUP.search(value)):
        markup = value.replace("\\u003c", "<").replace("\\u003C", "<").replace("\\u003e", ">")
        markup = unescape(markup) if "&" in markup else markup
        if MARKUP.search(markup):
            return [block.text for block in html_blocks(markup, depth + 1)]
        if len(markup) > _SHORT_VALUE and markup.lstrip().startswith(("{", "[")) and '":' in markup:
            return [
                block.text
                for string, span in code_values(markup, 0, len(markup))
                for block in value_blocks(string, "", span, depth + 1)
            ]
    texts = [undisguise(value)]
    if len(texts[0]) > LONGEST_BLOCK and len(parts := _LINE_BREAKS.split(value)) > 1:
        texts = [undisguise(part) for part in parts]
    return list(filter(None, texts)) if any(map(is_prose, texts)) else []


def tag_attributes(tag: str) -> Iterator[re.Match[str]]:
    """The tag's name, then its attributes: group 1 is a name and the last group its value."""
    return _ATTRIBUTE.finditer(tag, 1)


def _labels(tag: str) -> list[tuple[str, Span]]:
    if "data-" not in tag and "alt=" not in tag and "title=" not in tag and "label=" not in tag:
        return []
    values = ((label[2], label.span(2)) for label in _LABEL.finditer(tag))
    return [value for value in values if is_piece(value[0])]


class _Reader:
    def __init__(self, source: str, depth: int) -> None:
        self._source = source
        self._depth = depth
        self._blocks: list[Passage] = []
        self._pieces: list[str] = []
        self._spans: list[Span] = []
        self._labels: list[tuple[str, Span]] = []
        self._hidden_by = ""
        self._hidden_depth = 0
        # Pages repeat most of their tags and values.
        self._tags: dict[str, tuple[list[Passage], bool, list[tuple[str, Span]]]] = {}
        self._values: dict[tuple[str, str], list[Passage]] = {}

    def read(self) -> list[Passage]:
        source = self._source
        # On one line, a token's column is its offset.
        one_line = source.replace("\n", " ").replace("\r", " ")
        start_tag = TokenType.START_TAG  # looking up an enum's member is slow
        kind, name, start, parent = TokenType.TEXT, "", 0, ""
        for token in tokenize(one_line, capture_attributes=False):
            end = token.col
            if name:
                self._tag(name, start, end, opens=kind is start_tag)
                parent = name if kind is start_tag else ""
            else:
                if self._pieces or not source[start:end].isspace():
                    self._take(kind, name, start, end, parent)
                parent = ""
            kind, name, start = token.type, token.tag or "", end
        self._take(kind, name, start, len(source), parent)
        self._end_block()
        self._end_labels()
        return self._blocks

    def _take(self, kind: TokenType, name: str, start: int, end: int, parent: str) -> None:
        if name:
            self._tag(name, start, end, opens=kind is TokenType.START_TAG)
        elif kind is not TokenType.TEXT:
            self._comment(start, end, kind)
        elif parent in ("script", "style"):
            for value, span in code_values(self._source, start, end):
                self._blocks += self._value(value, parent, span)
            for strings in strings_in_a_row(self._source, start, end):
                self._blocks += from_values([s for s in strings if is_piece(s[0])], parent)
        elif parent in elements.RAW_MARKUP and MARKUP.search(self._source, start, end):
            self._blocks += self._value(self._source[start:end], "hidden", (start, end))
        else:
            self._text(start, end)

    def _text(self, start: int, end: int) -> None:
        text = self._source[start:end]
        if text.strip():
            self._pieces.append(text)
            self._spans.append((start, end))
            if self._labels:
                self._end_labels()
        elif self._pieces:
            self._pieces.append(text)

    def _end_block(self) -> None:
        if self._spans:
            if text := undisguise("".join(self._pieces)):
                carrier = "hidden" if self._hidden_depth else "text"
                self._blocks.append(Passage(text, carrier, tuple(self._spans)))
            self._pieces, self._spans = [], []

    def _end_labels(self) -> None:
        self._blocks += from_values(self._labels, "attribute")
        self._labels = []

    def _tag(self, name: str, start: int, end: int, *, opens: bool) -> None:
        hides = False
        if end - start > len(name) + 3:
            tag = self._source[start:end]
            if tag not in self._tags:
                self._tags[tag] = *self._attributes(tag), _labels(tag)
            found, hides, labels = self._tags[tag]
            for value, (first, last) in labels:
                self._labels.append((value, (start + first, start + last)))
            for text, carrier, ((first, last),), *_ in found:
                self._blocks.append(Passage(text, carrier, ((start + first, start + last),)))
        elif name not in elements.KNOWN and elements.reads_as_text(name):
            self._text(start, end)
            return
        if self._hidden_depth:
            if name == self._hidden_by:
                if not opens and self._hidden_depth == 1:
                    self._end_block()
                self._hidden_depth += 1 if opens else -1
        elif opens and (hides or name == "template") and name not in elements.VOID:
            self._end_block()
            self._hidden_by, self._hidden_depth = name, 1
        if self._spans and name not in elements.WITHIN_WORD:
            if name in elements.WITHIN_BLOCK and start - self._spans[0][0] < LONGEST_BLOCK:
                self._pieces.append(" ")
            else:
                self._end_block()

    def _attributes(self, tag: str) -> tuple[list[Passage], bool]:
        found: list[Passage] = []
        bare: list[re.Match[str]] = []
        hides = False
        for attribute in _NEXT_ATTRIBUTE.finditer(tag, 1):
            if (group := attribute.lastindex) is None:
                break
            name = attribute[1].lower()
            hides |= name == "hidden"
            if group == 1:
                bare.append(attribute)
                continue
            value = attribute[group]
            if len(value) < SHORTEST_VALUE:
                continue
            if name == "style":
                hides |= _HIDING_STYLE.search(value) is not None
            if name in elements.MACHINE_ATTRIBUTES and not has_run_of_words(value):
                continue
            span = attribute.span(group)
            found += self._value(
                value, "url" if name in elements.URL_ATTRIBUTES else "attribute", span
            )
        # <div do as I say>: the words are the names of attributes with no value.
        # In <Do as I say>, the tag's name is one of them.
        if len(bare) > 2 and not elements.may_start_sentence(bare[0][1]):
            bare = bare[1:] if len(bare) > 4 else []
        if len(bare) > 2 and is_prose(text := undisguise(" ".join(word[1] for word in bare))):
            found.append(Passage(text, "attribute", ((bare[0].start(1), bare[-1].end()),)))
        return found, hides

    def _comment(self, start: int, end: int, kind: TokenType) -> None:
        marks = _COMMENT_MARKS.match(self._source, start, end)
        if marks is None or (kind is TokenType.DOCTYPE and not has_run_of_words(marks[1])):
            return
        if MARKUP.search(marks[1]):
            self._blocks += self._value(marks[1], "comment", marks.span(1))
        elif text := undisguise(marks[1]):
            self._blocks.append(Passage(text, "comment", (marks.span(1),)))

    def _value(self, value: str, carrier: str, span: Span) -> list[Passage]:
        known = self._values.get((value, carrier))
        if known is None:
            known = self._values[value, carrier] = value_blocks(value, carrier, span, self._depth)
            return known
        return [Passage(block.text, block.carrier, (span,)) for block in known]
