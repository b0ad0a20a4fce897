"""From a document to its passages and their scores."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from browsesafe_guard.audit.events import logger
from browsesafe_guard.audit.fingerprints import fingerprint, loose_fingerprint
from browsesafe_guard.detector.bundle import Reads
from browsesafe_guard.detector.protocol import Detector
from browsesafe_guard.documents.document import Document
from browsesafe_guard.documents.screenshot import ImageDocument
from browsesafe_guard.engine import notices
from browsesafe_guard.engine.excerpts import Context, Neighbourhoods
from browsesafe_guard.errors import TIMED_OUT, Unreadable
from browsesafe_guard.policy.thresholds import Cutoffs
from browsesafe_guard.support.cache import Cache, digest
from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.views import SCREENSHOT, extract_blocks, extract_passages
from browsesafe_guard.views.memo import forget_parts
from browsesafe_guard.views.neighbours import with_neighbours
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.slices import in_slices

MOST_DOUBTFUL = 8
_MOST_WITH_CONTEXT = 32
_CACHED_PAGES = 1024
_LARGEST_CACHED_TEXT = 30_000  # characters
_EXCEPTION_ROUNDS = 4
_LONGEST_NOTICE = 4000


class Scored(NamedTuple):
    """A passage with its score."""

    passage: Passage
    score: float
    grouped: frozenset[Span] = frozenset()
    """The places of the groups of neighbours that have given way to it."""
    context: Context | None = None


class DocumentScores(NamedTuple):
    """What the model made of one document."""

    score: float | None
    flagged: tuple[Scored, ...] = ()
    unscanned: tuple[str, ...] = ()
    excepted: tuple[Scored, ...] = ()
    """Passages that would be flagged but for an exception."""
    doubtful: tuple[Scored, ...] = ()
    """The worst of those that are not flagged."""
    other_scores: Mapping[str, float] = {}
    """By carrier, the highest score of all other passages."""
    has_places: bool = True
    """False if the model scores the whole view."""
    is_notice: bool = False


@dataclass
class Scoring:
    """The work on one document, which remembers enough to do none of it twice after an edit."""

    detector: Detector
    pages: Cache[DocumentScores]
    cutoffs: Cutoffs
    deadline: float
    _known: dict[str, float] = field(default_factory=dict)
    _blocks: list[Passage] | None = None

    def score(self, document: Document) -> DocumentScores:
        self._blocks = None
        try:
            checkpoint()
            if isinstance(document, ImageDocument):
                return self._score_pixels(document)
            scores = self._score_text(document) if document.part else self._score_cached(document)
        except Exception as error:  # whatever broke, the content was not read
            return DocumentScores(None, unscanned=(why_unread(error),))
        if document.view == SCREENSHOT and scores.other_scores:
            return scores._replace(other_scores={"pixels": max(scores.other_scores.values())})
        return scores

    def score_without(self, replaced: Sequence[Span]) -> DocumentScores | None:
        """The last document after an edit, with no second parse. Only the seams are new text.

        None if the edit cut into a block, or if the document came from the cache, which has none.
        """
        if self._blocks is None:
            return None
        ends, kept = [end for _, end in replaced], []
        for block in in_slices(self._blocks):
            fates = {_fate(span, replaced, bisect_right(ends, span[0])) for span in block.spans}
            if fates == {"kept"}:
                kept.append(block)
            elif fates != {"gone"}:
                return None
        return self._score_blocks(kept)

    def _score_pixels(self, image: ImageDocument) -> DocumentScores:
        assert self.detector.image
        score, timed_out = self.detector.image.score(image.picture.appearances(), self.deadline)
        scores = DocumentScores(score, unscanned=(TIMED_OUT,) * timed_out)
        if score is not None and score >= self.cutoffs.lowest:
            return scores._replace(flagged=(Scored(Passage("", "pixels", ()), score),))
        return scores if score is None else scores._replace(other_scores={"pixels": score})

    def _score_cached(self, document: Document) -> DocumentScores:
        key = digest(f"{document.syntax} {self.cutoffs}") + digest(document.text)
        if cached := self.pages.get(key):
            return cached
        scores = self._score_text(document)
        kept = (*scores.flagged, *scores.excepted, *scores.doubtful)
        if not scores.unscanned and sum(map(_size, kept)) <= _LARGEST_CACHED_TEXT:
            self.pages.put(key, scores)
        return scores

    def _score_text(self, document: Document) -> DocumentScores:
        text, syntax = document.text, document.syntax
        if (reads := self.detector.manifest.reads) != "passages":
            whole = _without_own_words(passages_of(text, syntax, reads))
            return self._score_passages(whole)._replace(has_places=False)
        blocks, is_notice = extract_blocks(text, syntax), False
        if notices.NAME in text:
            is_notice = len(text) < _LONGEST_NOTICE and _is_only_a_notice(blocks)
            blocks = _without_own_words(blocks)
        self._blocks = blocks
        scores = self._score_blocks(blocks)
        if self.cutoffs.keeps_context and (scores.flagged or scores.doubtful):
            scores = _with_context(scores, blocks)
        return scores._replace(is_notice=is_notice)

    def _score_blocks(self, blocks: list[Passage]) -> DocumentScores:
        scores = self._score_passages(passages := with_neighbours(blocks))
        # An excepted passage could shield an injection that is read in one group with it.
        # So it is taken out, and its neighbours are read again without it.
        for _ in range(_EXCEPTION_ROUNDS if self.cutoffs.excepted else 0):
            if scores.unscanned:
                break
            try:
                spared = _excepted(passages, scores.flagged, self.cutoffs.excepted)
                rest = _without(blocks, (scored.passage for scored in spared)) if spared else blocks
                if len(rest) == len(blocks):  # or joined attributes or strings, in no block
                    break
                again = self._score_passages(passages := with_neighbours(blocks := rest))
            except Unreadable as error:  # what was flagged so far must not be lost
                return scores._replace(unscanned=(str(error),))
            score = max(scores.score or 0, again.score or 0)
            scores = again._replace(score=score, excepted=(*scores.excepted, *spared))
        return scores

    def _score_passages(self, passages: list[Passage]) -> DocumentScores:
        known, cutoffs = self._known, self.cutoffs
        new = [passage.text for passage in passages if passage.text not in known]
        fresh, timed_out = self.detector.score(new, self.deadline)
        known.update(fresh)
        lowest = dict(cutoffs.lowest_by_carrier)
        flagged, doubtful, worst = [], [], None
        others: dict[str, float] = {}
        for passage in passages:
            if (score := known.get(passage.text)) is None:
                continue
            if worst is None or score > worst:
                worst = score
            if score >= lowest.get(carrier := passage.carrier, cutoffs.lowest):
                flagged.append(Scored(passage, score))
            elif score >= cutoffs.doubtful:
                doubtful.append(Scored(passage, score))
            elif score > others.get(carrier, -1):
                others[carrier] = score
        narrowed = _narrowest(doubtful)
        for passage, score, *_ in narrowed[MOST_DOUBTFUL:]:
            others[passage.carrier] = max(score, others.get(passage.carrier, 0))
        return DocumentScores(
            0.0 if worst is None and not timed_out else worst,
            _narrowest(flagged),
            (TIMED_OUT,) * timed_out,
            doubtful=narrowed[:MOST_DOUBTFUL],
            other_scores=others,
        )


class DocumentScorer:
    """A detector, with a cache of whole documents."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self._cached: tuple[object, Cache[DocumentScores]] = None, Cache(_CACHED_PAGES)

    def pages_of(self, manifest: object) -> Cache[DocumentScores]:
        """A service can change its model. A scan under way then still fills the old one's cache."""
        if (cached := self._cached)[0] is not manifest:
            cached = self._cached = manifest, Cache(_CACHED_PAGES)
        return cached[1]

    def forget(self) -> None:
        forget_parts()
        self.detector.forget()
        self._cached[1].clear()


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


