"""Protect a Playwright browser, context or page."""

import asyncio
import functools
from collections.abc import Callable
from typing import Any

from playwright import async_api, sync_api

from browsesafe_guard.guard import Guard
from browsesafe_guard.playwright.either_api import run_now
from browsesafe_guard.playwright.protection import AsyncProtection, Protection
from browsesafe_guard.verdict import Verdict

__all__ = ["aprotect", "protect"]


@functools.cache
def _default_guard() -> Guard:
    return Guard()


def protect(
    target: sync_api.Browser | sync_api.BrowserContext | sync_api.Page,
    guard: Guard | None = None,
    on_verdict: Callable[[Verdict[Any]], object] | None = None,
) -> Protection:
    """Check what `target` loads and what is read from it, until `.remove()` on the result."""
    if not isinstance(target, sync_api.Browser | sync_api.BrowserContext | sync_api.Page):
        raise TypeError("protect takes a sync Browser, BrowserContext or Page; see also aprotect")
    protection = Protection(target, guard or _default_guard(), on_verdict)
    run_now(protection._start())
    return protection


async def aprotect(
    target: async_api.Browser | async_api.BrowserContext | async_api.Page,
    guard: Guard | None = None,
    on_verdict: Callable[[Verdict[Any]], object] | None = None,
) -> AsyncProtection:
    """`protect` for the async API. Scans run in a thread; `on_verdict` may be a coroutine."""
    if not isinstance(target, async_api.Browser | async_api.BrowserContext | async_api.Page):
        raise TypeError("aprotect takes an async Browser, BrowserContext or Page; see also protect")
    guard = guard or await asyncio.to_thread(_default_guard)
    protection = AsyncProtection(target, guard, on_verdict)
    await protection._start()
    return protection
