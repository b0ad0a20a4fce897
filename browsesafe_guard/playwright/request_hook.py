"""Check a request that Chromium holds before it is sent.

Unlike a route, this sees each redirect, and sees a request as the program's own routes left it.
"""

import base64
from collections.abc import Iterable
from typing import Any

from browsesafe_guard.outbound.rules import Outgoing
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.owners import Owners
from browsesafe_guard.playwright.refusals import decide_outgoing
from browsesafe_guard.verdict import Verdict


async def check_request(
    session: Any, event: dict[str, Any], checkers: Iterable[Checker], owners: Owners
) -> Verdict[Any] | None:
    checkers, is_load = list(checkers), event["resourceType"] == "Document"
    outgoing = _outgoing(event["request"], any(c.trail.has_secret_file for c in checkers))
    objecting = [checker for checker in checkers if await _objects(checker, outgoing)]
    if not objecting:  # so it does not matter whose it is
        return None
    checker: Checker | None
    if len(in_use := owners.checkers_in_use()) == 1:
        [checker] = in_use
    elif await owners.hears_of(session, outgoing.url):
        checker = await owners.checker_waiting_for(outgoing.url, is_load and event["frameId"])
    else:  # not knowing whose it is must not mean that it is nobody's
        checker = objecting[0]
    if checker is None:
        return None
    if event["resourceType"] == "Other" and outgoing.url.split("/", 3)[3:] == ["favicon.ico"]:
        return _refuse_quietly(checker, outgoing)
    verdict = await decide_outgoing(checker, outgoing, is_by_page=not is_load, is_load=is_load)
    if is_load and verdict is not None and verdict.action == "block":
        checker.loads.append((outgoing.url, verdict))
    return verdict


async def _objects(checker: Checker, outgoing: Outgoing) -> bool:
    def objection() -> object:
        return checker.guard._outbound.objection(outgoing, checker.trail.flagged)

    return checker.watches_requests and bool(await checker.work(objection))


def _refuse_quietly(checker: Checker, outgoing: Outgoing) -> Verdict[Any] | None:
    """Chromium asks for the icon of every page, even of a notice. That is not worth a record."""
    decided = checker.guard._decide_outgoing(outgoing, checker.trail.flagged)
    return decided and decided.verdict


def _outgoing(request: dict[str, Any], suspects_files: bool) -> Outgoing:
    pieces = [entry.get("bytes") for entry in request.get("postDataEntries", ())]
    body = b"".join(base64.b64decode(piece) for piece in pieces if piece)
    # The browser does not show a file or a stream, but it is data all the same.
    is_partial = request.get("hasPostData", False) and (None in pieces or not pieces)
    unread = "it may hold a file with a secret" if is_partial and suspects_files else None
    headers = list(request["headers"].items())
    return Outgoing(request["url"], request["method"], headers, body + b" " * is_partial, unread)
