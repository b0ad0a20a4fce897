"""Put what a context sends to the outbound policy, and what that refuses to a person."""

from typing import Any

from browsesafe_guard import Verdict
from browsesafe_guard.audit.events import logger
from browsesafe_guard.blocked import ContentBlocked
from browsesafe_guard.engine.requests import HeldRequest, Refusal
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import resolved
from browsesafe_guard.policy.outbound.rules import FLAGGED, VISIT, Outgoing
from browsesafe_guard.support.places import address_of


async def settle(
    checker: Checker,
    outgoing: Outgoing,
    held: HeldRequest,
    *,
    is_by_page: bool = False,
    is_load: bool = False,
) -> Verdict[Any] | None:
    """None if there is nothing to record.

    `is_by_page` is for what a page asks for by itself, such as an image; `is_load` for a document.
    """
    verdict, site, state = held.verdict, address_of(outgoing.url)[:2], checker.sending
    if is_load and not outgoing.sends_data and (site, verdict.rule) in state.cleared_loads:
        state.cleared_loads.remove((site, verdict.rule))
        return None
    is_about_site = is_by_page and verdict.rule in (VISIT, FLAGGED)
    if is_about_site and site in state.approved_sites and not outgoing.sends_data:
        return None  # an approved page needs its own scripts and images
    # Nobody could answer for each advert and tracker on a page.
    is_worth_asking = not is_about_site or site in state.approved_sites
    is_asked = verdict.action == "block" and is_worth_asking
    if approved := is_asked and await _approves(checker, held.refusal):
        state.approved_sites.add(site)
    return await checker.report(held.settle(approved=approved))


async def raise_if_refused(checker: Checker, outgoing: Outgoing) -> Verdict[Any] | None:
    held = await checker.work(checker.session.hold_request, outgoing)
    verdict = None if held is None else await settle(checker, outgoing, held)
    if verdict is not None and verdict.action == "block":
        raise ContentBlocked(verdict)
    return verdict


def raise_at_once(checker: Checker, outgoing: Outgoing) -> None:
    """For a WebSocket, whose calls cannot wait for a person."""
    held = checker.session.hold_request(outgoing)
    if held is None:
        return
    is_approved_site = address_of(outgoing.url)[:2] in checker.sending.approved_sites
    if is_approved_site and held.verdict.rule in (VISIT, FLAGGED) and not outgoing.sends_data:
        return
    verdict = held.settle()
    checker.report_unless_clean(verdict)
    if verdict.action == "block":
        raise ContentBlocked(verdict)


async def _approves(checker: Checker, refusal: Refusal) -> bool:
    if checker.approve is None:
        return False
    try:
        # Not any true value: the "no" that a person typed is one.
        return await resolved(checker.approve(refusal)) is True
    except Exception:
        logger().exception("approve failed", id=refusal.id)
        return False
