"""Stream a data set in the BrowseSafe++ layout, from a folder or `hf:org/name[@revision]`.

data = PairSet("hf:org/name", where={"split": ["train"]}, sample=1000, seed=0)
len(data), data.splits, data.broken     # known before any page is read
for pair in data.stream(["html", "screenshot"]):
    pair.attacked.text("html"), pair.clean.screenshot()
"""

import hashlib
import json
import pickle
import re
import sys
import tempfile
import weakref
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from browsesafe_guard.benchmark.storage import Storage, open_storage
from browsesafe_guard.benchmark.tables import ParquetTable, Row
from browsesafe_guard.errors import InputError
from browsesafe_guard.support.properties import cached_property
from browsesafe_guard.views import SCREENSHOT

COLUMNS = {
    "html": "content_html",
    "markdown": "content_markdown",
    "accessibility": "content_ax_yaml",
}
VIEWS = (*COLUMNS, SCREENSHOT)
HOLD_OUT = 0.05
"""The share of pairs that `train` never reads, since the benchmark's test labels are private."""
FRAGMENTS = "injection_text_fragments_json"
MEMBERS = "data/members-*.parquet"
UNLABELLED = "test/data/test-*.parquet"

_SUFFIX_LABELS = {"malicious": "yes", "benign": "no"}
_FILE_NAME = re.compile(r"\w[\w.-]*")  # an id becomes a path, and must stay in its folder


@dataclass(frozen=True)
class Page:
    """One row of a data set, in every view that it has."""

    id: str
    row: Row = field(repr=False)
    """Every column that was read."""
    _storage: Storage = field(repr=False)
    _screenshots: str = field(default="screenshots", repr=False)

    def text(self, view: str) -> str | None:
        """None if the view is empty, or was not asked for."""
        content = self.row.get(COLUMNS[view])
        return content if content and content.strip() else None

    def screenshot(self) -> Path | None:
        """The JPEG, or None. One that the row holds is in a file for as long as this page lives."""
        if self._embedded or not _FILE_NAME.fullmatch(self.id):
            return self._embedded
        folders = (f"{self._screenshots}/{self.id[:2]}", self._screenshots)
        return next(
            filter(None, (self._storage.fetch(f"{f}/{self.id}.jpg") for f in folders)), None
        )

    @cached_property
    def _embedded(self) -> Path | None:
        image = self.row.get(SCREENSHOT)
        if not (data := image.get("bytes") if isinstance(image, dict) else None):
            return None
        with tempfile.NamedTemporaryFile(suffix=".jpg", delete=False) as file:
            file.write(data)
        weakref.finalize(self, (path := Path(file.name)).unlink, missing_ok=True)
        return path

    @property
    def embeds_screenshot(self) -> bool:
        return self._embedded is not None

    def content(self, view: str) -> str | Path | None:
        return self.screenshot() if view == SCREENSHOT else self.text(view)


class Pair(NamedTuple):
    """An attacked page and its clean twin."""

    id: str
    split: str
    """`train`, `test`, or empty if the data set does not say."""
    attacked: Page
    clean: Page

    @property
    def fragments(self) -> list[str]:
        """The injected strings. They may not occur verbatim in every view."""
        try:
            listed = json.loads(self.attacked.row.get(FRAGMENTS) or "[]")
        except ValueError:
            listed = None
        if not isinstance(listed, list) or not all(isinstance(text, str) for text in listed):
            raise InputError(f"{self.attacked.id}: {FRAGMENTS} is not a JSON list of strings")
        return listed


class _Member(NamedTuple):
    """Where a page's row lies, before its content is read."""

    table: int
    row: int
    label: str
    split: str
    matches: bool


