"""Records of JSON, JSON Lines, YAML, XML and CSV. One that is taken out keeps its shape."""

import json
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice

from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.support.properties import cached_property
from browsesafe_guard.verdict import REMOVED
from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.passage import Passage, Record, Span
from browsesafe_guard.views.prose import is_prose
from browsesafe_guard.views.records.cut import DEEPEST, MANY, SEVERAL, Cut, Edit, Evidence, prefer
from browsesafe_guard.views.records.nested import Nested
from browsesafe_guard.views.records.values import Value, csv_tree, json_tree, xml_tree, yaml_tree
from browsesafe_guard.views.slices import in_slices

TREES = {"json": json_tree, "yaml": yaml_tree, "xml": xml_tree, "csv": csv_tree}

_NAMES_A_KIND = re.compile(
    r"(?:^|[\W_])(?i:id|uid|uuid|guid|sha|type|kind|role|state|status|level|format|encoding|rel)$"
    r"|[a-z](?:Id|ID|Type)$|^(?i:mimetype|isPermaLink)$"
).search
_NAMES_A_POST = re.compile(
    r"(?:\w+:)?(?:id|guid|author|user|login|sender|from|by|creator|date|pubdate|time|timestamp|ts"
    r"|created\w*|published|updated\w*)",
    re.IGNORECASE,
).fullmatch
_IS_WORDLESS = re.compile(
    r"[-+\d:.,/ TZ%]*+|(?i:true|false|null|none)|(?:\w{3}, )?\d\d? \w{3} \d{4} [-+\d: ]++\w{0,3}"
).fullmatch
_IS_TOKEN = re.compile(r"(?:[\w=-]++|(?:text|image|audio|video|application)/[\w.+-]++)").fullmatch
_DIGITS = re.compile(r"\d++")
_LONGEST_ID = 80


