"""Protect a Playwright browser, context or page."""

import asyncio
import dataclasses
import functools
import warnings
from collections.abc import Awaitable, Callable
from typing import Any

from playwright import async_api, sync_api

from browsesafe_guard import vision
from browsesafe_guard.guard import Guard
from browsesafe_guard.playwright import read_gate
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import run_now
from browsesafe_guard.playwright.observation import observe_page
from browsesafe_guard.playwright.protection import AsyncProtection, Protection
from browsesafe_guard.playwright.scope import checker_for
from browsesafe_guard.playwright.sending.refusals import Refusal
from browsesafe_guard.verdict import Verdict

__all__ = ["Refusal", "aobserve", "aprotect", "observe", "protect"]

# Now, so that a handler added or a method looked up before `protect` is covered too.
read_gate.install()


@functools.cache
def _default_guard() -> Guard:
    return Guard()


def protect(
    target: sync_api.Browser | sync_api.BrowserContext | sync_api.Page,
    guard: Guard | None = None,
    on_verdict: Callable[[Verdict[Any]], object] | None = None,
    *,
    approve: Callable[[Refusal], bool] | None = None,
) -> Protection:
    """Check what `target` loads and what is read from it, until `.remove()` on the result.

    `approve` is asked about what the outbound policy refuses, and lets it go by returning True.
    """
    if not isinstance(target, sync_api.Browser | sync_api.BrowserContext | sync_api.Page):
        raise TypeError("protect takes a sync Browser, BrowserContext or Page; see also aprotect")
    _warn_if_blind()
    protection = Protection(Checker(target, guard or _default_guard(), on_verdict, approve))
    run_now(protection._start())
    return protection


async def aprotect(
    target: async_api.Browser | async_api.BrowserContext | async_api.Page,
    guard: Guard | None = None,
    on_verdict: Callable[[Verdict[Any]], object] | None = None,
    *,
    approve: Callable[[Refusal], bool | Awaitable[bool]] | None = None,
) -> AsyncProtection:
    """`protect` for the async API. Scans run in a thread; the callbacks may be coroutines."""
    if not isinstance(target, async_api.Browser | async_api.BrowserContext | async_api.Page):
        raise TypeError("aprotect takes an async Browser, BrowserContext or Page; see also protect")
    _warn_if_blind()
    guard = guard or await asyncio.to_thread(_default_guard)
    protection = AsyncProtection(Checker(target, guard, on_verdict, approve))
    await protection._start()
    return protection


def observe(
    page: sync_api.Page, view: str, guard: Guard | None = None, *, full_page: bool = False
) -> Verdict[Any]:
    """The page as `html`, `markdown`, `accessibility` or `screenshot`, checked.

    A blocked page raises nothing: the verdict's content is the notice. The guard is the one
    given, else the one that protects the page, else the default one.
    """
    if not isinstance(page, sync_api.Page):
        raise TypeError("observe takes a sync Page; see also aobserve")
    checker = _checker(page, guard) or Checker(page, _default_guard(), None)
    return run_now(observe_page(checker, page, view, full_page))


async def aobserve(
    page: async_api.Page, view: str, guard: Guard | None = None, *, full_page: bool = False
) -> Verdict[Any]:
    """`observe` for the async API."""
    if not isinstance(page, async_api.Page):
        raise TypeError("aobserve takes an async Page; see also observe")
    checker = _checker(page, guard) or Checker(page, await asyncio.to_thread(_default_guard), None)
    return await observe_page(checker, page, view, full_page)


def _checker(page: object, guard: Guard | None) -> Checker | None:
    protecting = checker_for(page)
    if guard is None:
        return protecting
    if protecting is None:
        return Checker(page, guard, None)
    return dataclasses.replace(protecting, target=page, guard=guard)


def _warn_if_blind() -> None:
    if not vision.is_installed():
        warnings.warn(f"{vision.MISSING}; until then they count as unscanned", stacklevel=3)
