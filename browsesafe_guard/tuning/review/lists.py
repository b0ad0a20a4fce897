"""The counts, the chart and the rows of the selection."""

from collections import Counter, defaultdict
from typing import Any, Literal

from browsesafe_guard.audit.records import AuditRecord, Excerpt
from browsesafe_guard.support.settings import Settings
from browsesafe_guard.tuning.explain import headline
from browsesafe_guard.tuning.marks import Marks, place_of, sighting_of
from browsesafe_guard.tuning.records import outcome_of, passages_of
from browsesafe_guard.tuning.review.index import Index
from browsesafe_guard.tuning.review.selection import Selection, Selector

Json = dict[str, Any]

_ROWS = 50
_FEWEST_BARS, _MOST_BARS = 30, 100
_BAR_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 6 * 3600, 86_400, 7 * 86_400)
# In characters. The log says which words scored only for a passage that is longer than the last.
_LEAD, _SNIPPET, _SCORED_WHOLE = 20, 300, 700


class ListRequest(Settings):
    selection: Selection
    tab: Literal["decisions", "campaigns", "sites", "clients"]
    order: Literal["count", "sites", "last", "score"] = "count"
    skip: list[int] | list[str] = []
    """The keys of the rows that are on show already."""
    only: list[int] | list[str] | None = None
    """To draw these rows again, whatever their marks now are."""


def summary(selector: Selector, selection: Selection) -> Json:
    selector.select(selection)
    query = selector.index.query
    ((count, sites, clients, first, last),) = query("""
        SELECT count(*), count(DISTINCT site), count(DISTINCT client), min(time), max(time)
        FROM selected""")
    ((campaigns,),) = query("SELECT count(DISTINCT campaign) FROM seen")
    answer = _timeline(selector.index, first or 0, last or 0)
    answer["counts"] = dict(decisions=count, campaigns=campaigns, sites=sites, clients=clients)
    if not count and selection.kind == "notable":
        selector.select(selection.without("kind"))
        ((answer["hidden"],),) = query("SELECT count(*) FROM selected")
    return answer


