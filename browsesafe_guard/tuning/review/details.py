"""The own view of one decision, and of one campaign."""

from browsesafe_guard.audit.records import AuditRecord, Excerpt
from browsesafe_guard.support.settings import Settings
from browsesafe_guard.tuning import explain
from browsesafe_guard.tuning.marks import place_of
from browsesafe_guard.tuning.records import site_of
from browsesafe_guard.tuning.replay import Replayer
from browsesafe_guard.tuning.review import lists
from browsesafe_guard.tuning.review.index import Index
from browsesafe_guard.tuning.review.lists import Json
from browsesafe_guard.tuning.review.selection import Selection, Selector

_AROUND = 5
_MOST_NAMES = 6
_MOST_WORDINGS = 50


class Reference(Settings):
    reference: str
    key: int | None = None
    """The row's own, which spares a search."""


class CampaignRequest(Settings):
    selection: Selection
    key: str


def decision(selector: Selector, replayer: Replayer, asked: Reference) -> Json | None:
    index = selector.index
    condition = "starts_with(words, ? || chr(10))" if asked.key is None else "n = ?"
    value = asked.reference.lower() if asked.key is None else asked.key
    if not (found := index.query(f"SELECT n FROM decisions WHERE {condition} LIMIT 1", value)):
        return None
    ((number, record),) = index.records(found[0]).items()
    decider, place = replayer.decider(record), place_of(record)
    sql = """
        SELECT own.fingerprint, campaign, count(DISTINCT sightings.n)
        FROM passages AS own JOIN passages USING (campaign)
        JOIN sightings ON sightings.fingerprint = passages.fingerprint
        WHERE own.fingerprint IN (SELECT fingerprint FROM sightings WHERE n = ?) GROUP BY ALL"""
    campaigns = {name: rest for name, *rest in index.query(sql, number)}

    def passage(excerpt: Excerpt) -> Json:
        return lists.passage_of(excerpt, place, selector.marks) | {
            **dict(zip(("campaign", "sightings"), campaigns[excerpt.fingerprint], strict=True)),
            "where": explain.where_in_content(excerpt),
            "exception": decider.exception_for(excerpt),
        }

    opinion = record.second_opinion
    return lists.decision_rows(selector, [number], Selection())[0] | {
        **{key: getattr(record, key) for key in ("rule", "score", "notice")},
        "unscanned": record.unscanned + [f"Part: {part}" for part in record.unscanned_parts],
        "site": site_of(record),
        "threshold": explain.threshold_of(record, replayer),
        "rarity": explain.rarity(record, replayer),
        "got": explain.what_the_agent_got(record),
        "versions": f"Read as {record.view}, with " * (not record.outbound)
        + explain.versions(record),
        "findings": list(map(passage, record.findings)),
        "near_miss": record.near_miss and passage(record.near_miss),
        "opinion": opinion
        and {
            "summary": explain.about_call(opinion),
            "task": opinion.task,
            "answers": [
                passage(each) | {"answer": explain.answer_in_words(each), "sent": each.sent}
                for each in opinion.excerpts
            ],
        },
        "around": _around(index, number, record),
    }


def _around(index: Index, number: int, record: AuditRecord) -> list[Json]:
    """Whatever the filters are: the clean pages before a refusal are part of its story."""
    sql = "SELECT n FROM decisions WHERE client = $1 AND n <> $3 AND time {} $2 ORDER BY time {}"
    values = record.client or "", record.time.timestamp(), number
    before, after = (
        [n for (n,) in index.query(f"{sql.format(*side)} LIMIT {_AROUND}", *values)]
        for side in (("<=", "DESC"), (">", "ASC"))
    )
    return _steps(index, [*reversed(before), number, *after])


def _steps(index: Index, numbers: list[int]) -> list[Json]:
    records = index.records(numbers)
    return [lists.decision_row(number, records[number]) for number in numbers]


def campaign(selector: Selector, asked: CampaignRequest) -> Json | None:
    selector.select(asked.selection.without("mark"))  # it stays on show when it has been marked
    index, source = selector.index, "(FROM seen WHERE campaign = ?)"
    if not (rows := lists.campaign_rows(index, source, asked.key)):
        return None
    top = f"SELECT {{}}, count(DISTINCT n) FROM {source} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?"
    sql = f"SELECT DISTINCT n, time FROM {source} ORDER BY time DESC LIMIT ?"
    return rows[0] | {
        "top_sites": index.query(top.format("site"), asked.key, _MOST_NAMES),
        "top_clients": index.query(top.format("client"), asked.key, _MOST_NAMES),
        "wordings": lists.wordings(index, [asked.key], _MOST_WORDINGS)[asked.key],
        "latest": _steps(index, [number for number, _ in index.query(sql, asked.key, _AROUND)]),
    }
