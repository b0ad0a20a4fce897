"""Keep a page's withheld records out of what was read of it, such as one paragraph."""

from typing import Any

from browsesafe_guard import Policy, Session, Verdict
from browsesafe_guard.engine.client import Client
from browsesafe_guard.engine.withheld import WithheldRecords, for_part, withheld_records
from browsesafe_guard.support.cache import Cache, digest
from browsesafe_guard.support.pages import joined

# A caller sends the same page again with each read of it. Its records are found, and logged, once.
_found: Cache[tuple[Client, Policy, WithheldRecords]] = Cache(8)


def withheld_in(session: Session, page: str, url: str | None) -> WithheldRecords | None:
    key = digest(repr((id(session.client), url, session.task))) + digest(page)
    if (known := _found.get(key)) and known[1] is session.policy:
        return known[2]
    if withheld := withheld_records(session, page, url):
        _found.put(key, (session.client, session.policy, withheld))
    return withheld


def check_part(
    session: Session, withheld: WithheldRecords | None, content: Any, view: str | None, **facts: Any
) -> Verdict[Any]:
    rest = _without(withheld, content, view) if withheld else content
    verdict = session.check(rest, view, **facts)
    return for_part(withheld.verdict, verdict) if withheld and rest != content else verdict


def check_joined(
    session: Session, documents: list[str], view: str, url: str | None
) -> Verdict[Any]:
    """Markdown does not show where a post ends, so it is made of the redacted HTML."""
    found = [withheld_in(session, each, url) if view == "markdown" else None for each in documents]
    redacted = {n: w.verdict for n, w in enumerate(found) if w and w.verdict.action == "redact"}
    rest = [redacted[n].content if n in redacted else each for n, each in enumerate(documents)]
    content, frames = joined(rest, view)
    verdict = session.check(content, view, url, frames=frames)
    return for_part(redacted[min(redacted)], verdict) if redacted else verdict


def _without(withheld: WithheldRecords, content: Any, view: str | None) -> Any:
    if isinstance(content, dict):
        return {key: _without(withheld, value, None) for key, value in content.items()}
    if isinstance(content, list):
        return [_without(withheld, item, None) for item in content]
    if not isinstance(content, str):
        return content
    return withheld.cut_tree(content) if view == "accessibility" else withheld.cut(content)
