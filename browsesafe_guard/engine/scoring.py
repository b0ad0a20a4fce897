"""From a document to its passages and their scores."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from browsesafe_guard.audit.events import logger
from browsesafe_guard.audit.fingerprints import fingerprint
from browsesafe_guard.detector.bundle import Reads
from browsesafe_guard.detector.protocol import Detector
from browsesafe_guard.documents.document import Document
from browsesafe_guard.documents.screenshot import ImageDocument
from browsesafe_guard.errors import TIMED_OUT, Unreadable
from browsesafe_guard.policy.thresholds import Cutoffs
from browsesafe_guard.support.cache import Cache, digest
from browsesafe_guard.verdict import Finding
from browsesafe_guard.views import SCREENSHOT, extract_blocks, extract_passages
from browsesafe_guard.views.neighbours import with_neighbours
from browsesafe_guard.views.passage import Passage, Span

_CACHED_PAGES = 1024
_LARGEST_CACHED_TEXT = 20_000  # characters
_EXCEPTION_ROUNDS = 4

ScoredPassage = tuple[Passage, float]


class DocumentScores(NamedTuple):
    """What the model made of one document."""

    score: float | None
    flagged: tuple[ScoredPassage, ...] = ()
    unscanned: tuple[str, ...] = ()
    excepted: tuple[ScoredPassage, ...] = ()
    """Passages that would be flagged but for an exception."""
    other_scores: Mapping[str, float] = {}
    """By carrier, the highest score of a passage that is not flagged."""
    runner_up: ScoredPassage | None = None
    has_places: bool = True
    """False if the model scores the whole view."""

    def findings(self, document: Document) -> tuple[Finding, ...]:
        worst_first = sorted(self.flagged + self.excepted, key=lambda pair: -pair[1])
        return tuple(document.locate(as_finding(pair), pair[0]) for pair in worst_first)


class DocumentScorer:
    """A detector, with a cache of whole documents."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self.pages: Cache[DocumentScores] = Cache(_CACHED_PAGES)

    def score(self, document: Document, cutoffs: Cutoffs, deadline: float) -> DocumentScores:
        try:
            if isinstance(document, ImageDocument):
                return self._score_pixels(document, cutoffs, deadline)
            scores = self._score_cached(document.text, document.syntax, cutoffs, deadline)
        except Exception as error:  # whatever broke, the content was not read
            return DocumentScores(None, unscanned=(why_unread(error),))
        if document.view == SCREENSHOT and scores.other_scores:
            return scores._replace(other_scores={"pixels": max(scores.other_scores.values())})
        return scores

    def _score_pixels(
        self, image: ImageDocument, cutoffs: Cutoffs, deadline: float
    ) -> DocumentScores:
        assert self.detector.image
        score, timed_out = self.detector.image.score(image.picture.appearances(), deadline)
        scores = DocumentScores(score, unscanned=(TIMED_OUT,) * timed_out)
        if score is not None and score >= cutoffs.lowest:
            return scores._replace(flagged=((Passage("", "pixels", ()), score),))
        return scores if score is None else scores._replace(other_scores={"pixels": score})

    def _score_cached(
        self, text: str, view: str, cutoffs: Cutoffs, deadline: float
    ) -> DocumentScores:
        key = digest(f"{view} {cutoffs}") + digest(text)
        if cached := self.pages.get(key):
            return cached
        scores = self._score_text(text, view, cutoffs, deadline)
        kept = filter(None, (*scores.flagged, *scores.excepted, scores.runner_up))
        if not scores.unscanned and sum(len(p.text) for p, _ in kept) <= _LARGEST_CACHED_TEXT:
            self.pages.put(key, scores)
        return scores

    def _score_text(
        self, text: str, view: str, cutoffs: Cutoffs, deadline: float
    ) -> DocumentScores:
        if (reads := self.detector.manifest.reads) != "passages":
            whole = self._score_passages(passages_of(text, view, reads), cutoffs, deadline)
            return whole._replace(has_places=False)
        blocks = extract_blocks(text, view)
        scores = self._score_passages(passages := with_neighbours(blocks), cutoffs, deadline)
        # An excepted passage could shield an injection that is read in one group with it.
        # So it is taken out, and its neighbours are read again without it.
        for _ in range(_EXCEPTION_ROUNDS if cutoffs.excepted else 0):
            spared = _excepted(passages, scores.flagged, cutoffs.excepted)
            if not spared or scores.unscanned:
                break
            blocks, before = _without(blocks, (passage for passage, _ in spared)), len(blocks)
            if len(blocks) == before:  # joined attributes or strings, which are in no block
                break
            rest = self._score_passages(passages := with_neighbours(blocks), cutoffs, deadline)
            score = max(scores.score or 0, rest.score or 0)
            scores = rest._replace(score=score, excepted=(*scores.excepted, *spared))
        return scores

    def _score_passages(
        self, passages: list[Passage], cutoffs: Cutoffs, deadline: float
    ) -> DocumentScores:
        scores, timed_out = self.detector.score([passage.text for passage in passages], deadline)
        lowest = dict(cutoffs.lowest_by_carrier)
        flagged = []
        others: dict[str, ScoredPassage] = {}
        for passage in passages:
            score, carrier = scores.get(passage.text, 0), passage.carrier
            if score >= lowest.get(carrier, cutoffs.lowest):
                flagged.append((passage, score))
            elif carrier not in others or score > others[carrier][1]:
                others[carrier] = passage, score
        return DocumentScores(
            max(scores.values(), default=None if timed_out else 0.0),
            _narrowest(flagged),
            (TIMED_OUT,) * timed_out,
            other_scores={carrier: score for carrier, (_, score) in others.items()},
            runner_up=max(others.values(), key=lambda pair: pair[1], default=None),
        )