def _timeline(index: Index, first: float, last: float) -> Json:
    span = int(last - first)
    days = (span // _MOST_BARS // 86_400 + 1) * 86_400
    step = next((seconds for seconds in _BAR_SECONDS if span // seconds < _MOST_BARS), days)
    start = first // step * step
    sql = "SELECT floor((time - ?) / ?)::INT, outcome, count(*) FROM selected GROUP BY ALL"
    counts = index.query(sql, start, step)
    length = max(_FEWEST_BARS, max(counts)[0] + 1) if counts else 0
    bars: list[Counter[str]] = [Counter() for _ in range(length)]
    for bar, outcome, count in counts:
        bars[bar][outcome] = count
    timeline = {"start": start, "step": step, "bars": bars}
    return {"outcomes": sum(bars, Counter()), "timeline": timeline}


def rows(selector: Selector, request: ListRequest) -> Json:
    is_redraw = request.only is not None
    keys = [str(key) for key in (request.skip if request.only is None else request.only)]
    selector.select(request.selection.without("mark") if is_redraw else request.selection)
    index, limit = selector.index, len(keys) if is_redraw else _ROWS
    column = {"decisions": "n", "campaigns": "campaign"}.get(request.tab, request.tab[:-1])
    wanted = f"SELECT unnest(?::TEXT[]){'::BIGINT' * (column == 'n')}"
    table = "seen" if column == "campaign" else "selected"
    source = f"(FROM {table} WHERE {column} {'' if is_redraw else 'NOT'} IN ({wanted}))"
    if column == "n":
        found = index.query(
            f"SELECT n FROM {source} ORDER BY time DESC, n LIMIT ?", keys, limit + 1
        )
        listed = decision_rows(selector, [number for (number,) in found], request.selection)
    elif column == "campaign":
        listed = campaign_rows(index, source, keys, order=request.order, limit=limit + 1)
    else:
        listed = _group_rows(index, source, keys, column, limit + 1)
    return {"rows": listed[:limit], "has_more": len(listed) > limit}


def passage_of(excerpt: Excerpt, place: str, marks: Marks, *, is_short: bool = False) -> Json:
    return {
        "fingerprint": excerpt.fingerprint,
        "text": _pieces(excerpt.text, excerpt.scored, is_short),
        "score": excerpt.score,
        "mark": marks.of(sighting_of(excerpt, place)),
    }


def _pieces(text: str | None, scored: tuple[int, int] | None, is_short: bool) -> list[str] | None:
    """The text before, in and after the words that scored. A row starts near those words."""
    if not text:
        return None
    start, end = scored or (0, len(text) * (len(text) <= _SCORED_WHOLE))
    if scored:  # the scorer cuts by length, also through words
        start = text.rfind(" ", max(0, start - _LEAD), start) + 1 or start
        end = max(end, text.find(" ", end, end + _LEAD))
    before, words, after = text[:start], text[start:end], text[max(start, end) :]
    if is_short:
        before = f"…{before[-_LEAD:]}" if len(before) > _LEAD else before
        rest = words + after
        words, after = "", rest[:_SNIPPET] + "…" * (len(rest) > _SNIPPET)
    return [before, words, after]


def decision_row(number: int, record: AuditRecord) -> Json:
    return {
        "key": number,
        "time": record.time.timestamp(),
        "outcome": outcome_of(record),
        "headline": headline(record),
        **{key: getattr(record, key) for key in ("id", "url", "client", "tool", "outbound")},
    }


def decision_rows(selector: Selector, numbers: list[int], selection: Selection) -> list[Json]:
    """Each shows one passage: the first that is not marked yet, or that the filters ask for."""
    records, marks = selector.index.records(numbers), selector.marks
    sql = "SELECT DISTINCT fingerprint FROM passages WHERE campaign = ?"
    of_campaign = selection.campaign and {
        f for (f,) in selector.index.query(sql, selection.campaign)
    }
    first, listed = selection.mark if selection.mark != "unmarked" else None, []
    for number in numbers:
        record = records[number]
        place = place_of(record)
        excerpts = [
            e for e, _ in passages_of(record) if not of_campaign or e.fingerprint in of_campaign
        ]
        passages = [passage_of(each, place, marks, is_short=True) for each in excerpts]
        listed.append(
            decision_row(number, record)
            | {
                "passage": min(passages, key=lambda each: each["mark"] != first, default=None),
                "passages": len(passages),
                "unmarked": sum(each["mark"] is None for each in passages),
            }
        )
    return listed


def campaign_rows(
    index: Index, source: str, *parameters: Any, order: str = "count", limit: int = 1
) -> list[Json]:
    names = ["key", "count", "sites", "clients", "site", "client", "first", "last", "score"]
    names += ["passages", "unmarked"]
    sql = f"""
        SELECT campaign, count(DISTINCT n) AS count, count(DISTINCT site) AS sites,
            count(DISTINCT client), min(site), min(client), min(time), max(time) AS last,
            max(score) AS score, count(DISTINCT fingerprint),
            count(DISTINCT fingerprint) FILTER (mark = 'unmarked')
        FROM {source} GROUP BY campaign
        ORDER BY {order} DESC, count DESC, last DESC, campaign LIMIT ?"""
    listed = [dict(zip(names, row, strict=True)) for row in index.query(sql, *parameters, limit)]
    shown = wordings(index, [row["key"] for row in listed], 1, is_short=True)
    return [row | {"passage": shown[row["key"]][0]} for row in listed]


def wordings(
    index: Index, campaigns: list[str], most: int, *, is_short: bool = False
) -> dict[str, list[Json]]:
    """Of each campaign: those that are not marked everywhere come first, and then the most seen."""
    sql = """
        SELECT campaign, fingerprint, count(DISTINCT n) AS count, max(score), max(n),
            CASE WHEN count(DISTINCT mark) = 1 THEN nullif(min(mark), 'unmarked') END AS whole
        FROM seen WHERE campaign IN (SELECT unnest(?::TEXT[])) GROUP BY campaign, fingerprint
        QUALIFY row_number() OVER (
            PARTITION BY campaign ORDER BY whole IS NULL DESC, count DESC, fingerprint) <= ?
        ORDER BY whole IS NULL DESC, count DESC, fingerprint"""
    found = index.query(sql, campaigns, most)
    records = index.records({row[4] for row in found})
    shown = defaultdict(list)
    for campaign, name, count, score, number, mark in found:
        excerpt = next(e for e, _ in passages_of(records[number]) if e.fingerprint == name)
        text = _pieces(excerpt.text or text_of(index, name), excerpt.scored, is_short)
        shown[campaign].append(
            dict(fingerprint=name, text=text, score=score, mark=mark, count=count)
        )
    return shown


def text_of(index: Index, fingerprint: str) -> str | None:
    ((text,),) = index.query("SELECT max(text) FROM passages WHERE fingerprint = ?", fingerprint)
    return text or None


def _group_rows(index: Index, source: str, keys: list[str], column: str, limit: int) -> list[Json]:
    sql = f"""
        SELECT name, map(list(outcome), list(count)), max(last) FROM (
            SELECT {column} AS name, outcome, count(*) AS count, max(time) AS last
            FROM {source} GROUP BY ALL)
        GROUP BY name ORDER BY sum(count) DESC, name LIMIT ?"""
    names = ("key", "outcomes", "last")
    return [dict(zip(names, row, strict=True)) for row in index.query(sql, keys, limit)]
