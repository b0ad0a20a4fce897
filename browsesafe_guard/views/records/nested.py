"""Records of a document that lies inside another, such as a page in a JSON string."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import groupby

from browsesafe_guard.views.embedded import (
    DEEPEST_NESTING,
    JSON_STRING,
    Embedded,
    Escaping,
    is_one_block,
)
from browsesafe_guard.views.encoded_file import EncodedFile, encoded_file, written
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.records.cut import MANY, Cut, Edit, Evidence, Finder, edited
from browsesafe_guard.views.syntaxes import syntax_of

_LONG_TEXT = 4000  # characters; a shorter one is taken for a single message

Inner = Embedded | EncodedFile


class Nested:
    """The documents inside one source, each parsed once."""

    def __init__(self, source: str, finder_of: Callable[[str, str, int], Finder], depth: int):
        self._source, self._finder_of, self._depth = source, finder_of, depth
        self._known: dict[Span, tuple[Inner, str, Finder] | None] = {}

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

    def encoded(self, edits: list[Edit]) -> list[Edit]:
        """Of edits in order, those inside one file in base64 become one that writes it again."""
        files = {p: o[0] for p, o in self._known.items() if o and isinstance(o[0], EncodedFile)}
        places = sorted(files)

        def place_of(edit: Edit) -> Span | None:
            start, end = span = edit[0]
            index = bisect_right(places, start, key=lambda place: place[0]) - 1
            is_inside = index >= 0 and end <= places[index][1] and span != places[index]
            return places[index] if is_inside else None

        result: list[Edit] = []
        for place, some in groupby(edits, place_of):
            if place is None:
                result += some
            else:
                file = files[place]
                inner = [(file.inner(span), text) for span, text in some]
                result.append((place, written(edited(file.text, inner))))
        return result

    def _open(self, place: Span, escaping: Escaping) -> tuple[Inner, str, Finder] | None:
        if place not in self._known:
            may_be_file = escaping is JSON_STRING and not self._depth
            file = encoded_file(self._source, place) if may_be_file else None
            inner = file or Embedded(self._source, place, escaping)
            self._known[place] = None
            if self._depth < DEEPEST_NESTING and not is_one_block(inner.text):
                syntax = syntax_of(inner.text, "text")
                finder = self._finder_of(inner.text, syntax, self._depth + 1)
                self._known[place] = inner, syntax, finder
        return self._known[place]


def _outer(inner: Inner, edits: list[Edit]) -> list[Edit]:
    return [(inner.outer(span), inner.escaping.encode(text)) for span, text in edits]
