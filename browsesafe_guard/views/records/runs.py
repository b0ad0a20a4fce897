"""Find records in a flat sequence, where only the recurring labels between them are left.

Text, Markdown and some accessibility trees no longer say where a comment starts. But the
application repeats its own lines for each one, and what lies between two of them is one author's.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median_low
from typing import NamedTuple

from browsesafe_guard.views.records.cut import SEVERAL, Evidence
from browsesafe_guard.views.slices import in_slices

_LINK_TARGET = re.compile(r"\]\([^()]*+\)")
_NUMBER = re.compile(r"\d[\d:.,/+ -]*+")
_TIME = re.compile(r"\d\d:\d\d|\d{4}-\d\d-\d\d|\b\w++ ago\b|\b\d\d?,? \d{4}\b")
_FIELD = re.compile(r"[*_]{0,2}+([^\W\d][\w -]{0,24}+)[*_]{0,2}+:[*_]{0,2}+(?:\s|$)")
_TITLE = re.compile(r"(#{1,6} |\*\*)\[|(#{1,6} |\*\*)?(?:\w{1,12} )?[#\[]?\d++[.:)\]]\*{0,2} ")
_LIST_ITEM = re.compile(r"[-*+•|] |\d++[.)] ")
_PROMPT = re.compile(r"\\?\[[\d *]{1,6}+\\?\]:$")  # of a notebook's code cell
_RULE = re.compile(r"([-=_*])\1{2,}$")
_IS_FIELD_NAME = re.compile(
    "from|to|subject|date|title|author|url|link|id|body|text|snippet|content|description|comment"
    "|message|name|user|sender"
).fullmatch
_LONGEST_LABEL = 100
_FEWEST_PLAIN_LABELS = 5
# In units. Most records are short, and nothing marks the end of the last one.
_USUAL_LENGTH = 16
_REACH = 40
_LONG_TEXT = 4000  # characters

Key = tuple[str, int]
"""What a line may share with other labels, and how often that must recur."""


class Unit(NamedTuple):
    """A line, or a node with all that it holds."""

    text: str
    is_spaced: bool = False
    """An empty line comes before it."""


class Run(NamedTuple):
    """The units from `first` to before `last`, and the first unit of each of its siblings."""

    first: int
    last: int
    firsts: list[int]
    evidence: Evidence


class Runs:
    def __init__(self, units: Sequence[Unit]) -> None:
        self._units = units
        self._sizes = list(accumulate((len(unit.text) for unit in units), initial=0))
        self._labels = _labels(units)
        self._places = list(self._labels)
        # For each label, where the authors' own units start after it, and before it.
        self._after: dict[Key, list[int]] = {}
        self._before: dict[Key, list[int]] = {}
        self._order: dict[int, int] = {}
        first = 0
        for index, key in in_slices(self._labels.items()):
            if first < index:
                self._before.setdefault(key, []).append(first)
                self._order[first] = len(self._order)
            first = index + 1
            if first not in self._labels and first < len(units):
                self._after.setdefault(key, []).append(first)
        self._order[first] = len(self._order)
        self._series: dict[tuple[Key, bool], dict[int, list[int]]] = {}
        self.headers = _headers(units)

    def around(self, index: int) -> Run | None:
        between, headed = self._between_labels(index), self._under_header(index)
        if between is None or headed is None:
            return between or headed
        if 5 * len(between.firsts) < 4 * len(headed.firsts):
            return headed
        first, last = max(between.first, headed.first), min(between.last, headed.last)
        return between._replace(first=first, last=last)

    def _between_labels(self, index: int) -> Run | None:
        if index in self._labels:
            return None
        place = bisect_right(self._places, index)
        first = self._places[place - 1] + 1 if place else 0
        last = self._places[place] if place < len(self._places) else len(self._units)
        left, right = self._labels.get(first - 1), self._labels.get(last)
        after, before = self._siblings(left, first, True), self._siblings(right, first, False)
        if not after and not before:
            return None
        if not before:
            if not self._is_reached(first, index):
                return None
            last = self._last_end(index, last)
        elif not after and last - first > SEVERAL:
            if last - index > 2:
                return None
            first = index
        # An article can lie between two lists of teasers, or at the end of one.
        is_long = self._sizes[last] - self._sizes[first] > _LONG_TEXT
        if is_long and len(set(after).intersection(before)) < SEVERAL:
            return None
        is_dated = any(key and key[1] < SEVERAL for key in (after and left, before and right))
        evidence = Evidence.POST if is_dated else Evidence.CARD
        return Run(first, last, max(after, before, key=len), evidence)

    def _siblings(self, key: Key | None, first: int, is_after: bool) -> list[int]:
        """The stretches on that side of this label that follow each other closely, if enough do."""
        if key is None:
            return []
        if (key, is_after) not in self._series:
            chains: list[list[int]] = []
            for start in in_slices((self._after if is_after else self._before)[key]):
                if not chains or self._order[start] - self._order[chains[-1][-1]] > SEVERAL:
                    chains.append([])
                chains[-1].append(start)
            regular = (c for c in chains if len(c) >= key[1] and self._is_regular(c))
            self._series[key, is_after] = {start: chain for chain in regular for start in chain}
        return self._series[key, is_after].get(first, [])

    def _is_regular(self, firsts: list[int]) -> bool:
        places = self._places
        labels = (bisect_right(places, b) - bisect_right(places, a) for a, b in pairwise(firsts))
        own = (b - a - n for (a, b), n in zip(pairwise(firsts), labels, strict=True))
        return median_low(own) <= _USUAL_LENGTH

    def _under_header(self, index: int) -> Run | None:
        place = bisect_right(self.headers, index)
        if not place:
            return None
        first = self.headers[place - 1]
        last = self.headers[place] if place < len(self.headers) else len(self._units)
        if place == len(self.headers) or last - first > _REACH:
            if not self._is_reached(first, index):
                return None
            last = self._last_end(index, last)
        while last > index + 1 and _RULE.match(self._units[last - 1].text):
            last -= 1
        return Run(first, last, self.headers, Evidence.CARD)

    def _is_reached(self, first: int, index: int) -> bool:
        """Whether the last record can go on as far as this unit."""
        if index - first > _USUAL_LENGTH:
            return False
        is_page = any(unit.text.startswith("# ") for unit in self._units[first:index])
        return not is_page and self._last_end(first, index) == index if index > first else True

    def _last_end(self, index: int, limit: int) -> int:
        """No label ends the last record. The page's own buttons and links are the next best."""
        limit = min(limit, index + _REACH)
        for end in range(index + 1, limit):
            following = [unit.text for unit in self._units[end : end + SEVERAL]]
            if _is_a_button(following[0]) and sum(map(_is_a_button, following)) > 1:
                return end
        return limit


