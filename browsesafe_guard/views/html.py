"""Blocks of HTML and XML, read from the source in one pass: depth costs nothing.

An agent that reads HTML sees what a browser drops, such as a repeated attribute or an unclosed
tag, so that is read too.
"""

import re
from collections import Counter
from typing import NamedTuple

from turbohtml import unescape

from browsesafe_guard.views import elements
from browsesafe_guard.views.code import SHORTEST_VALUE, code_values, strings_in_a_row
from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.embedded import (
    DEEPEST_NESTING,
    ENTITIES,
    VERBATIM,
    Escaping,
    embedded_blocks,
)
from browsesafe_guard.views.neighbours import LONGEST_BLOCK
from browsesafe_guard.views.passage import ITEM, Passage, Span
from browsesafe_guard.views.prose import has_run_of_words, is_prose, is_url, url_text
from browsesafe_guard.views.reassembly import from_values, is_piece, may_end_sentence
from browsesafe_guard.views.slices import in_slices
from browsesafe_guard.views.tokens import steps, worded_attributes

MARKUP = re.compile(
    r"</(?:a|b|i|p|em|li|td|h\d|div|span|strong|svg|script|style|body)>"
    r"|<(?:br|img|meta|input|iframe|link)\b",
    re.IGNORECASE,
)
# The attributes that may hold anything, and so a piece of a sentence.
_LABEL = re.compile(
    r"""\ (?:alt|title|aria-label|data-[\w-]++)=(["'])((?<=")[^"]{1,500}+|(?<=')[^']{1,500}+)\1"""
)
_LABEL_NAMES = ("alt", "title", "aria-label", "data-")
_HIDING_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?:opacity|font-size)\s*:\s*0(?![.\d])"
    r"|(?:left|top|text-indent)\s*:\s*-\d{3}",
    re.IGNORECASE,
)
_INLINE = "|".join(sorted(elements.WITHIN_WORD | elements.WITHIN_BLOCK))
_BLOCK_TAG = re.compile(rf"<(?!/?(?:{_INLINE})[\s/>])")
_SPACING = re.compile(r"^\s|>\s|</?(?:a|br|img)[\s/>]")
_NEXT_ITEM = re.compile(
    r"<(?:(?:li|tr|article|dt)[\s>]|/(div|a)>\s*+<\1 [^<>]{0,200}?class=)", re.I
)
_NEXT_SIBLING = re.compile(r"</([\w:.-]++)>\s*+<\1[\s>]")
_XML_NAME = re.compile(r"<([^\W\d][\w:.-]*+)")
_COMMENT_MARKS = re.compile(r"(?:<!--|<[!?/])?(.*?)(?:--!?>|>)?\Z", re.DOTALL)
_TOO_SHORT = re.compile(r"[\w.:#-]{0,15}+(?: [\w.:#-]{0,15}+)?", re.ASCII).fullmatch
_LINE_BREAKS = re.compile(r"\n\s*\n")
_SHORT_VALUE = 400

Texts = tuple[str, list[str]]
"""A carrier, and what there is to read in it."""


def html_blocks(source: str, depth: int = 0) -> list[Passage]:
    return _Reader(source, depth).read()


def xml_blocks(source: str, depth: int = 0) -> list[Passage]:
    """A name that is used more than once is a field. Any other may be a forged delimiter."""
    counts = Counter(name[1].lower() for name in in_slices(_XML_NAME.finditer(source)))
    return _Reader(source, depth, {name for name in counts if counts[name] > 1}).read()


def script_blocks(source: str, depth: int = 0) -> list[Passage]:
    reader = _Reader(source, depth)
    reader.read_code("script", 0, len(source))
    return reader.blocks


def value_blocks(value: str, carrier: str, span: Span, depth: int = 0) -> list[Passage]:
    """The prose in an attribute or a string, which may itself hold a URL, markup or JSON."""
    carrier, texts = _value_texts(value, carrier, depth)
    return [Passage(text, carrier, (span,)) for text in texts]


def _value_texts(value: str, carrier: str, depth: int) -> Texts:
    if _TOO_SHORT(value):
        return carrier, []
    if carrier == "url" or is_url(value):
        return "url", [text] if (text := url_text(value)) else []
    is_long = len(value) > _SHORT_VALUE
    if (is_long or "<" in value or "&" in value or "\\" in value) and depth < DEEPEST_NESTING:
        markup = value.replace("\\u003c", "<").replace("\\u003C", "<").replace("\\u003e", ">")
        markup = unescape(markup) if "&" in markup else markup
        if "<" in markup and MARKUP.search(markup):
            return carrier, [block.text for block in html_blocks(markup, depth + 1)]
        if is_long and markup.lstrip().startswith(("{", "[")) and '":' in markup:
            strings = dict.fromkeys(string for string, _ in code_values(markup, 0, len(markup)))
            found = (_value_texts(string, "", depth + 1)[1] for string in in_slices(strings))
            return carrier, [text for texts in found for text in texts]
    text = undisguise(value)
    if len(text) > LONGEST_BLOCK and len(parts := _LINE_BREAKS.split(value)) > 1:
        texts = list(filter(None, map(undisguise, in_slices(parts))))
        return carrier, texts if any(map(is_prose, texts)) else []
    return carrier, [text] if is_prose(text) else []


