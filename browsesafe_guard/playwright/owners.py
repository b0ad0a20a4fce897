"""Whose request the browser is holding. Its session does not say; Playwright's own events do."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from playwright.sync_api import Error

from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import is_async, resolved, run_now, ungated
from browsesafe_guard.playwright.scope import checker_for

_PATIENCE_SECONDS, _PAUSE_SECONDS = 1, 0.01


class Owners:
    def __init__(self, browser: Any, is_wanted: Callable[[Any], bool]) -> None:
        self._browser, self._is_wanted = browser, is_wanted
        self._under_way: dict[Any, Any] = {}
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
            self._under_way = {r: c for r, c in self._under_way.items() if c is not context}

        on = ungated(context, "on")  # a gated handler can be kept waiting behind other events
        on("request", on_request)
        on("requestfinished", on_end)
        on("requestfailed", on_end)
        on("close", on_close)

    async def checker_waiting_for(self, url: str, frame_id: str | None) -> Checker | None:
        """`frame_id` is a document's: asking about any other could wait for the request itself."""
        checkers = {owner: checker_for(owner) for owner in self._owners(url)}
        if frame_id and len(set(checkers.values())) > 1:
            for owner, checker in checkers.items():
                if await _target_id(owner) == frame_id:
                    return checker
        return next(filter(None, checkers.values()), None)

    def checkers_in_use(self) -> set[Checker | None]:
        contexts = self._browser.contexts
        return {checker_for(owner) for c in contexts for owner in (c, *c.pages)}

    async def hears_of(self, session: Any, url: str) -> bool:
        """A page's event can come after the browser's, and for some requests there is none."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            await resolved(session.send("Browser.getVersion"))  # the sync API reads events now
            if self._owners(url):
                return True
            await resolved((asyncio.sleep if is_async(session) else time.sleep)(_PAUSE_SECONDS))
        return False

    def _owners(self, url: str) -> list[Any]:
        owners = []
        for request, context in list(self._under_way.items()):
            if ungated(request, "url") == url:
                try:
                    owners.append(request.frame)
                except Error:  # a popup's first request comes before its frame
                    owners.append(context)
        return owners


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
