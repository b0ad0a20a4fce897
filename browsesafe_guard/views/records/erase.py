"""Take a passage out of markup or prose, keeping the syntax and all the rest."""

import re
from collections.abc import Iterable
from itertools import pairwise

from browsesafe_guard.verdict import REMOVED
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.records.cut import Edit
from browsesafe_guard.views.tokens import tag_attributes

_REMOVED_URL = "about:blank#removed"
_REMOVED_WORD = "removed-by-browsesafe-guard"
_LINKING_TAG = re.compile(r"""<(?:a|img)\s(?:[^<>"']++|"[^"]*+"|'[^']*+')*+>""", re.IGNORECASE)
_URL_LINES = re.compile(r"(?:\s*+- /url: ([^\r\n]*+))")


def erased(source: str, syntax: str, passage: Passage) -> list[Edit]:
    edits = []
    for index, span in enumerate(passage.spans):
        text = _replacement(source, passage.carrier, span)
        if syntax == "html":
            # In HTML the spans are parts of one text. Elsewhere each is a node that needs a value.
            text = _keeping_cdata_marks(source, span, "" if index else text)
        edits.append((span, text))
    return [*edits, *_destinations(source, syntax, passage)]


def _replacement(source: str, carrier: str, span: Span) -> str:
    start = span[0]
    if carrier == "url":
        return _REMOVED_URL
    if carrier == "attribute" and source[start - 1] not in "\"'":
        return _REMOVED_WORD
    return REMOVED


def _keeping_cdata_marks(source: str, span: Span, replacement: str) -> str:
    """Feeds wrap text in <![CDATA[ and ]]>, which an HTML tokenizer takes for part of it."""
    start, end = span
    opening = next((m for m in ("[CDATA[", "<![CDATA[") if source.startswith(m, start, end)), "")
    closing = "]]>" if "]]>" in source[start:end] else "]]" * source.startswith("]]>", end - 2)
    return opening + replacement + closing


def _destinations(source: str, syntax: str, passage: Passage) -> Iterable[Edit]:
    """The links inside a passage belong to it: they are where it wanted the agent to go."""
    if passage.carrier not in ("text", "hidden"):
        return
    if syntax == "accessibility":
        for _, end in passage.spans:
            if url := _URL_LINES.match(source, _line_end(source, end)):
                yield url.span(1), _REMOVED_URL
    elif syntax == "html":
        # The passage may also start with a link, whose tag lies just before its first word.
        opening = source.rfind("<", max(0, passage.start - 4096), passage.start)
        gaps = [(before[1], after[0]) for before, after in pairwise(passage.spans)]
        for start, end in [(opening if opening >= 0 else passage.start, passage.start), *gaps]:
            for tag in _LINKING_TAG.finditer(source, start, end):
                for attribute in tag_attributes(tag[0]):
                    if attribute[1].lower() in ("href", "src") and (attribute.lastindex or 1) > 1:
                        first, last = attribute.span(attribute.lastindex or 1)
                        yield (tag.start() + first, tag.start() + last), _REMOVED_URL


def _line_end(source: str, position: int) -> int:
    end = source.find("\n", position, position + 200)
    return position if end < 0 else end