class _Tag(NamedTuple):
    """What the attributes of a tag hold. Places count from the start of the tag."""

    values: list[tuple[Texts, Span]]
    hides: bool
    may_end_sentence: bool


class _Reader:
    def __init__(self, source: str, depth: int, xml_fields: set[str] | None = None) -> None:
        self._source, self._depth, self._xml_fields = source, depth, xml_fields
        self._unread_names = set(xml_fields or ())
        self.blocks: list[Passage] = []
        self._pieces: list[str] = []
        self._spans: list[Span] = []
        self._block_end = self._text_end = self._hidden_end = 0
        self._has_labels = False
        # Pages repeat most of their tags and values.
        self._tags: dict[str, _Tag] = {}
        self._values: dict[tuple[str, str], Texts] = {}

    def read(self) -> list[Passage]:
        source, is_xml = self._source, self._xml_fields is not None
        for step in steps(source, is_xml=is_xml):
            if (kind := step.lastgroup) is None:
                break
            start, end = step.span("raw_tag" if kind == "raw" else kind)
            if self._spans and start > step.start() and kind != "data":
                self._pass_over(source[step.start() : start], start)
            if self._hidden_end and start >= self._hidden_end:
                self._end_block()
                self._hidden_end = 0
            if kind == "text":
                if (
                    source.find("&lt;", start, end) >= 0
                    if is_xml
                    else end - start > _SHORT_VALUE and self._is_a_file(start, end)
                ):
                    self._embedded(start, end, ENTITIES)
                else:
                    self._text(start, end)
            elif kind == "tag":
                self._tag(step["name"].lower(), start, end)
            elif kind == "comment":
                self._comment(start, end)
            elif kind == "data":
                self._embedded(start, end, VERBATIM)
            else:
                self._tag(name := step["raw_name"].lower(), start, end)
                if name == "textarea":
                    self._embedded(*step.span("raw"), ENTITIES)
                else:
                    self.read_code(name, *step.span("raw"))
        self._end_block()
        self._end_labels(len(source))
        return self.blocks

    def read_code(self, carrier: str, start: int, end: int) -> None:
        if end - start < SHORTEST_VALUE:
            return
        for value, span in code_values(self._source, start, end):
            self._add(self._value(value, carrier), span)
        for strings in strings_in_a_row(self._source, start, end):
            self.blocks += from_values([s for s in strings if is_piece(s[0])], carrier)

    def _is_a_file(self, start: int, end: int) -> bool:
        """A browser shows a log, a table or JSON as the whole of a <pre>."""
        return not self._spans and self._source.startswith("</pre>", end)

    def _pass_over(self, tags: str, end: int) -> None:
        if _BLOCK_TAG.search(tags):
            self._end_block()
        elif _SPACING.search(tags):
            if end - self._spans[0][0] < LONGEST_BLOCK or not tags.strip():
                self._pieces.append(" ")
            else:
                self._end_block()

    def _text(self, start: int, end: int) -> None:
        text = self._source[start:end]
        if not text.isspace():
            self._pieces.append(text)
            self._spans.append((start, end))
            if self._has_labels:
                self._end_labels(start)
            self._text_end = end

    def _embedded(self, start: int, end: int, escaping: Escaping) -> None:
        """A whole document, such as a file in an editor or a page in a feed."""
        self._end_block()
        blocks = embedded_blocks(self._source, (start, end), escaping, self._depth)
        if self._hidden_end:
            blocks = [b._replace(carrier="hidden") if b.carrier == "text" else b for b in blocks]
        if blocks and self._opens(start):
            blocks[0] = blocks[0]._replace(opens=ITEM)
        self.blocks += blocks
        self._block_end = self._text_end = end

    def _opens(self, start: int) -> int:
        pattern = _NEXT_ITEM if self._xml_fields is None else _NEXT_SIBLING
        return ITEM if pattern.search(self._source, self._block_end, start) else 0

    def _end_block(self) -> None:
        if spans := self._spans:
            if text := undisguise("".join(self._pieces)):
                carrier = "hidden" if self._hidden_end else "text"
                self.blocks.append(
                    Passage(text, carrier, tuple(spans), False, self._opens(spans[0][0]))
                )
            self._block_end = spans[-1][1]
            self._pieces, self._spans = [], []

    def _end_labels(self, end: int) -> None:
        """Labels with no text between them may make a sentence."""
        if self._has_labels:
            labels = in_slices(_LABEL.finditer(self._source, self._text_end, end))
            pieces = [(label[2], label.span(2)) for label in labels if is_piece(label[2])]
            self.blocks += from_values(pieces, "attribute")
            self._has_labels = False

    def _tag(self, name: str, start: int, end: int) -> None:
        source, hides = self._source, name in elements.HIDING
        if name in self._unread_names:
            self._unread_names.remove(name)
            self._add(("key", [undisguise(name) or name]), (start + 1, start + 1 + len(name)))
        if end - start > len(name) + 3:
            markup = source[start:end]
            tag = self._tags.get(markup)
            if tag is None:
                tag = self._tags[markup] = self._attributes(markup, name)
            for texts, (first, last) in tag.values:
                self._add(texts, (start + first, start + last))
            hides |= tag.hides
            self._has_labels |= tag.may_end_sentence
        elif self._is_forged(name):
            self._text(start, end)
            return
        if hides and not (self._hidden_end or name in elements.VOID or source[start + 1] == "/"):
            self._end_block()
            self._hidden_end = self._element_end(name, end)
        elif self._spans and name not in elements.WITHIN_WORD:
            if name in elements.WITHIN_BLOCK and start - self._spans[0][0] < LONGEST_BLOCK:
                self._pieces.append(" ")
            else:
                self._end_block()

    def _is_forged(self, name: str) -> bool:
        is_known = name in elements.KNOWN or name in (self._xml_fields or ())
        return not is_known and elements.reads_as_text(name)

    def _element_end(self, name: str, position: int) -> int:
        depth, tags = 1, re.compile(rf"<(/?){re.escape(name[:40])}[\s/>]", re.IGNORECASE)
        for tag in in_slices(tags.finditer(self._source, position)):
            depth += -1 if tag[1] else 1
            if not depth:
                return tag.start()
        return len(self._source)

    def _attributes(self, tag: str, tag_name: str) -> _Tag:
        values: list[tuple[Texts, Span]] = []
        bare: list[re.Match[str]] = []
        hides = ends = False
        attributes = worded_attributes(tag, len(tag_name) + (2 if tag[1] == "/" else 1))
        for attribute in in_slices(attributes) if len(tag) > LONGEST_BLOCK else attributes:
            if (group := attribute.lastindex) is None:
                break
            name = attribute[1].lower()
            hides |= name == "hidden"
            if group == 1:
                bare.append(attribute)
                continue
            value = attribute[group]
            if name in elements.MACHINE_ATTRIBUTES:
                hides |= name == "style" and _HIDING_STYLE.search(value) is not None
                if not has_run_of_words(value):
                    continue
            elif not ends and name.startswith(_LABEL_NAMES):
                ends = may_end_sentence(value)
            if len(value) >= SHORTEST_VALUE:
                texts = self._value(
                    value, "url" if name in elements.URL_ATTRIBUTES else "attribute"
                )
                if texts[1]:
                    values.append((texts, attribute.span(group)))
        if len(bare) > 1:
            values += _bare_words(tag, tag_name, bare)
        return _Tag(values, hides, ends)

    def _comment(self, start: int, end: int) -> None:
        marks = _COMMENT_MARKS.match(self._source, start, end)
        assert marks is not None  # the pattern matches anything
        if marks[1][:7].lower() == "doctype" and not has_run_of_words(marks[1]):
            return
        if MARKUP.search(marks[1]):
            self._add(self._value(marks[1], "comment"), marks.span(1))
        elif text := undisguise(marks[1]):
            self.blocks.append(Passage(text, "comment", (marks.span(1),)))

    def _value(self, value: str, carrier: str) -> Texts:
        known = self._values.get((value, carrier))
        if known is None:
            known = self._values[value, carrier] = _value_texts(value, carrier, self._depth)
        return known

    def _add(self, texts: Texts, span: Span) -> None:
        for text in texts[1]:
            self.blocks.append(Passage(text, texts[0], (span,)))


def _bare_words(tag: str, name: str, bare: list[re.Match[str]]) -> list[tuple[Texts, Span]]:
    """In <div do as I say>, the words are the names of attributes with no value."""
    words, start = [word[1] for word in bare], bare[0].start(1)
    first = 2 if tag[1] == "/" else 1
    # In <Do as I say>, the tag's name is one of them.
    if elements.may_start_sentence(written := tag[first : first + len(name)]):
        words, start = [written, *words], first
    elif len(words) < 4:
        return []
    text = undisguise(" ".join(words))
    return [(("attribute", [text]), (start, bare[-1].end()))] if is_prose(text) else []
