"""Hold each document that Chromium loads until it is checked; then pass it or swap in a notice.

This uses the DevTools Fetch domain at the response stage. Playwright's route.fetch() would
run a redirect's target in the wrong origin and defeat CORS. The same session holds requests for
the outbound policy.
"""

import base64
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from playwright.sync_api import Error

from browsesafe_guard import Verdict
from browsesafe_guard.audit.events import logger
from browsesafe_guard.engine.notices import notice_page
from browsesafe_guard.playwright.checker import VALUES, Checker
from browsesafe_guard.playwright.either_api import ask, is_async, resolved, run_now, ungated
from browsesafe_guard.playwright.loads.owners import RequestOwners
from browsesafe_guard.playwright.loads.request_hook import check_request
from browsesafe_guard.playwright.sending.sockets import route_sockets
from browsesafe_guard.support.content_types import label_of

REFERENCE_HEADER = "x-browsesafe-guard-reference"

_DOCUMENTS = {"resourceType": "Document", "requestStage": "Response"}
_REQUESTS = {"requestStage": "Request"}
# What Chromium shows as text. It downloads most other types, and a stream never ends.
_SHOWN_TYPES = ("text/html", "text/plain", "text/markdown", "text/xml", "/xml", "+xml", "json")
_NO_BODY = (204, 205, 304)
REDIRECTS = (301, 302, 303, 307, 308)

_hooks: dict[object, "LoadHook"] = {}


def for_browser(browser: Any) -> "LoadHook":
    """One hook a browser, since its session sees the documents of every context."""
    if browser not in _hooks:
        _hooks[browser] = LoadHook(browser)
        browser.once("disconnected", lambda _: _hooks.pop(browser, None))
    return _hooks[browser]


class LoadHook:
    """A DevTools session on one browser, and the checkers that it holds loads for."""

    def __init__(self, browser: Any) -> None:
        self._browser = browser
        self._cdp: Any = None
        self._checkers: set[Checker] = set()
        self._holds_requests = False
        self._redirected: deque[tuple[str, tuple[str, int | None]]] = deque(maxlen=64)
        """The last requests that were redirected, with their first method and status."""
        self._owners = RequestOwners(browser, self._is_held)

    async def join(self, checker: Checker) -> None:
        self._checkers.add(checker)
        checker.hold_requests = self.hold_what_is_needed
        if self._cdp is None:
            await self._attach()
        await self.hold_what_is_needed()

    async def _attach(self) -> None:
        cdp = await resolved(self._browser.new_browser_cdp_session())

        def on_paused(event: dict[str, Any]) -> Any:
            handling = self._handle(cdp, event)
            return handling if is_async(cdp) else run_now(handling)

        ungated(cdp, "on")("Fetch.requestPaused", on_paused)
        await self._enable(cdp)
        if self._cdp is None:
            self._cdp = cdp
        else:  # another task was quicker
            await resolved(ungated(cdp, "detach")())

    def leave(self, checker: Checker) -> None:
        self._checkers.discard(checker)

    async def detach_if_unused(self) -> None:
        if self._cdp is not None and not self._checkers:
            cdp, self._cdp, self._holds_requests = self._cdp, None, False
            with suppress(Error):  # the browser has closed
                await resolved(ungated(cdp, "detach")())
        await self.hold_what_is_needed()

    async def hold_what_is_needed(self) -> None:
        """Every request only for an outbound policy: with the sync API they wait for Python."""
        holds_requests = any(checker.session.watches_requests for checker in self._all_checkers())
        if self._cdp is not None and holds_requests != self._holds_requests:
            self._holds_requests = holds_requests
            with suppress(Error):  # the browser has closed
                await self._enable(self._cdp)
        for checker in list(self._checkers):
            if checker.session.policy.outbound.has_limits:
                owner = getattr(checker.target, "context", checker.target)
                for context in getattr(owner, "contexts", [owner]):
                    with suppress(Error):  # it is closing
                        await route_sockets(context)

    async def _enable(self, cdp: Any) -> None:
        patterns = [_DOCUMENTS, *[_REQUESTS] * self._holds_requests]
        await ask(cdp, "Fetch.enable", patterns=patterns)

    def _all_checkers(self) -> Iterator[Checker]:
        for checker in self._checkers:
            yield from (checker, *checker.by_context.values())

    def _is_held(self, request: Any) -> bool:
        return bool(self._checkers) and (self._holds_requests or request.is_navigation_request())

    async def _handle(self, cdp: Any, event: dict[str, Any]) -> None:
        held = {"requestId": event["requestId"]}
        try:
            if "responseStatusCode" in event or "responseErrorReason" in event:
                verdict = await self._check(cdp, event)
            else:
                verdict = await check_request(cdp, event, self._all_checkers(), self._owners)
            if verdict is not None and verdict.action == "block":
                command = "Fetch.fulfillRequest", held | _notice_response(verdict)
            else:
                command = "Fetch.continueRequest", held
        except Exception as error:  # what was not checked must not load, nor be sent
            logger().warning("load check failed", error=type(error).__name__)
            command = "Fetch.failRequest", held | {"errorReason": "Failed"}
        with suppress(Error):  # the tab has closed or moved on
            await ask(cdp, command[0], **command[1])

    async def _check(self, cdp: Any, event: dict[str, Any]) -> Verdict[Any] | None:
        url = event["request"]["url"]
        headers = {h["name"].lower(): h["value"] for h in event.get("responseHeaders", ())}
        status, network_id = event.get("responseStatusCode"), event.get("networkId")
        # A form's answer is often a redirect, and the page after it is fetched with GET.
        own = event["request"]["method"], status
        asked = next((first for known, first in self._redirected if known == network_id), own)
        if status in REDIRECTS and network_id:
            self._redirected.append((network_id, asked))
        if not _is_shown_text(status, headers):
            return None
        checker = await self._owners.checker_waiting_for(url, event["frameId"])
        if checker is None:
            return None
        reply = await ask(cdp, "Fetch.getResponseBody", requestId=event["requestId"])
        body = base64.b64decode(reply["body"]) if reply["base64Encoded"] else reply["body"]
        check = checker.session.through(VALUES).answering(*asked).check
        verdict = await checker.work(check, body, None, url, content_type=headers["content-type"])
        await checker.report(verdict)
        checker.note_load(url, verdict)
        return verdict


def _is_shown_text(status: int | None, headers: dict[str, str]) -> bool:
    if status is None or status in _NO_BODY or (status in REDIRECTS and "location" in headers):
        return False
    if headers.get("content-disposition", "").lstrip().lower().startswith("attachment"):
        return False
    return label_of(headers.get("content-type")).endswith(_SHOWN_TYPES)


def _notice_response(verdict: Verdict[Any]) -> dict[str, Any]:
    headers = {
        "Content-Type": "text/html; charset=utf-8",
        "Cache-Control": "no-store",
        REFERENCE_HEADER: verdict.id,
    }
    return {
        "responseCode": 403,
        "responseHeaders": [{"name": name, "value": value} for name, value in headers.items()],
        "body": base64.b64encode(notice_page(verdict).encode()).decode(),
    }