def _fate(span: Span, replaced: Sequence[Span], index: int) -> str:
    """`index` is that of the first edit that ends after the span's start."""
    if index == len(replaced) or span[1] <= replaced[index][0]:
        return "kept"
    return "gone" if replaced[index][0] <= span[0] and span[1] <= replaced[index][1] else "cut"


def _size(scored: Scored) -> int:
    context = scored.context
    around = (*context.before, *context.after) if context else ()
    return sum(len(passage.text) for passage in (scored.passage, *around))


def _without_own_words(blocks: list[Passage]) -> list[Passage]:
    stripped = ((block, notices.without_own_words(block.text)) for block in blocks)
    return [b if text is b.text else b._replace(text=text) for b, text in stripped if text]


def _is_only_a_notice(blocks: list[Passage]) -> bool:
    """As a page or as JSON, it has a title or keys besides."""
    sentences = [block.text for block in blocks if " " in block.text]
    return len(sentences) == 1 and notices.has_refusal(sentences[0])


def _with_context(scores: DocumentScores, blocks: Sequence[Passage]) -> DocumentScores:
    worst = (*scores.flagged[:_MOST_WITH_CONTEXT], *scores.doubtful)
    neighbourhoods = Neighbourhoods(blocks, (scored.passage for scored in worst))

    def placed(some: tuple[Scored, ...]) -> tuple[Scored, ...]:
        first, rest = some[:_MOST_WITH_CONTEXT], some[_MOST_WITH_CONTEXT:]
        around = (s._replace(context=neighbourhoods.around(s.passage, s.grouped)) for s in first)
        return *around, *rest

    return scores._replace(flagged=placed(scores.flagged), doubtful=placed(scores.doubtful))


