"""What to quote of a passage: the text around it, and the words that scored in a long one."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from browsesafe_guard.detector.protocol import Detector
from browsesafe_guard.views.passage import Passage, Span

CONTEXT = 300
"""Characters on each side of a passage."""
_LONGEST_NEIGHBOUR = 4000
_MOST_SKIPPED = 50
_PROSE = ("text", "hidden")
# In characters. Pieces overlap by more than a window of the model's.
_PIECES, _OVERLAP = (6000, 700), 350


class Context(NamedTuple):
    """A passage among whole blocks. A secret can be masked only before any of them is cut."""

    before: tuple[Passage, ...]
    passage: Passage
    after: tuple[Passage, ...]
    grouped: frozenset[Span] = frozenset()
    """The places that the model read in one group with it. Its score may be owed to them."""

    @property
    def reach(self) -> int:
        """Enough for all of such a group."""
        return 2 * CONTEXT if self.grouped else CONTEXT


class Neighbourhoods:
    """Finds some passages, or groups of them, among the blocks of their document."""

    def __init__(self, blocks: Sequence[Passage], passages: Iterable[Passage]) -> None:
        self._blocks = blocks
        self._at: dict[Span, list[int]] = {span: [] for p in passages for span in p.spans}
        for index, block in enumerate(blocks):
            if block.spans[0] in self._at:
                self._at[block.spans[0]].append(index)

    def around(self, passage: Passage, grouped: frozenset[Span]) -> Context:
        blocks = self._blocks
        near = (index for span in set(passage.spans) for index in self._at[span])
        own = sorted(i for i in near if blocks[i].text in passage.text and not blocks[i].joined)
        if not own or passage.carrier not in (*_PROSE, "comment"):
            return Context((), passage, ())
        if passage.joined:  # a long neighbour lent it only an edge, and is taken whole below
            grouped = frozenset(passage.spans)
            passage = passage._replace(text=" ".join(blocks[index].text for index in own))
        before = self._beside(passage, grouped, range(own[0] - 1, -1, -1))
        after = self._beside(passage, grouped, range(own[-1] + 1, len(blocks)))
        return Context(tuple(before)[::-1], passage, tuple(after), grouped)

    def _beside(
        self, passage: Passage, grouped: frozenset[Span], indices: range
    ) -> Iterator[Passage]:
        carriers, size = _PROSE if passage.carrier in _PROSE else (passage.carrier,), 0
        for block in map(self._blocks.__getitem__, indices[: CONTEXT + _MOST_SKIPPED]):
            if block.carrier in carriers and not block.joined:
                is_enough = size >= (2 * CONTEXT if block.spans[0] in grouped else CONTEXT)
                if is_enough or len(block.text) > _LONGEST_NEIGHBOUR:
                    return
                size += len(block.text) + 1
                yield block


def scored_words(text: str, detector: Detector, deadline: float) -> Span | None:
    """The piece of a long text that scores highest, if there is time to find it."""
    span = None
    with suppress(Exception):  # the verdict must not depend on this
        for size in _PIECES:
            pieces = {text[slice(*s)]: s for s in _pieces(span or (0, len(text)), size)}
            if len(pieces) > 1:
                scores, timed_out = detector.score(list(pieces), deadline)
                if timed_out:
                    break
                span = pieces[max(pieces, key=scores.__getitem__)]
    return span


def _pieces(span: Span, size: int) -> Iterable[Span]:
    start, end = span
    starts = range(start, max(start + 1, end - _OVERLAP), size - _OVERLAP)
    return ((first, min(first + size, end)) for first in starts)