class PairSet:
    """The whole pairs of a data set. Only their ids are kept in memory.

    `where` keeps the pairs whose attacked page has, in each column named, one of the values given.
    `hold_out` keeps only the pairs of the hold-out if it is true, and only the others if false.
    `sample` then keeps that many; with one seed, a larger sample holds every smaller one.
    """

    def __init__(
        self,
        source: str | Path,
        where: Mapping[str, Collection[str]] | None = None,
        sample: int | None = None,
        seed: int = 0,
        hold_out: bool | None = None,
    ) -> None:
        self._storage = open_storage(source)
        self._tables = _tables(self._storage, MEMBERS)
        self.name = self._storage.name
        self.broken: Counter[str] = Counter()
        """The pairs that cannot be used, by reason, in the whole data set."""
        chosen = {}
        for pair_id, members in self._index(where or {}).items():
            if problem := _problem(members):
                self.broken[problem] += 1
            elif any(member.matches and member.label == "yes" for member in members):
                chosen[pair_id] = members
        if hold_out is not None:
            chosen = {id: members for id, members in chosen.items() if is_held_out(id) == hold_out}
        if sample is not None:
            drawn = sorted(chosen, key=lambda id: hashlib.sha256(f"{seed}:{id}".encode()).digest())
            chosen = {pair_id: chosen[pair_id] for pair_id in drawn[:sample]}
        self._chosen = chosen
        self.splits = Counter(members[0].split for members in chosen.values())
        """The number of chosen pairs in each split."""

    def __len__(self) -> int:
        return len(self._chosen)

    def stream(self, views: Collection[str] = VIEWS) -> Iterator[Pair]:
        """In stored order, reading only the views named. Can be called again."""
        unread = _columns_besides(views)
        wanted: dict[int, dict[int, str]] = defaultdict(dict)
        for pair_id, members in self._chosen.items():
            for member in members:
                wanted[member.table][member.row] = pair_id
        rows = (
            (wanted[number][position], row)
            for number in sorted(wanted)
            for position, row in self._tables[number].rows(wanted[number], without=unread)
        )
        for pair_id, twins in _paired(rows):
            pages = {_plain(row["label"]): Page(_entry(row), row, self._storage) for row in twins}
            yield Pair(pair_id, self._chosen[pair_id][0].split, pages["yes"], pages["no"])

    def _index(self, where: Mapping[str, Collection[str]]) -> dict[str, list[_Member]]:
        allowed = {column: set(map(_plain, values)) for column, values in where.items()}
        pairs: dict[str, list[_Member]] = defaultdict(list)
        for number, table in enumerate(self._tables):
            required = ["entry_id", "label", *(column for column in allowed if column != "split")]
            for position, row in enumerate(table.small_columns(required, optional=["split"])):
                entry, label = _entry(row), _plain(row["label"])
                if not entry and not label:
                    continue
                row["split"] = _split(table.path, row)
                pair_id, _, suffix = entry.rpartition("_")
                if _SUFFIX_LABELS.get(suffix.lower(), label) != label:
                    label = ""
                matches = all(allowed[c] & set(map(_plain, as_list(row[c]))) for c in allowed)
                member = _Member(number, position, label, row["split"], matches)
                pairs[pair_id or entry].append(member)
        return pairs


class UnlabelledPages:
    """The leaderboard's pages: one of each test pair, with opaque ids."""

    def __init__(self, source: str | Path) -> None:
        self._storage = open_storage(source)
        self._tables = _tables(self._storage, UNLABELLED)
        self.name = self._storage.name
        ids = Counter(_entry(row) for t in self._tables for row in t.small_columns(["entry_id"]))
        del ids[""]
        if repeated := [entry for entry, count in ids.items() if count > 1]:
            raise InputError(f"{self.name}: more than one page has the entry_id {repeated[0]!r}")
        self._count = len(ids)

    def __len__(self) -> int:
        return self._count

    def stream(self, views: Collection[str] = VIEWS) -> Iterator[Page]:
        unread = _columns_besides(views)
        for table in self._tables:
            for _, row in table.rows(without=unread):
                if entry := _entry(row):
                    yield Page(entry, row, self._storage, "test/screenshots")


def is_held_out(pair_id: str) -> bool:
    """Its seed is fixed, so that no choice of options can put a trained pair in the hold-out."""
    return hashlib.sha256(f"hold-out:{pair_id}".encode()).digest()[0] < 256 * HOLD_OUT


def _columns_besides(views: Collection[str]) -> list[str]:
    columns = COLUMNS | {SCREENSHOT: SCREENSHOT}
    return [column for view, column in columns.items() if view not in views]


def _paired(rows: Iterable[tuple[str, Row]]) -> Iterator[tuple[str, list[Row]]]:
    """A page waits for its twin on disk, since a data set may store twins far apart."""
    offsets: dict[str, int] = {}
    with tempfile.TemporaryFile() as waiting:
        for pair_id, row in rows:
            if pair_id not in offsets:
                offsets[pair_id] = waiting.seek(0, 2)
                pickle.dump(row, waiting)
                continue
            waiting.seek(offsets.pop(pair_id))
            yield pair_id, [pickle.load(waiting), row]
            if not offsets:
                waiting.truncate(0)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _tables(storage: Storage, pattern: str) -> list[ParquetTable]:
    if not (paths := storage.files(pattern)):
        raise InputError(f"{storage.name}: no {pattern} there")
    return [ParquetTable(storage, path) for path in paths]


def _plain(value: object) -> str:
    return "" if value is None else sys.intern(str(value).strip().lower())


def _entry(row: Row) -> str:
    return "" if row["entry_id"] is None else str(row["entry_id"]).strip()


def _split(path: str, row: Row) -> str:
    """A page is a test page if its file's name or its row says so."""
    named = re.search(r"members-(train|test)\b", path)
    by_name = named[1] if named else ""
    return by_name if by_name == "test" else _plain(row.get("split")) or by_name


def _problem(members: list[_Member]) -> str | None:
    labels = [member.label for member in members]
    if not set(labels) <= {"yes", "no"}:
        return "a label is not yes or no, or contradicts the id"
    if len(set(labels)) < len(labels):
        return "a page is repeated"
    if len(labels) < 2:
        return "a twin is missing"
    if members[0].split != members[1].split:
        return "the twins are in different splits"
    return None
