"""Whose request the browser is holding. Its session does not say; Playwright's own events do."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from playwright.sync_api import Error

from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import ask, is_async, resolved, run_now, ungated
from browsesafe_guard.playwright.scope import checker_for

_PATIENCE_SECONDS, _PAUSE_SECONDS = 1, 0.01


class RequestOwners:
    def __init__(self, browser: Any, is_wanted: Callable[[Any], bool]) -> None:
        self._browser, self._is_wanted = browser, is_wanted
        # Weak, since the requests of a page that closes never end.
        self._under_way: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        self._sent: WeakSet[Any] = WeakSet()
        """Already told apart, so that a slow one cannot speak for the next to its URL."""
        ungated(browser, "on")("context", self._watch)
        for context in browser.contexts:
            self._watch(context)

    def _watch(self, context: Any) -> None:
        def on_request(request: Any) -> None:
            if self._is_wanted(request):
                self._under_way[request] = context

        def on_end(request: Any) -> None:
            self._under_way.pop(request, None)

        def on_close() -> None:
            for request in [r for r, owner in list(self._under_way.items()) if owner is context]:
                on_end(request)

        on = ungated(context, "on")  # a gated handler can be kept waiting behind other events
        on("request", on_request)
        on("requestfinished", on_end)
        on("requestfailed", on_end)
        on("close", on_close)

    async def checker_waiting_for(self, url: str, frame_id: str) -> Checker | None:
        owners = await _narrowed([self._owner(r) for r in self._requests_for(url)], frame_id)
        return next(filter(None, map(checker_for, owners)), None)

    async def possible_senders(
        self, cdp: Any, held: dict[str, Any], frame_id: str | None
    ) -> set[Checker | None]:
        """Empty if Playwright knows of no such request."""
        in_use = {checker for c in self._browser.contexts for checker in _checkers_in(c)}
        if len(in_use) == 1:
            return in_use
        requests = await self._announced(cdp, held["url"])
        if len(requests) == 1 and held["method"] != "OPTIONS":  # a preflight has no event
            self._sent.update(requests)
        owners = await _narrowed([self._owner(request) for request in requests], frame_id)
        return {checker for owner in owners for checker in _checkers_in(owner)}

    async def _announced(self, cdp: Any, url: str) -> list[Any]:
        """A page's event can come after the browser's, and for some requests there is none."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            await ask(cdp, "Browser.getVersion")  # the sync API reads events now
            if requests := [r for r in self._requests_for(url) if r not in self._sent]:
                return requests
            await resolved((asyncio.sleep if is_async(cdp) else time.sleep)(_PAUSE_SECONDS))
        return []

    def _requests_for(self, url: str) -> list[Any]:
        return [request for request in list(self._under_way) if ungated(request, "url") == url]

    def _owner(self, request: Any) -> Any:
        try:
            return request.frame
        except Error:  # a popup's first request comes before its frame; a service worker has none
            return self._under_way[request]


def _checkers_in(owner: Any) -> set[Checker | None]:
    """What a context sends may have come from any of its pages."""
    return {checker_for(part) for part in (owner, *getattr(owner, "pages", ()))}


async def _narrowed(owners: list[Any], frame_id: str | None) -> list[Any]:
    """`frame_id` is a document's: asking about any other could wait for the request itself."""
    if frame_id and len(set(map(checker_for, owners))) > 1:
        for owner in owners:
            if await _target_id(owner) == frame_id:
                return [owner]
    return owners


async def _target_id(owner: Any) -> str | None:
    """The DevTools id of a main frame, to tell apart tabs that load one URL at the same time."""
    if getattr(owner, "parent_frame", owner) is not None:
        return None
    try:
        cdp = await resolved(owner.page.context.new_cdp_session(owner.page))
        reply = await ask(cdp, "Target.getTargetInfo")
    except Error:
        return None
    _detach_later(owner.page, cdp)
    return str(reply["targetInfo"]["targetId"])


def _detach_later(page: Any, cdp: Any) -> None:
    """Detaching waits for the tab, which waits for the document that is being held."""

    async def detach() -> None:
        with suppress(Error):
            await resolved(cdp.detach())

    page.once("domcontentloaded", lambda _: detach() if is_async(page) else run_now(detach()))
