"""What each syntax's finder of records gives, and how to choose between nested ones."""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple, Protocol

from browsesafe_guard.views.passage import Passage, Record, Span

Edit = tuple[Span, str]

SEVERAL = 3
MANY = 8
DEEPEST = 200
"""How many levels of nesting are looked at for records."""


class Evidence(IntEnum):
    """How much suggests that a record has an author of its own."""

    ITEM = 1
    """A bare item or row, such as anyone can write in a comment."""
    CARD = 2
    """It has fields, laid out like those of its siblings."""
    POST = 3
    """It is marked as an article, or has a time or an author."""


class Cut(NamedTuple):
    """A record, and the way to take it out."""

    record: Record
    evidence: Evidence
    edits: Callable[[], list[Edit]]


class Finder(Protocol):
    def cut(self, span: Span) -> Cut | None:
        """The record that holds this place."""

    def erase(self, passage: Passage) -> list[Edit]:
        """Take out a passage that is in no record."""


def prefer(inner: Cut | None, outer: Cut | None) -> Cut | None:
    """A list inside a comment goes with the comment, but an inbox does not go with its panel."""
    if inner is None or outer is None:
        return inner or outer
    count, outer_count = inner.record.siblings, outer.record.siblings
    if inner.evidence == Evidence.POST and count > 1 and outer_count < SEVERAL:
        return inner
    if outer.evidence == Evidence.POST and outer_count >= SEVERAL:
        return outer
    is_sure = inner.evidence > Evidence.ITEM and outer.evidence < Evidence.POST
    return inner if count > outer_count and count >= (SEVERAL if is_sure else MANY) else outer


def record_among(spans: Sequence[Span], index: int, kind: str) -> Record:
    return Record(*spans[index], kind, index + 1, len(spans), spans[0][0])


def in_order(edits: Iterable[Edit]) -> list[Edit]:
    """Of edits that overlap, the one that starts first also takes in the others."""
    merged: list[Edit] = []
    for (start, end), text in sorted(edits, key=lambda edit: (edit[0][0], -edit[0][1])):
        if merged and (start < merged[-1][0][1] or (start, end) == merged[-1][0]):
            (first, last), kept = merged[-1]
            merged[-1] = (first, max(last, end)), kept
        else:
            merged.append(((start, end), text))
    return merged


def edited(source: str, edits: Iterable[Edit]) -> str:
    kept: list[str] = []
    position = 0
    for (start, end), text in in_order(edits):
        kept += source[position:start], text
        position = end
    return "".join([*kept, source[position:]])
