"""Hold each document that Chromium loads until it is checked; then pass it or swap in a notice.

This uses the DevTools Fetch domain at the response stage. Playwright's route.fetch() would
run a redirect's target in the wrong origin and defeat CORS.
"""

import base64
from contextlib import suppress
from typing import Any

from playwright.sync_api import Error

from browsesafe_guard.content_types import label_of
from browsesafe_guard.events import logger
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import is_async, resolved, run_now, ungated
from browsesafe_guard.playwright.scope import checker_for
from browsesafe_guard.policy.decide import notice_page
from browsesafe_guard.verdict import Verdict

REFERENCE_HEADER = "x-browsesafe-guard-reference"

_DOCUMENTS = {"patterns": [{"resourceType": "Document", "requestStage": "Response"}]}
# What Chromium shows as text. It downloads most other types, and a stream never ends.
_SHOWN_TYPES = ("text/html", "text/plain", "text/markdown", "text/xml", "/xml", "+xml", "json")
_NO_BODY = (204, 205, 304)
_REDIRECTS = (301, 302, 303, 307, 308)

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
        # The session does not say whose document it holds. Playwright's request events do.
        self._navigations: dict[Any, Any] = {}
        ungated(browser, "on")("context", self._watch)
        for context in browser.contexts:
            self._watch(context)

    async def join(self, checker: Checker) -> None:
        self._checkers.add(checker)
        if self._session is not None:
            return
        session = await resolved(self._browser.new_browser_cdp_session())

        def on_paused(event: dict[str, Any]) -> Any:
            handling = self._handle(session, event)
            return handling if is_async(session) else run_now(handling)

        session.on("Fetch.requestPaused", on_paused)
        await resolved(session.send("Fetch.enable", _DOCUMENTS))
        if self._session is None:
            self._session = session
        else:  # another task was quicker
            await resolved(session.detach())

    def leave(self, checker: Checker) -> None:
        self._checkers.discard(checker)

    async def detach_if_unused(self) -> None:
        if self._session is not None and not self._checkers:
            session, self._session = self._session, None
            with suppress(Error):  # the browser has closed
                await resolved(session.detach())

    def _watch(self, context: Any) -> None:
        def on_request(request: Any) -> None:
            if self._checkers and request.is_navigation_request():
                self._navigations[request] = context

        def on_end(request: Any) -> None:
            self._navigations.pop(request, None)

        def on_close() -> None:
            self._navigations = {r: c for r, c in self._navigations.items() if c is not context}

        on = ungated(context, "on")  # a gated handler can be kept waiting behind other events
        on("request", on_request)
        on("requestfinished", on_end)
        on("requestfailed", on_end)
        on("close", on_close)

    async def _checker_waiting_for(self, url: str, frame_id: str) -> Checker | None:
        owners = []
        for request, context in list(self._navigations.items()):
            if ungated(request, "url") == url:
                try:
                    owners.append(request.frame)
                except Error:  # a popup's first request comes before its frame
                    owners.append(context)
        checkers = {owner: checker_for(owner) for owner in owners}
        if len(set(checkers.values())) > 1:
            for owner, checker in checkers.items():
                if await _target_id(owner) == frame_id:
                    return checker
        return next(filter(None, checkers.values()), None)

    async def _handle(self, session: Any, event: dict[str, Any]) -> None:
        held = {"requestId": event["requestId"]}
        try:
            verdict = await self._check(session, event)
            if verdict is not None and verdict.action == "block":
                command = "Fetch.fulfillRequest", held | _notice_response(verdict)
            else:
                command = "Fetch.continueRequest", held
        except Exception as error:  # a document that was not checked must not load
            logger().warning("load check failed", error=type(error).__name__)
            command = "Fetch.failRequest", held | {"errorReason": "Failed"}
        with suppress(Error):  # the tab has closed or moved on
            await resolved(session.send(*command))

    async def _check(self, session: Any, event: dict[str, Any]) -> Verdict[Any] | None:
        url = event["request"]["url"]
        headers = {h["name"].lower(): h["value"] for h in event.get("responseHeaders", ())}
        if not _is_shown_text(event.get("responseStatusCode"), headers):
            return None
        checker = await self._checker_waiting_for(url, event["frameId"])
        if checker is None:
            return None
        held = {"requestId": event["requestId"]}
        reply = await resolved(session.send("Fetch.getResponseBody", held))
        body = base64.b64decode(reply["body"]) if reply["base64Encoded"] else reply["body"]
        verdict = await checker.check(body, None, url, headers["content-type"])
        checker.loads.append((url, verdict if verdict.action == "block" else None))
        return verdict


async def _target_id(owner: Any) -> str | None:
    """The DevTools id of a main frame, to tell apart tabs that load one URL at the same time."""
    if getattr(owner, "parent_frame", owner) is not None:
        return None
    try:
        session = await resolved(owner.page.context.new_cdp_session(owner.page))
        reply = await resolved(session.send("Target.getTargetInfo"))
    except Error:
        return None
    _detach_later(owner.page, session)
    return str(reply["targetInfo"]["targetId"])


def _detach_later(page: Any, session: Any) -> None:
    """Detaching waits for the tab, which waits for the document that is being held."""

    async def detach() -> None:
        with suppress(Error):
            await resolved(session.detach())

    page.once("domcontentloaded", lambda _: detach() if is_async(page) else run_now(detach()))


def _is_shown_text(status: int | None, headers: dict[str, str]) -> bool:
    if status is None or status in _NO_BODY or (status in _REDIRECTS and "location" in headers):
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
