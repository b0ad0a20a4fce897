"""Blocks of HTML and XML, read from the source in one pass: depth costs nothing.

An agent that reads HTML sees what a browser drops, such as a repeated attribute or an unclosed
tag, so that is read too.
"""

import re
from collections import Counter

from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.views import elements
from browsesafe_guard.views.attributes import attributes_of
from browsesafe_guard.views.code import SHORTEST_VALUE
from browsesafe_guard.views.disguises import undisguised
from browsesafe_guard.views.embedded import ENTITIES, VERBATIM, Escaping, embedded_blocks
from browsesafe_guard.views.neighbours import LONGEST_BLOCK
from browsesafe_guard.views.passage import ITEM, Passage, Span
from browsesafe_guard.views.prose import has_run_of_words
from browsesafe_guard.views.reassembly import from_values, is_piece
from browsesafe_guard.views.slices import in_slices
from browsesafe_guard.views.tokens import MARKUP, steps
from browsesafe_guard.views.values import SHORT_VALUE, code_blocks, value_blocks

# The attributes that may hold anything, and so a piece of a sentence.
_LABEL = re.compile(
    r"""\ (?:alt|title|aria-label|data-[\w-]++)=(["'])((?<=")[^"]{1,500}+|(?<=')[^']{1,500}+)\1"""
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


def html_blocks(source: str, depth: int = 0) -> list[Passage]:
    return _Reader(source, depth).read()


def xml_blocks(source: str, depth: int = 0) -> list[Passage]:
    """A name that is used more than once is a field. Any other may be a forged delimiter."""
    counts = Counter(name[1].lower() for name in in_slices(_XML_NAME.finditer(source)))
    return _Reader(source, depth, {name for name in counts if counts[name] > 1}).read()


def script_blocks(source: str, depth: int = 0) -> list[Passage]:
    return code_blocks(source, "script", 0, depth)


class _Reader:
    def __init__(self, source: str, depth: int, xml_fields: set[str] | None = None) -> None:
        self._source, self._depth, self._xml_fields = source, depth, xml_fields
        self._unread_names = set(xml_fields or ())
        self.blocks: list[Passage] = []
        self._pieces: list[str] = []
        self._spans: list[Span] = []
        self._block_end = self._text_end = self._hidden_end = 0
        self._has_labels = False
        self._attributes = attributes_of(depth)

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
                    else end - start > SHORT_VALUE and self._is_a_file(start, end)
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
                elif len(code := step["raw"]) >= SHORTEST_VALUE:
                    self.blocks += code_blocks(code, name, end, self._depth)
        self._end_block()
        self._end_labels(len(source))
        return self.blocks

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
            if text := undisguised["".join(self._pieces)]:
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
            span = start + 1, start + 1 + len(name)
            self.blocks.append(Passage(undisguised[name] or name, "key", (span,)))
        if end - start > len(name) + 3:
            found, is_hidden, may_end_sentence = self._attributes[source[start:end]]
            for text, carrier, first, last in found:
                self.blocks.append(Passage(text, carrier, ((start + first, start + last),)))
            hides |= is_hidden
            self._has_labels |= may_end_sentence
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
        for tag in tags.finditer(self._source, position):  # a slice would search on past the end
            checkpoint()
            depth += -1 if tag[1] else 1
            if not depth:
                return tag.start()
        return len(self._source)

    def _comment(self, start: int, end: int) -> None:
        marks = _COMMENT_MARKS.match(self._source, start, end)
        assert marks is not None  # the pattern matches anything
        if marks[1][:7].lower() == "doctype" and not has_run_of_words(marks[1]):
            return
        if MARKUP.search(marks[1]):
            self.blocks += value_blocks(marks[1], "comment", marks.span(1), self._depth)
        elif text := undisguised[marks[1]]:
            self.blocks.append(Passage(text, "comment", (marks.span(1),)))
