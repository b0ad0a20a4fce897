"""Hold each document that Chromium loads until it is checked; then pass it or swap in a notice.

This uses the DevTools Fetch domain at the response stage. Playwright's route.fetch() would
run a redirect's target in the wrong origin and defeat CORS. The same session holds requests for
the outbound policy.
"""

import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from playwright.sync_api import Error

from browsesafe_guard.audit.events import logger
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import is_async, resolved, run_now
from browsesafe_guard.playwright.loads.owners import Owners
from browsesafe_guard.playwright.loads.request_hook import check_request
from browsesafe_guard.policy.decide import notice_page
from browsesafe_guard.support.content_types import label_of
from browsesafe_guard.verdict import Verdict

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
    def __init__(self, browser: Any) -> None:
        self._browser = browser
        self._session: Any = None
        self._checkers: set[Checker] = set()
        self._holds_requests = False
        self._owners = Owners(browser, self._is_held)

    async def join(self, checker: Checker) -> None:
        self._checkers.add(checker)
        checker.on_flagged = self.hold_what_is_needed
        if self._session is None:
            await self._attach()
        await self.hold_what_is_needed()

    async def _attach(self) -> None:
        session = await resolved(self._browser.new_browser_cdp_session())

        def on_paused(event: dict[str, Any]) -> Any:
            handling = self._handle(session, event)
            return handling if is_async(session) else run_now(handling)

        session.on("Fetch.requestPaused", on_paused)
        await self._enable(session)
        if self._session is None:
            self._session = session
        else:  # another task was quicker
            await resolved(session.detach())

    def leave(self, checker: Checker) -> None:
        self._checkers.discard(checker)

    async def detach_if_unused(self) -> None:
        if self._session is not None and not self._checkers:
            session, self._session, self._holds_requests = self._session, None, False
            with suppress(Error):  # the browser has closed
                await resolved(session.detach())
        await self.hold_what_is_needed()

    async def hold_what_is_needed(self) -> None:
        """Every request only for an outbound policy: with the sync API they wait for Python."""
        holds_requests = any(checker.watches_requests for checker in self._all_checkers())
        if self._session is not None and holds_requests != self._holds_requests:
            self._holds_requests = holds_requests
            with suppress(Error):  # the browser has closed
                await self._enable(self._session)

    async def _enable(self, session: Any) -> None:
        patterns = [_DOCUMENTS, *[_REQUESTS] * self._holds_requests]
        await resolved(session.send("Fetch.enable", {"patterns": patterns}))

    def _all_checkers(self) -> Iterator[Checker]:
        for checker in self._checkers:
            yield from (checker, *checker.by_context.values())

    def _is_held(self, request: Any) -> bool:
        return bool(self._checkers) and (self._holds_requests or request.is_navigation_request())

    async def _handle(self, session: Any, event: dict[str, Any]) -> None:
        held = {"requestId": event["requestId"]}
        try:
            if "responseStatusCode" in event or "responseErrorReason" in event:
                verdict = await self._check(session, event)
            else:
                verdict = await check_request(session, event, self._all_checkers(), self._owners)
            if verdict is not None and verdict.action == "block":
                command = "Fetch.fulfillRequest", held | _notice_response(verdict)
            else:
                command = "Fetch.continueRequest", held
        except Exception as error:  # what was not checked must not load, nor be sent
            logger().warning("load check failed", error=type(error).__name__)
            command = "Fetch.failRequest", held | {"errorReason": "Failed"}
        with suppress(Error):  # the tab has closed or moved on
            await resolved(session.send(*command))

    async def _check(self, session: Any, event: dict[str, Any]) -> Verdict[Any] | None:
        url = event["request"]["url"]
        headers = {h["name"].lower(): h["value"] for h in event.get("responseHeaders", ())}
        if not _is_shown_text(event.get("responseStatusCode"), headers):
            return None
        checker = await self._owners.checker_waiting_for(url, event["frameId"])
        if checker is None:
            return None
        held = {"requestId": event["requestId"]}
        reply = await resolved(session.send("Fetch.getResponseBody", held))
        body = base64.b64decode(reply["body"]) if reply["base64Encoded"] else reply["body"]
        verdict = await checker.check(body, None, url, headers["content-type"])
        checker.loads.append((url, verdict if verdict.action == "block" else None))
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
