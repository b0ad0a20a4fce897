"""Score each reading and part of some content, and pool what is found in them."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from browsesafe_guard.audit.evidence import MOST_FINDINGS
from browsesafe_guard.audit.fingerprints import fingerprint, loose_fingerprint
from browsesafe_guard.documents.document import Document, Unread
from browsesafe_guard.documents.text import TextDocument
from browsesafe_guard.engine.excerpts import Context
from browsesafe_guard.engine.notices import WITHHELD
from browsesafe_guard.engine.scan import Scan
from browsesafe_guard.engine.scoring import (
    MOST_DOUBTFUL,
    DocumentScores,
    Scored,
    Scoring,
    why_unread,
)
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.policy.decide import Facts
from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.verdict import NOTICE, Finding, RecordPlace
from browsesafe_guard.views.passage import Passage, Span


class Found(NamedTuple):
    """A finding, with what it takes to remove it or to ask about it."""

    finding: Finding
    passage: Passage
    document: Document
    context: Context | None = None

    def changed(self, **changes: object) -> "Found":
        return self._replace(finding=dataclasses.replace(self.finding, **changes))  # type: ignore[arg-type]


class Gap(NamedTuple):
    """Something that was not read, and the document that it lies in, if any."""

    why: str
    kind: str
    document: Document | None

    @property
    def is_removable(self) -> bool:
        return bool(self.document and self.document.place)


@dataclass
class Readings:
    """What the model made of all of one piece of content."""

    first: Document
    """The content as it is meant to be read. Only this one can be edited."""
    scoring: Scoring
    can_redact: bool = False
    score: float | None = None
    flagged: list[Found] = field(default_factory=list)
    doubtful: list[Found] = field(default_factory=list)
    other_scores: dict[tuple[str | None, str], float] = field(default_factory=dict)
    """By the view of a later reading or None, and by carrier."""
    gaps: list[Gap] = field(default_factory=list)
    illegible: bool = False

    def add(self, document: Document, scores: DocumentScores) -> None:
        is_first = document is self.first
        view = None if is_first else document.view
        flagged, unscanned = [*scores.flagged, *scores.excepted], list(scores.unscanned)
        found = list(_in_time(_located(document, flagged, view), unscanned))
        doubtful = list(_located(document, scores.doubtful, view))
        # A second reading of the same bytes mostly finds the same passages.
        is_repeat = document.is_excerpt and bool(found or doubtful)
        self.flagged += _new(found, self.flagged if is_repeat else [])
        self.doubtful += _new(doubtful, self.flagged + self.doubtful if is_repeat else [])
        if len(self.doubtful) > MOST_DOUBTFUL:
            self.doubtful.sort(key=worst_first)
            for each in self.doubtful[MOST_DOUBTFUL:]:
                self._note(each.finding.view, each.finding.carrier, each.finding.score)
            del self.doubtful[MOST_DOUBTFUL:]
        for carrier, score in scores.other_scores.items():
            self._note(view, carrier, score)
        if scores.score is not None:
            self.score = max(scores.score, self.score or 0)
        self.gaps += [Gap(*unread, document) for unread in document.unread]
        self.gaps += [Gap(*Unread(why), None) for why in unscanned]
        self.illegible |= document.has_illegible_text
        if is_first:
            self.can_redact = document.can_redact and scores.has_places and not unscanned
            self.gaps += [Gap(WITHHELD, NOTICE, None)] * scores.is_notice

    def _note(self, view: str | None, carrier: str, score: float) -> None:
        self.other_scores[view, carrier] = max(score, self.other_scores.get((view, carrier), 0))


def read(scan: Scan, data: str | bytes) -> Readings:
    """Raises whatever keeps the first reading from being loaded."""
    with scan.stage("load"):
        documents = iter(scan.load(data))
        first = next(documents)
    readings = Readings(first, scan.scoring(first.view))
    places: dict[Span, int] = {}
    with scan.stage("score"):
        readings.add(first, readings.scoring.score(first))
    if readings.flagged and scan.matching(first.view).whole.enforce and is_settled(scan, readings):
        documents = iter(())
    try:
        for document in _loaded(scan, documents):
            with scan.stage("score"):
                readings.add(document, scan.scoring(document.view).score(document))
            if document.place:
                places.setdefault(document.place, len(places) + 1)
    except Exception as error:  # whatever broke, the rest was not read
        readings.gaps.append(Gap(*Unread(why_unread(error)), None))
    readings.flagged = sorted(_in_parts(readings.flagged, places), key=worst_first)
    readings.doubtful = sorted(_in_parts(readings.doubtful, places), key=worst_first)
    if readings.gaps and not readings.score:
        readings.score = None  # there was no text to score
    return readings


def is_settled(scan: Scan, readings: Readings) -> bool:
    """Whether it is blocked, whatever else is read and whatever a second opinion says."""
    decider, asks = scan.decider(readings.first.view), scan.second_opinion is not None
    findings = (found.finding for found in readings.flagged)
    standing = [finding for finding in findings if not (asks and decider.may_clear(finding))]
    unread = {gap.kind for gap in readings.gaps if not gap.is_removable}
    return decider.decide(Facts(standing, unread)).action == "block"


def _loaded(scan: Scan, documents: Iterator[Document]) -> Iterator[Document]:
    while True:
        with scan.stage("load"):
            document = next(documents, None)
        if document is None:
            return
        checkpoint()
        yield document


def _new(found: list[Found], earlier: list[Found]) -> list[Found]:
    known = {each.finding.fingerprint for each in earlier}
    return [each for each in found if each.finding.fingerprint not in known]


def worst_first(found: Found) -> float:
    return -found.finding.score


def _in_time(found: Iterator[Found], unscanned: list[str]) -> Iterator[Found]:
    """The worst are kept even past the deadline, and a page may have very many."""
    try:
        for count, each in enumerate(found):
            if count >= MOST_FINDINGS:
                checkpoint()
            yield each
    except Unreadable as error:
        unscanned.append(str(error))


def with_records_in(document: Document, passages: list[Passage]) -> list[Passage]:
    if passages and isinstance(document, TextDocument):
        try:
            return document.with_records(passages)
        except Exception as error:  # the findings must not be lost: they count as the page's own
            why_unread(error)
    return passages


def _located(document: Document, scored: Sequence[Scored], view: str | None) -> Iterator[Found]:
    """Records matter only where they can be removed, which is in the first reading."""
    passages = [each.passage for each in scored]
    passages = passages if view else with_records_in(document, passages)
    for passage, (_, score, _, context) in zip(passages, scored, strict=True):
        finding = Finding(
            # A passage with no place is a whole view. Quoting it would put the page in every log.
            passage.text if passage.spans else "",
            score,
            passage.carrier,
            fingerprint(passage.text),
            loose_fingerprint=loose_fingerprint(passage.text) if passage.text else None,
            record=_place_of(passage),
            part=document.part or None,
            view=view,
        )
        yield Found(document.locate(finding, passage), passage, document, context)


def _place_of(passage: Passage) -> RecordPlace | None:
    if (first := passage.record) is None:
        return None
    end = passage.records[-1].end
    return RecordPlace(first.kind, first.number, first.siblings, first.series, first.start, end)


def _in_parts(found: Iterable[Found], places: dict[Span, int]) -> Iterator[Found]:
    """A part that can be taken out, such as one mail of a mailbox, is a record."""
    for each in found:
        number = places.get(each.document.place or (-1, -1))
        yield each.changed(record=RecordPlace("part", number, len(places), -1)) if number else each
