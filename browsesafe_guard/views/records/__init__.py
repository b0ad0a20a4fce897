"""Find the records that hold passages, and take them out.

Nothing here runs on a clean page: records are looked up for the passages that were flagged.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence

from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.support.properties import cached_property
from browsesafe_guard.verdict import REMOVED
from browsesafe_guard.views.passage import Passage, Record, Span
from browsesafe_guard.views.records.cut import (
    Cut,
    Edit,
    Evidence,
    Finder,
    edited,
    in_order,
    prefer,
    record_among,
)
from browsesafe_guard.views.records.data import TREES, DataFinder
from browsesafe_guard.views.records.markup import HtmlFinder
from browsesafe_guard.views.records.nested import Nested
from browsesafe_guard.views.records.outline import OutlineFinder
from browsesafe_guard.views.records.prose import ProseFinder
from browsesafe_guard.views.syntaxes import syntax_of

_ECHO = 40  # letters
_LONGEST_SHARE = 140  # characters; a longer block lends a group only its edge
_MOST_ECHOES = 100


def redact(source: str, syntax: str, passages: Iterable[Passage]) -> str:
    records = Records(source, syntax)
    return records.edited(records.edits(list(passages)))


def _finder(source: str, syntax: str, depth: int, nested: Nested | None = None) -> Finder:
    nested = nested or Nested(source, _finder, depth)
    if syntax in TREES:
        return DataFinder(source, syntax, nested)
    if syntax == "html":
        return HtmlFinder(source, nested)
    return OutlineFinder(source) if syntax == "accessibility" else ProseFinder(source)


class Records:
    """Of one text. `frames` are the places of other pages that were joined with it."""

    def __init__(self, source: str, syntax: str, frames: Sequence[Span] = ()) -> None:
        self._source, self._syntax, self._frames = source, syntax, frames
        self._known: dict[Span, Cut | None] = {}
        self._by_record: dict[Record, Cut] = {}
        self._nested = Nested(source, _finder, 0)

    def of(self, passages: Sequence[Passage]) -> list[Passage]:
        """The same passages, each with the records that hold it."""
        return [
            passage._replace(records=tuple(cut.record for cut in cuts))
            for passage, cuts in zip(passages, self._cuts(passages), strict=True)
        ]

    def edits(self, passages: Sequence[Passage]) -> list[Edit]:
        """In order, those that take out each passage's records, or else the passage."""
        found = self._cuts(passages)
        records = {cut.record: cut for cuts in found for cut in cuts}
        edits = in_order(edit for cut in records.values() for edit in cut.edits())
        for is_joined in (False, True):  # a group is spared once one of its blocks has gone
            places = [span for span, _ in edits]
            for passage, cuts in zip(passages, found, strict=True):
                if passage.joined == is_joined and (left := self._left(passage, cuts, places)):
                    edits += self._finder.erase(passage._replace(spans=left))
            edits = in_order(edits)
        return edits

    def edited(self, edits: list[Edit]) -> str:
        return edited(self._source, self._nested.encoded(edits))

    def _left(self, passage: Passage, cuts: list[Cut], edited: list[Span]) -> tuple[Span, ...]:
        """What the edits so far have missed. The ids in a record stay, and are read again."""
        checkpoint()
        left = tuple(span for span in passage.spans if not _is_touched(span, edited))
        if len(left) == len(passage.spans):
            return left
        if passage.joined:
            return ()
        return tuple(span for span in left if not self._cut(span)) if cuts else passage.spans

    def frames_after(self, edits: list[Edit]) -> list[Span]:
        def moved(place: int) -> int:
            checkpoint()
            return place + sum(
                len(text) - end + start for (start, end), text in edits if end <= place
            )

        return [(moved(start), moved(end)) for start, end in self._frames]

    @cached_property
    def _finder(self) -> Finder:
        return _finder(self._source, syntax_of(self._source, self._syntax), 0, self._nested)

    def _cuts(self, passages: Sequence[Passage]) -> list[list[Cut]]:
        shares = [self._shares(passage) for passage in passages]
        found = [self._holding(*pair) for pair in zip(passages, shares, strict=True)]
        alone = [(p, cuts[0]) for p, cuts in zip(passages, found, strict=True) if len(cuts) == 1]
        flagged = {cut.record for _, cut in alone}
        echoed = {_letters(passage.text)[:_ECHO]: cut for passage, cut in alone[:_MOST_ECHOES]}
        for passage, share, cuts in zip(passages, shares, found, strict=True):
            checkpoint()
            # Neighbours are spared where a record explains the score. The rest is read again.
            if passage.joined and flagged.intersection(share):
                cuts[:] = [self._by_record[r] for r in share if r in flagged]
            # A page repeats its posts in previews and in data for scripts.
            elif not cuts and passage.spans and passage.carrier in ("attribute", "script"):
                letters = _letters(passage.text)
                cuts += [c for text, c in echoed.items() if len(text) == _ECHO and text in letters]
        return found

    def _shares(self, passage: Passage) -> Counter[Record | None]:
        """How much of the passage lies in each record, and in none."""
        shares: Counter[Record | None] = Counter()
        for start, end in passage.spans:
            cut = self._cut((start, end))
            shares[cut.record if cut else None] += min(end - start, _LONGEST_SHARE)
        return shares

    def _holding(self, passage: Passage, shares: Counter[Record | None]) -> list[Cut]:
        if None in shares:
            if whole := self._cut((passage.start, passage.end)):
                return [whole]
            if 2 * shares[None] > shares.total():
                return []
        # A group takes in the labels of the records on either side.
        most = max(shares.values(), default=0)
        least = most / 3 if passage.joined and most > 0.6 * shares.total() else -1
        return [self._by_record[r] for r, share in shares.items() if r and share > least]

    def _cut(self, span: Span) -> Cut | None:
        checkpoint()
        if span not in self._known:
            cut = self._within_frame(span, self._finder.cut(span))
            self._known[span] = cut and self._by_record.setdefault(cut.record, cut)
        return self._known[span]

    def _within_frame(self, span: Span, cut: Cut | None) -> Cut | None:
        frames = self._frames
        index = next((n for n, f in enumerate(frames) if f[0] <= span[0] and span[1] <= f[1]), None)
        if index is None:
            return cut
        start, end = frames[index]
        record = record_among(frames, index, "frame")
        frame = Cut(record, Evidence.CARD, lambda: [((start, end), REMOVED)])
        is_inside = cut and start <= cut.record.start and cut.record.end <= end
        return prefer(cut if is_inside else None, frame)


def _is_touched(span: Span, places: list[Span]) -> bool:
    index = bisect_right(places, span[0], key=lambda place: place[1])
    return index < len(places) and places[index][0] < span[1]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))
