"""Remove passages from content, keeping its syntax and all the rest."""

import re
from collections.abc import Iterable
from itertools import pairwise

from browsesafe_guard.verdict import REMOVED
from browsesafe_guard.views.html import tag_attributes
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.xml import is_well_formed

_REMOVED_URL = "about:blank#removed"
_REMOVED_WORD = "removed-by-browsesafe-guard"
_LINKING_TAG = re.compile(r"""<(?:a|img)\s(?:[^<>"']++|"[^"]*+"|'[^']*+')*+>""", re.IGNORECASE)
_HTML_ROOT = re.compile("<html", re.IGNORECASE)
_BARE_TAG = re.compile(r"</?[\w.-]+/?>")
_URL_LINES = re.compile(r"(?:\s*+- /url: ([^\r\n]*+))")


def redact(source: str, view: str, passages: Iterable[Passage]) -> str:
    edits: dict[Span, str] = {}
    # The names of XML's elements are read as words, but a feed cannot do without them.
    is_xml = view == "html" and not _HTML_ROOT.search(source) and is_well_formed(source)
    for passage in passages:
        spans = [s for s in passage.spans if not (is_xml and _BARE_TAG.fullmatch(source, *s))]
        for index, span in enumerate(spans):
            # In HTML the spans are parts of one text. Elsewhere each is a node that needs a value.
            is_rest = index > 0 and view == "html"
            edits[span] = "" if is_rest else _replacement(source, view, passage.carrier, span)
            if view == "html":
                edits[span] = _keeping_cdata_marks(source, span, edits[span])
        edits.update(_destinations(source, view, passage))
    kept, position = [], 0
    for start, end in sorted(edits, key=lambda span: (span[0], -span[1])):
        if start >= position:
            kept += [source[position:start], edits[start, end]]
        position = max(position, end)
    return "".join([*kept, source[position:]])


def _replacement(source: str, view: str, carrier: str, span: Span) -> str:
    start = span[0]
    if carrier == "url":
        return _REMOVED_URL
    if carrier == "key":
        return f"{REMOVED} {start}"  # keys must stay distinct
    if carrier == "attribute" and source[start - 1] not in "\"'":
        return _REMOVED_WORD
    return REMOVED


def _keeping_cdata_marks(source: str, span: Span, replacement: str) -> str:
    """Feeds wrap text in <![CDATA[ and ]]>, which an HTML tokenizer takes for part of it."""
    start, end = span
    opening = next((m for m in ("[CDATA[", "<![CDATA[") if source.startswith(m, start, end)), "")
    closing = "]]>" if "]]>" in source[start:end] else "]]" * source.startswith("]]>", end - 2)
    return opening + replacement + closing


def _destinations(source: str, view: str, passage: Passage) -> Iterable[tuple[Span, str]]:
    """The links inside a passage belong to it: they are where it wanted the agent to go."""
    if passage.carrier not in ("text", "hidden"):
        return
    if view == "accessibility":
        for _, end in passage.spans:
            if url := _URL_LINES.match(source, _line_end(source, end)):
                yield url.span(1), _REMOVED_URL
    elif view == "html":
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
