"""Check a request that Chromium holds before it is sent.

Unlike a route, this sees each redirect, and sees a request as the program's own routes left it.
"""

import base64
from collections.abc import Iterable
from typing import Any

from browsesafe_guard import Outgoing, Verdict
from browsesafe_guard.engine.requests import HeldRequest
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.loads.owners import RequestOwners
from browsesafe_guard.playwright.sending.refusals import settle


async def check_request(
    cdp: Any, event: dict[str, Any], checkers: Iterable[Checker], owners: RequestOwners
) -> Verdict[Any] | None:
    request, is_load = event["request"], event["resourceType"] == "Document"
    objecting = {
        checker: objection
        for checker in list(checkers)
        if checker.session.watches_requests
        and (objection := await checker.work(_hold, checker, request))
    }
    if not objecting:  # so it does not matter whose it is
        return None
    possible = await owners.possible_senders(cdp, request, is_load and event["frameId"])
    # Not knowing whose it is must not mean that it is nobody's.
    checker = next((c for c in objecting if c in possible or not possible), None)
    if checker is None:
        return None
    outgoing, held = objecting[checker]
    if event["resourceType"] == "Other" and outgoing.url.split("/", 3)[3:] == ["favicon.ico"]:
        # Chromium asks for the icon of every page, even of a notice. That is not worth a record.
        return held.verdict
    verdict = await settle(checker, outgoing, held, is_by_page=not is_load, is_load=is_load)
    if is_load and verdict is not None and verdict.action == "block":
        checker.note_load(outgoing.url, verdict)
    return verdict


def _hold(checker: Checker, request: dict[str, Any]) -> tuple[Outgoing, HeldRequest] | None:
    outgoing = _outgoing(checker, request)
    held = checker.session.hold_request(outgoing)
    return None if held is None else (outgoing, held)


def _outgoing(checker: Checker, request: dict[str, Any]) -> Outgoing:
    pieces = [entry.get("bytes") for entry in request.get("postDataEntries", ())]
    body = b"".join(base64.b64decode(piece) for piece in pieces if piece)
    outgoing = Outgoing(request["url"], request["method"], list(request["headers"].items()), body)
    if not request.get("hasPostData") or (pieces and None not in pieces):
        return outgoing
    # The browser shows no file or stream. Files were checked when they were put into the page.
    if checker.sending.has_files and not checker.sending.has_secret_file:
        return outgoing._replace(has_more=True)
    return outgoing._replace(unread="it is a stream, or may hold a file with a secret")