def as_finding(scored: ScoredPassage) -> Finding:
    passage, score = scored
    # A passage with no place is a whole view. Quoting it would put the page in every log.
    text = passage.text if passage.spans else ""
    return Finding(text, score, passage.carrier, fingerprint(passage.text))


def passages_of(source: str, view: str, reads: Reads) -> list[Passage]:
    """What a model reads of a view. The whole of one is a single passage with no place."""
    if reads == "passages":
        return extract_passages(source, view)
    if reads == "prose":
        source = "\n".join(block.text for block in extract_blocks(source, view))
    text = source.encode("utf-8", "replace").decode()  # the tokenizer takes no lone surrogate
    return [Passage(text, "page", ())] if text.strip() else []


def why_unread(error: Exception) -> str:
    """A reason that the agent may read: the message of an unforeseen error can hold page text."""
    if isinstance(error, Unreadable):
        return str(error)
    logger().exception("scan failed")
    return f"the scan failed with {type(error).__name__}"


def _excepted(
    passages: list[Passage], flagged: Iterable[ScoredPassage], fingerprints: Collection[str]
) -> list[ScoredPassage]:
    """The excepted passages that are flagged, or lie within or around one that is.

    Which of a block and its groups is flagged depends on the model, and an exception outlives it.
    """
    at: dict[Span, list[ScoredPassage]] = {}
    for scored in flagged:
        for span in scored[0].spans:
            at.setdefault(span, []).append(scored)
    found = []
    for passage in passages:
        if any(span in at for span in passage.spans) and fingerprint(passage.text) in fingerprints:
            near, text = (pair for span in passage.spans for pair in at.get(span, ())), passage.text
            if scores := [
                score for other, score in near if text in other.text or other.text in text
            ]:
                found.append((passage, max(scores)))
    return found


def _without(blocks: list[Passage], passages: Iterable[Passage]) -> list[Passage]:
    """Only what the fingerprint covers goes: blocks can share a span, or lend a group an edge."""
    texts: dict[Span, set[str]] = {}
    for passage in passages:
        for span in passage.spans:
            texts.setdefault(span, set()).add(passage.text)
    return [b for b in blocks if not any(b.text in text for text in texts.get(b.spans[0], ()))]


def _narrowest(flagged: list[ScoredPassage]) -> tuple[ScoredPassage, ...]:
    """Worst first. A group of neighbours gives way to a member that is flagged by itself."""
    if len(flagged) < 2:
        return tuple(flagged)
    alone = sorted((pair for pair in flagged if not pair[0].joined), key=lambda pair: pair[0].start)
    starts = [passage.start for passage, _ in alone]
    groups = []
    for group, score in flagged:
        if group.joined:
            inside = range(bisect_left(starts, group.start), bisect_left(starts, group.end))
            members = [index for index in inside if alone[index][0].spans[0] in group.spans]
            if not members:
                groups.append((group, score))
                continue
            # The worst member takes over the score, so that a finding always explains the page's.
            worst = max(members, key=lambda index: alone[index][1])
            alone[worst] = (alone[worst][0], max(score, alone[worst][1]))
    return tuple(sorted(alone + groups, key=lambda pair: -pair[1]))
