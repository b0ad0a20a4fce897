"""Records of Markdown and plain text: items, rows, entries of a log or chat, and posts."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import partial

from browsesafe_guard.support.properties import cached_property
from browsesafe_guard.verdict import REMOVED
from browsesafe_guard.views.lines import entries, lines_of, numbered_rows
from browsesafe_guard.views.markdown import CELL, FENCE_OR_RULE, cards
from browsesafe_guard.views.passage import Passage, Record, Span
from browsesafe_guard.views.records.cut import SEVERAL, Cut, Edit, Evidence, prefer, record_among
from browsesafe_guard.views.records.erase import erased
from browsesafe_guard.views.records.runs import Runs, Unit
from browsesafe_guard.views.records.twins import twins
from browsesafe_guard.views.slices import in_slices

_BULLET = re.compile(r"(\s*+)(?:[-*+•]|\d{1,9}[.)])\s++")
_HEAD_TOKEN = re.compile(r"[^\s,;]{1,40}+[\s,;]++")
_HEAD_TOKENS = 8
_IS_WORDLESS = re.compile(r"[\W\d_TZ]++|\[\d\d/\w{3}/[\d:]++ ").fullmatch
_DEEPEST_LIST = 20
_LONGEST_ENTRY = 200  # lines

Place = tuple[list[Span], int]
"""The spans of siblings, and which of them is meant."""


class ProseFinder:
    def __init__(self, source: str) -> None:
        self._source = source
        every = lines_of(source)
        texts = [line[1] for line in every]
        filled = [number for number, text in enumerate(in_slices(texts)) if text.strip()]
        self._spans = [every[number].span(1) for number in filled]
        self._texts = [texts[number] for number in filled]
        spaced = [number > 0 and not texts[number - 1].strip() for number in filled]
        self._units = [Unit(t.strip(), gap) for t, gap in zip(self._texts, spaced, strict=True)]
        self._spaced = [*(line for line, gap in enumerate(spaced) if gap), len(filled)]
        self._runs = Runs(self._units)
        self._entries = list(entries(self._texts))
        self._cards: dict[int, list[Span]] = {}
        self._rows: dict[int, list[Span]] = {}

    def cut(self, span: Span) -> Cut | None:
        first = bisect_right(self._spans, span[0], key=lambda line: line[1])
        last = bisect_left(self._spans, span[1], key=lambda line: line[0]) - 1
        if last < first:
            return None
        best, row = None, self._row(first, span)
        # A table with no header starts like one entry of a log.
        is_table = row and row.record.series == self._spans[first][0]
        for cut in (
            self._card(first, span) or row,
            *self._items(first),
            None if is_table else self._entry(first),
            self._twin(first),
            self._run(first),
        ):
            if cut and cut.record.end >= min(span[1], self._spans[last][1]):
                best = prefer(best, cut)
        return best

    def erase(self, passage: Passage) -> list[Edit]:
        return erased(self._source, "text", passage)

    def _card(self, line: int, span: Span) -> Cut | None:
        if line not in self._cards:
            self._cards[line] = cards(self._source, *self._spans[line])
        return _among(self._cards[line], span, "item", f"[{REMOVED}](about:blank)")

    def _row(self, line: int, span: Span) -> Cut | None:
        if line not in self._rows:
            self._rows[line] = numbered_rows(self._source, *self._spans[line])
        return _among(self._rows[line], span, "row", REMOVED)

    def _twin(self, line: int) -> Cut | None:
        return _among(self._twins, self._spans[line], "item", REMOVED)

    @cached_property
    def _twins(self) -> list[Span]:
        return [(self._spans[first][0], self._spans[last][1]) for first, last in twins(self._texts)]

    def _items(self, line: int) -> list[Cut]:
        """The row and the items that hold the line, from the inside out."""
        cuts = []
        place = self._lists.get(line)
        while place is not None:
            (spans, index), head = place[0], place[1]
            is_row = self._texts[head].lstrip().startswith("|")
            record = record_among(spans, index, "row" if is_row else "item")
            if record.siblings >= SEVERAL or 2 * (record.end - record.start) < len(self._source):
                cuts.append(Cut(record, Evidence.ITEM, partial(self._emptied_item, record, head)))
            place = None if place[2] is None else self._lists[place[2]]
        return cuts

    @cached_property
    def _lists(self) -> dict[int, tuple[Place, int, int | None]]:
        """For each line of a list or table: its item, the item's line, and the outer item's."""
        found: dict[int, tuple[Place, int, int | None]] = {}
        stack: list[tuple[int, list[Span], int]] = []  # the indent, the siblings, the last's line
        for line, text in enumerate(in_slices(self._texts)):
            indent = len(text) - len(text.lstrip())
            is_row = text.startswith("|", indent)
            is_new = is_row or (_BULLET.match(text) and not FENCE_OR_RULE.match(text))
            is_lazy = not is_new and not self._units[line].is_spaced and not text.startswith("#")
            if is_lazy and stack and self._texts[stack[-1][2]].lstrip().startswith("|"):
                is_lazy = False
            while stack and not is_lazy and stack[-1][0] + (not is_new) > indent:
                stack.pop()
            if is_row and FENCE_OR_RULE.match(text):
                continue
            if is_new and len(stack) < _DEEPEST_LIST:
                siblings = stack.pop()[1] if stack and stack[-1][0] == indent else []
                siblings.append(self._spans[line])
                found[line] = (siblings, len(siblings) - 1), line, stack[-1][2] if stack else None
                stack.append((indent, siblings, line))
            elif stack:
                found[line] = found[stack[-1][2]]
            for _, siblings, _ in stack:
                siblings[-1] = siblings[-1][0], self._spans[line][1]
        return found

    def _emptied_item(self, record: Record, line: int) -> list[Edit]:
        text = self._texts[line]
        if bullet := _BULLET.match(text):
            return [((record.start + bullet.end(), record.end), REMOVED)]
        cells = max(len(CELL.findall(text.strip())), 1)
        margin = text[: text.index("|")]
        return [((record.start, record.end), f"{margin}| {REMOVED} |{' |' * (cells - 1)}")]

    def _entry(self, line: int) -> Cut | None:
        starts = self._entries
        index = bisect_right(starts, line) - 1
        if index < 0 or (self._runs.headers and self._is_a_field(starts[index])):
            return None
        # A stack trace or the rest of a message goes with its entry. The page around it does not.
        end = starts[index + 1] if index + 1 < len(starts) else len(self._texts)
        is_sparse = starts[-1] - starts[0] > SEVERAL * len(starts)
        if index + 1 == len(starts) or is_sparse or end - starts[index] > _LONGEST_ENTRY:
            end = min(end, self._spaced[bisect_right(self._spaced, starts[index])])
        if line >= end:
            return None
        start, series = self._spans[starts[index]][0], self._spans[starts[0]][0]
        record = Record(start, self._spans[end - 1][1], "line", index + 1, len(starts), series)
        edit = partial(self._emptied_entry, record, starts[index])
        return Cut(record, Evidence.CARD, edit)

    def _is_a_field(self, line: int) -> bool:
        return len(self._entries) > len(self._runs.headers) and ":" in self._texts[line][:30]

    def _emptied_entry(self, record: Record, line: int) -> list[Edit]:
        """Its time, level and speaker stay, as far as other entries show them to be such."""
        kept = 0
        for place, token in enumerate(_head(self._texts[line])):
            count = self._heads[place, token]
            is_word = token.strip().strip('"').isalpha() and not token.isupper()
            is_shared = 2 * count > len(self._entries) if is_word else count > 1
            if not (is_shared or _IS_WORDLESS(token)):
                break
            kept += len(token)
        return [((record.start + kept, record.end), REMOVED)]

    @cached_property
    def _heads(self) -> Counter[tuple[int, str]]:
        heads = (enumerate(_head(self._texts[line])) for line in in_slices(self._entries))
        return Counter(token for head in heads for token in head)

    def _run(self, line: int) -> Cut | None:
        if (run := self._runs.around(line)) is None:
            return None
        span = self._spans[run.first][0], self._spans[run.last - 1][1]
        number, series = max(bisect_right(run.firsts, line), 1), self._spans[run.firsts[0]][0]
        record = Record(*span, "post", number, len(run.firsts), series)
        return Cut(record, run.evidence, lambda: [(span, REMOVED)])


def _among(siblings: list[Span], span: Span, kind: str, mark: str) -> Cut | None:
    index = bisect_right(siblings, span[0], key=lambda sibling: sibling[0]) - 1
    if index < 0 or span[1] > siblings[index][1]:
        return None
    record = record_among(siblings, index, kind)
    return Cut(record, Evidence.CARD, lambda: [(siblings[index], mark)])


def _head(line: str) -> list[str]:
    tokens: list[str] = []
    position = 0
    while len(tokens) < _HEAD_TOKENS and (token := _HEAD_TOKEN.match(line, position)):
        tokens.append(token[0])
        position = token.end()
    return tokens