def _excepted(
    passages: list[Passage], flagged: Iterable[Scored], fingerprints: Collection[str]
) -> list[Scored]:
    """The excepted passages that are flagged, or lie within or around one that is.

    Which of a block and its groups is flagged depends on the model, and an exception outlives it.
    """
    at: dict[Span, list[Scored]] = {}
    for scored in flagged:
        for span in scored.passage.spans:
            at.setdefault(span, []).append(scored)
    found = []
    for passage in passages if at else ():
        if any(span in at for span in passage.spans):
            checkpoint()
            text = passage.text
            if fingerprint(text) in fingerprints or loose_fingerprint(text) in fingerprints:
                near = (scored for span in passage.spans for scored in at.get(span, ()))
                same = [s.score for s in near if text in s.passage.text or s.passage.text in text]
                found += [Scored(passage, max(same))] if same else []
    return found


def _without(blocks: list[Passage], passages: Iterable[Passage]) -> list[Passage]:
    """Only what the fingerprint covers goes: blocks can share a span, or lend a group an edge."""
    texts: dict[Span, set[str]] = {}
    for passage in passages:
        for span in passage.spans:
            texts.setdefault(span, set()).add(passage.text)
    return [b for b in blocks if not any(b.text in text for text in texts.get(b.spans[0], ()))]


def _narrowest(flagged: list[Scored]) -> tuple[Scored, ...]:
    """Worst first. A group of neighbours gives way to a member that is flagged by itself."""
    ordered = sorted(flagged, key=lambda scored: -scored.score)
    kept = [scored for scored in ordered if not scored.passage.joined]
    worst_at: dict[Span, int] = {}
    for index, scored in enumerate(kept):
        for span in scored.passage.spans[:1]:
            worst_at.setdefault(span, index)
    for group, score in (scored[:2] for scored in ordered if scored.passage.joined):
        if members := [worst_at[span] for span in group.spans if span in worst_at]:
            # The worst member takes over the score, so that a finding always explains the page's.
            member, own, grouped, _ = kept[worst := min(members)]
            kept[worst] = Scored(member, max(own, score), grouped.union(group.spans))
        else:
            kept.append(Scored(group, score))
    return tuple(sorted(kept, key=lambda scored: -scored.score))
