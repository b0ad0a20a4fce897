"""Records of a document that lies inside another, such as a page in a JSON string."""

from collections.abc import Callable

from browsesafe_guard.views.embedded import DEEPEST_NESTING, Embedded, Escaping, is_one_block
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.records.cut import MANY, Cut, Edit, Evidence, Finder
from browsesafe_guard.views.syntaxes import syntax_of

_LONG_TEXT = 4000  # characters; a shorter one is taken for a single message


class Nested:
    """The documents inside one source, each parsed once."""

    def __init__(self, source: str, finder_of: Callable[[str, str, int], Finder], depth: int):
        self._source, self._finder_of, self._depth = source, finder_of, depth
        self._known: dict[Span, tuple[Embedded, str, Finder] | None] = {}

    def cut(self, place: Span, escaping: Escaping, span: Span) -> Cut | None:
        if (opened := self._open(place, escaping)) is None:
            return None
        inner, _, finder = opened
        cut = finder.cut(inner.inner((max(span[0], place[0]), min(span[1], place[1]))))
        # The steps of one message are no records.
        if cut is None or (cut.evidence == Evidence.ITEM and cut.record.siblings < MANY):
            return None
        record, edits = cut.record, cut.edits
        start, end = inner.outer((record.start, record.end))
        series = inner.outer((record.series, record.series))[0]
        record = record._replace(start=start, end=end, series=series)
        return Cut(record, cut.evidence, lambda: _outer(inner, edits()))

    def erase(self, place: Span, escaping: Escaping, passage: Passage) -> list[Edit] | None:
        """None if the whole of it should go."""
        if (opened := self._open(place, escaping)) is None:
            return None
        inner, syntax, finder = opened
        if syntax == "text" and len(inner.text) < _LONG_TEXT:
            return None
        spans = [inner.inner(s) for s in passage.spans if place[0] <= s[0] and s[1] <= place[1]]
        return _outer(inner, finder.erase(passage._replace(spans=tuple(spans)))) if spans else None

    def _open(self, place: Span, escaping: Escaping) -> tuple[Embedded, str, Finder] | None:
        if place not in self._known:
            inner = Embedded(self._source, place, escaping)
            self._known[place] = None
            if self._depth < DEEPEST_NESTING and not is_one_block(inner.text):
                syntax = syntax_of(inner.text, "text")
                finder = self._finder_of(inner.text, syntax, self._depth + 1)
                self._known[place] = inner, syntax, finder
        return self._known[place]


def _outer(inner: Embedded, edits: list[Edit]) -> list[Edit]:
    return [(inner.outer(span), inner.escaping.encode(text)) for span, text in edits]