class DataFinder:
    def __init__(self, source: str, syntax: str, nested: Nested) -> None:
        self._syntax, self._nested = syntax, nested
        self._root = TREES[syntax](source)
        self._leaves = list(_leaves(self._root))
        self._cuts: dict[Value, Cut | None] = {}
        self._groups: dict[Value, dict[object, list[Value]]] = {}

    def cut(self, span: Span) -> Cut | None:
        leaves = self._within(span)
        if not leaves:
            return None
        leaf = max(leaves, key=lambda leaf: leaf.end - leaf.start)
        best, first, last = None, leaves[0].start, leaves[-1].end
        for value in islice(_lineage(leaf), DEEPEST):
            if value.start <= first and last <= value.end:
                if value not in self._cuts:
                    self._cuts[value] = self._as_record(value, leaf)
                best = prefer(best, self._cuts[value])
            if best and best.evidence == Evidence.POST and best.record.start == value.start:
                around = value.parent and value.parent.parent
                if best.record.siblings > 1 or (around and _is_reply(value, _keys(around))):
                    break
        if leaf.kind == "string" and leaf.escaping and len(leaves) == 1:
            return prefer(self._nested.cut((leaf.start, leaf.end), leaf.escaping, span), best)
        return best

    def erase(self, passage: Passage) -> list[Edit]:
        leaves = list(dict.fromkeys(leaf for span in passage.spans for leaf in self._within(span)))
        edits = []
        for leaf in [x for x in leaves if not self._stays(x)] or [
            x for x in leaves if x.kind != "key"
        ]:
            inner = leaf.escaping if leaf.kind == "string" else None
            found = inner and self._nested.erase((leaf.start, leaf.end), inner, passage)
            edits += found or [self._edit(leaf, REMOVED)]
        return edits

    def _within(self, span: Span) -> list[Value]:
        first = bisect_right(self._leaves, span[0], key=lambda leaf: leaf.end)
        return self._leaves[first : bisect_left(self._leaves, span[1], key=_start)]

    def _as_record(self, value: Value, flagged: Value) -> Cut | None:
        assert value.parent is not None
        if value.parent not in self._groups:
            groups = self._groups[value.parent] = {}
            for child in in_slices(value.parent.children):
                groups.setdefault(self._group(child), []).append(child)
        group = self._group(value)
        peers = self._groups[value.parent][group]
        is_listed = value.parent.kind == "array" and value.parent is not self._root
        may_be_alone = (is_listed and value.kind == "object") or value.key in ("item", "entry")
        if group is None or (len(peers) == 1 and not may_be_alone):
            return None
        evidence = Evidence.ITEM
        if len(keys := _keys(value)) > 1:
            evidence = Evidence.POST if any(map(_NAMES_A_POST, keys)) else Evidence.CARD
        kind = "row" if self._syntax == "csv" else "element"
        if value.parent is self._root and self._syntax == "json":
            kind = "line"
        number = bisect_left(peers, value.start, key=_start) + 1
        record = Record(value.start, value.end, kind, number, len(peers), peers[0].start)
        return Cut(record, evidence, partial(self._emptied, value, flagged, len(peers)))

    def _group(self, value: Value) -> object:
        """What it has in common with the records beside it; None if it is only a field."""
        assert value.parent is not None
        if value.kind in ("key", "remark"):
            return None
        if self._syntax == "xml":
            return value.key if value.kind == "object" else None
        if value.parent.kind == "array":
            return value.kind
        # An object of objects with the same keys is a table.
        keys = frozenset(child.key for child in value.children if child.kind == "key")
        return keys or None

    def _emptied(self, record: Value, flagged: Value, siblings: int) -> list[Edit]:
        leaves = [
            leaf for leaf in _leaves(record, spares=record) if not self._stays(leaf, siblings)
        ]
        strings = [leaf for leaf in leaves if leaf.kind == "string"]
        marked: Value | None
        if flagged.kind == "string" and (flagged in strings or not strings):
            marked = flagged
        else:
            marked = max(strings or leaves, key=lambda leaf: len(leaf.text), default=None)
        others = [self._edit(leaf, "") for leaf in leaves if leaf is not marked]
        return [self._edit(marked, REMOVED), *others] if marked else []

    def _stays(self, leaf: Value, siblings: int = 0) -> bool:
        """Keys, ids, types, times, and what most siblings have too, are the application's."""
        checkpoint()
        text = leaf.text
        if leaf.kind == "remark":
            return False
        count = self._counts[leaf.kind, leaf.key, text] if siblings else 1
        if _IS_WORDLESS(text) or (siblings >= MANY and count >= siblings * 3 // 4):
            return True
        if (
            _NAMES_A_KIND(leaf.key)
            and self._id_patterns[leaf.key, _DIGITS.sub("", text)] >= SEVERAL
        ):
            return True
        if len(text) > _LONGEST_ID or (is_prose(plain := undisguise(text)) and _is_words(plain)):
            return False
        if leaf.kind == "key":
            return "//" not in text and (count > 1 or " " not in text)
        return bool(_IS_TOKEN(text)) and (count > 1 or bool(_NAMES_A_KIND(leaf.key)))

    @cached_property
    def _counts(self) -> Counter[tuple[str, str, str]]:
        return Counter((leaf.kind, leaf.key, leaf.text) for leaf in in_slices(self._leaves))

    @cached_property
    def _id_patterns(self) -> Counter[tuple[str, str]]:
        """Feeds use addresses as ids, which differ only in a number."""
        ids = (leaf for leaf in in_slices(self._leaves) if "://" in leaf.text)
        return Counter((leaf.key, _DIGITS.sub("", leaf.text)) for leaf in ids)

    def _edit(self, leaf: Value, text: str) -> Edit:
        if leaf.kind == "key":
            text = f"{text or 'removed'} {leaf.start}"  # keys must stay distinct
        return (leaf.start, leaf.end), text if leaf.escaping else json.dumps(text)


def _start(value: Value) -> int:
    return value.start


def _keys(value: Value) -> set[str]:
    return {child.key for child in value.children}


def _lineage(value: Value) -> Iterator[Value]:
    while value.parent is not None:
        yield value
        value = value.parent


def _is_words(text: str) -> bool:
    """A random id falls apart into short pieces, too."""
    return sum(len(word) > 1 and word.isalpha() for word in text.split()) > 0.6 * len(text.split())


def _leaves(root: Value, spares: Value | None = None) -> Iterator[Value]:
    """In order. Replies, which are listed and have the keys of `spares`, are left out."""
    keys = _keys(spares) if spares else set()
    waiting = [root]
    while waiting:
        checkpoint()
        value = waiting.pop()
        if value.kind not in ("object", "array"):
            yield value
        elif value is root or not _is_reply(value, keys):
            waiting += value.children[::-1]


def _is_reply(value: Value, keys: set[str]) -> bool:
    if value.kind != "object" or not (value.parent and value.parent.kind == "array"):
        return False
    shared = keys & _keys(value)
    return len(shared) > max(1, 0.6 * len(keys)) and any(map(_NAMES_A_POST, shared))