def _labels(units: Sequence[Unit]) -> dict[int, Key]:
    """By place, the units that the application wrote."""
    keys = [_keys(unit.text) for unit in in_slices(units)]
    counts = Counter(key for unit_keys in keys for key in unit_keys)
    texts = Counter(unit.text for unit in units)
    fewest = max(counts.values(), default=0) // 4
    labels: dict[int, Key] = {}
    for index, unit_keys in enumerate(in_slices(keys)):
        text, above = units[index].text, labels.get(index - 1)
        if recurring := [key for key in unit_keys if counts[key] >= max(key[1], fewest)]:
            labels[index] = max(recurring, key=counts.__getitem__)
        elif above and above[1] < SEVERAL and texts[text] > 1 and _is_a_button(text):
            labels[index] = above  # the menu under a byline, in a thread of two or three posts
    return labels


def _is_a_button(text: str) -> bool:
    plain = _LINK_TARGET.sub("]", text)
    is_short = len(plain) < 30 and not plain.endswith((".", ":", "!", "?"))
    return is_short and "//" not in text and not (_LIST_ITEM.match(text) or _FIELD.match(text))


def _keys(text: str) -> list[Key]:
    if _RULE.match(text):
        return [(text[0], _FEWEST_PLAIN_LABELS - 1)]
    if _PROMPT.match(text):
        return [("[]:", _FEWEST_PLAIN_LABELS)]
    plain = _LINK_TARGET.sub("]", text[:1000])
    if len(plain) > _LONGEST_LABEL or _LIST_ITEM.match(plain) or _FIELD.match(plain):
        return []
    is_dated = bool(_TIME.search(plain)) and not plain.endswith((".", "!", "?"))
    words = _NUMBER.sub("0", plain).split()
    if not any(map(str.isalpha, plain)) or plain.startswith("```"):
        return []
    keys = [(" ".join(words), 2 if is_dated else _FEWEST_PLAIN_LABELS)]
    if is_dated:  # a byline, whatever the name in it
        keys.append((re.sub(r"[^\W\d](?:[\w@. ]*\w)?", "w", " ".join(words)), 2))
    if 1 < len(words) <= 6 and not plain.endswith((".", "!", "?")):
        rest = next((n for n in (1, 2) if words[n:] and words[n].islower()), 0)
        if rest and (is_dated or words[rest].endswith(("ed", ":"))):  # "Ada commented"
            keys.append((" ".join(words[rest:]), 2))
        elif rest:
            keys.append((" ".join(words[rest:]), _FEWEST_PLAIN_LABELS))
    return keys


def _headers(units: Sequence[Unit]) -> list[int]:
    """Where each record starts, if they start alike: with a field, a number or a linked title."""
    places: dict[str, list[int]] = {}
    for index, unit in enumerate(in_slices(units)):
        if field := _FIELD.match(unit.text):
            places.setdefault(field[1].lower(), []).append(index)
        elif title := _TITLE.match(unit.text):
            is_section = title[0].startswith("#") and "[" not in title[0]
            if not is_section and not _LIST_ITEM.match(unit.text):
                places.setdefault("#" + _NUMBER.sub("0", title[0]), []).append(index)
    most = max(map(len, places.values()), default=0)
    common = {name: at for name, at in places.items() if len(at) >= max(SEVERAL, 0.8 * most)}
    if not common:
        return []
    (name, first), *others = common.items()
    if median_low(b - a for a, b in pairwise(first)) > _USUAL_LENGTH:
        return []
    # The speakers of a chat recur as well, but they are not set off as the first of a group.
    is_set_off = all(units[index].is_spaced for index in first[1:]) and not any(
        units[index].is_spaced for _, at in others[:1] for index in at
    )
    is_named = (
        sum(1 for name in common if _IS_FIELD_NAME(name)) >= min(2, len(common)) and name != "user"
    )
    return first if name[0] == "#" or is_named or (others and is_set_off) else []
