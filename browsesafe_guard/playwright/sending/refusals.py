"""Put what a context sends to the outbound policy, and what that refuses to a person."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from browsesafe_guard.audit.events import logger
from browsesafe_guard.blocked import ContentBlocked
from browsesafe_guard.engine.outcome import Decided
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import resolved
from browsesafe_guard.policy.outbound.rules import FLAGGED, VISIT, Outgoing
from browsesafe_guard.support.places import address_of
from browsesafe_guard.verdict import Verdict


@dataclass(frozen=True, kw_only=True)
class Refusal:
    """What `approve` is asked about. It is for a person: a page may have written `url`."""

    url: str = field(repr=False)
    method: str
    rule: str
    id: str


async def decide_outgoing(
    checker: Checker, outgoing: Outgoing, *, is_by_page: bool = False, is_load: bool = False
) -> Verdict[Any] | None:
    """None if there is nothing to record.

    `is_by_page` is for what a page asks for by itself, such as an image; `is_load` for a document.
    """
    guard, trail = checker.guard, checker.trail
    decided = await checker.work(lambda: guard._decide_outgoing(outgoing, trail.flagged))
    if decided is None:
        return None
    verdict, site = decided.verdict, address_of(outgoing.url)[:2]
    if is_load and not outgoing.sends_data and (site, verdict.rule) in trail.cleared_loads:
        trail.cleared_loads.remove((site, verdict.rule))
        return None
    is_about_site = is_by_page and verdict.rule in (VISIT, FLAGGED)
    if is_about_site and site in trail.approved_sites and not outgoing.sends_data:
        return None  # an approved page needs its own scripts and images
    # Nobody could answer for each advert and tracker on a page.
    is_worth_asking = not is_about_site or site in trail.approved_sites
    if (
        verdict.action == "block"
        and is_worth_asking
        and await _approves(checker, outgoing, verdict)
    ):
        trail.approved_sites.add(site)
        approved = dataclasses.replace(verdict, action="allow")
        decided = Decided(approved, decided.evidence._replace(approved=True))
    return await checker.report(decided)


async def raise_if_refused(checker: Checker, outgoing: Outgoing) -> Verdict[Any] | None:
    verdict = await decide_outgoing(checker, outgoing)
    if verdict is not None and verdict.action == "block":
        raise ContentBlocked(verdict)
    return verdict


async def _approves(checker: Checker, outgoing: Outgoing, verdict: Verdict[Any]) -> bool:
    if checker.approve is None:
        return False
    url = checker.guard._outbound.masked(outgoing.url)
    refusal = Refusal(url=url, method=outgoing.method, rule=verdict.rule, id=verdict.id)
    try:
        # Not any true value: the "no" that a person typed is one.
        return await resolved(checker.approve(refusal)) is True
    except Exception:
        logger().exception("approve failed", id=verdict.id)
        return False
