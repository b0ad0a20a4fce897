"""The search and the filters, as tables that every count, chart and list is read from."""

import datetime
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import StringConstraints

from browsesafe_guard.audit.records import without_secrets
from browsesafe_guard.support.settings import Settings
from browsesafe_guard.tuning.marks import Marks, Sighting
from browsesafe_guard.tuning.records import KINDS
from browsesafe_guard.tuning.review.index import Index, searchable

_MOST_TERMS = 8
_TERM = re.compile(r'"([^"]+)"|(\S+)')
_NOTABLE = sum(KINDS[kind] for kind in ("finding", "outbound", "unscanned", "refused"))

Condition = tuple[Any, ...]
"""SQL, and then its parameters. No text of the log or the page is ever part of the SQL."""


class Selection(Settings):
    """The page's address names these. An empty site or client is that of records with none."""

    q: Annotated[str, StringConstraints(max_length=2000)] = ""
    since: datetime.datetime | None = None
    until: datetime.datetime | None = None
    kind: Literal[
        "any", "notable", "finding", "outbound", "unscanned", "refused", "opinion", "near", "clean"
    ] = "any"
    action: str | None = None
    rule: str | None = None
    mark: Literal["unmarked", "attack", "harmless"] | None = None
    site: str | None = None
    client: str | None = None
    tool: str | None = None
    campaign: str | None = None
    upto: int | None = None

    def without(self, name: str) -> "Selection":
        return self.model_copy(update={name: Selection.model_fields[name].default})


class Selector:
    """Fills `selected` with decisions, and `seen` with the sightings of passages in them.

    `marked` has every sighting, with its campaign and its mark.
    """

    def __init__(self, index: Index, marks: Marks) -> None:
        self.index, self.marks = index, marks
        self._selected: Selection | None = None
        self._marked_upto: int | None = None
        index.query("CREATE TEMP TABLE marks (fingerprint TEXT, loose TEXT, place TEXT, mark TEXT)")
        index.query("""
            CREATE TEMP VIEW marked AS
            SELECT sightings.*, campaign, coalesce(mark, 'unmarked') AS mark
            FROM sightings JOIN passages USING (fingerprint)
            LEFT JOIN marks USING (fingerprint, loose, place)""")

    def follow_marks(self) -> None:
        self._marked_upto = None

    def labelled(self, condition: str = "true") -> list[Sighting]:
        sql = f"""
            WITH labels AS (SELECT unnest(?::TEXT[]))
            SELECT DISTINCT fingerprint, loose, place FROM sightings
            WHERE (fingerprint IN (FROM labels) OR loose IN (FROM labels)) AND {condition}"""
        return [Sighting(*row) for row in self.index.query(sql, list(self.marks.labels))]

    def select(self, selection: Selection) -> None:
        index = self.index
        selection = selection.model_copy(update={"upto": _upto(selection, index)})
        if is_stale := self._marked_upto != index.upto:
            index.query("DELETE FROM marks")
            marked = [(*each, mark) for each in self.labelled() if (mark := self.marks.of(each))]
            index.insert("marks", marked)
            self._marked_upto = index.upto
        if selection == self._selected and not is_stale:
            return
        of_passages = _all(_equal(selection, "mark", "campaign"))
        earlier, self._selected = self._selected, None
        if selection != earlier or selection.mark:
            conditions = list(_conditions(selection))
            if selection.mark or selection.campaign:
                sql, *values = of_passages
                conditions.append((f"n IN (SELECT n FROM marked WHERE {sql})", *values))
            sql, *values = _all(conditions)
            index.query(
                "CREATE OR REPLACE TEMP TABLE selected AS"
                f" SELECT n, time, score, outcome, site, client FROM decisions WHERE {sql}",
                *values,
            )
        sql, *values = of_passages
        index.query(
            "CREATE OR REPLACE TEMP TABLE seen AS SELECT marked.*, time, site, client"
            f" FROM marked JOIN selected USING (n) WHERE {sql}",
            *values,
        )
        self._selected = selection


def _upto(selection: Selection, index: Index) -> int:
    return index.upto if selection.upto is None else min(selection.upto, index.upto)


def _all(conditions: list[Condition]) -> Condition:
    sql = " AND ".join(f"({sql})" for sql, *_ in conditions) or "true"
    return sql, *(value for _, *values in conditions for value in values)


def _equal(selection: Selection, *names: str) -> list[Condition]:
    given = ((name, getattr(selection, name)) for name in names)
    return [(f"{name} = ?", value) for name, value in given if value is not None]


def _conditions(selection: Selection) -> Iterator[Condition]:
    yield "n < ?", selection.upto
    yield from _equal(selection, "rule", "site", "client", "tool")
    if selection.action:
        yield "outcome = ?", selection.action
    if selection.kind != "any":
        yield "kinds & ? <> 0", KINDS.get(selection.kind, _NOTABLE)
    for sql, time in (("time >= ?", selection.since), ("time < ?", selection.until)):
        if time is not None:
            yield sql, time.replace(tzinfo=time.tzinfo or datetime.UTC).timestamp()
    for term in _terms(selection.q):
        # The log keeps no query values, so a pasted URL is looked for as it was logged.
        logged = ("://" in term and without_secrets(term)) or term
        in_text = """SELECT n FROM sightings JOIN passages USING (fingerprint)
            WHERE contains(passages.words, ?) OR ? IN (fingerprint, loose)"""
        yield f"contains(words, ?) OR n IN ({in_text})", logged, term, term


def _terms(query: str) -> list[str]:
    """Words, and phrases in quotes. A long paste counts as one phrase."""
    terms = [searchable(phrase or word) for phrase, word in _TERM.findall(query)]
    return terms if len(terms) <= _MOST_TERMS else [searchable(query).strip('"')]
