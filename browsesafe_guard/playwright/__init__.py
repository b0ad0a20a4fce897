"""Protect a Playwright browser, context or page."""

import asyncio
import dataclasses
import warnings
from collections.abc import Awaitable, Callable
from typing import Any

from playwright import async_api, sync_api

from browsesafe_guard import Verdict, vision
from browsesafe_guard.engine.requests import Refusal
from browsesafe_guard.guard import Guard, default_guard
from browsesafe_guard.playwright import read_gate
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import run_now
from browsesafe_guard.playwright.observation import observe_page
from browsesafe_guard.playwright.protection import AsyncProtection, Protection
from browsesafe_guard.playwright.scope import checker_for

__all__ = ["Refusal", "aobserve", "aprotect", "observe", "protect"]

# Now, so that a handler added or a method looked up before `protect` is covered too.
read_gate.install()


def protect(
    target: sync_api.Browser | sync_api.BrowserContext | sync_api.Page,
    guard: Guard | None = None,
    on_verdict: Callable[[Verdict[Any]], object] | None = None,
    *,
    approve: Callable[[Refusal], bool] | None = None,
    task: str | None = None,
) -> Protection:
    """Check what `target` loads and what is read from it, until `.remove()` on the result.

    `approve` is asked about what the outbound policy refuses, and lets it go by returning True.
    `task` is what the user has asked of the agent. Only a second opinion reads it.
    """
    if not isinstance(target, sync_api.Browser | sync_api.BrowserContext | sync_api.Page):
        raise TypeError("protect takes a sync Browser, BrowserContext or Page; see also aprotect")
    _warn_if_blind()
    guard = guard or default_guard()
    protection = Protection(_checker(target, guard, on_verdict, approve, task=task))
    run_now(protection.start())
    return protection


async def aprotect(
    target: async_api.Browser | async_api.BrowserContext | async_api.Page,
    guard: Guard | None = None,
    on_verdict: Callable[[Verdict[Any]], object] | None = None,
    *,
    approve: Callable[[Refusal], bool | Awaitable[bool]] | None = None,
    task: str | None = None,
) -> AsyncProtection:
    """`protect` for the async API. Scans run in a thread; the callbacks may be coroutines."""
    if not isinstance(target, async_api.Browser | async_api.BrowserContext | async_api.Page):
        raise TypeError("aprotect takes an async Browser, BrowserContext or Page; see also protect")
    _warn_if_blind()
    guard = guard or await asyncio.to_thread(default_guard)
    protection = AsyncProtection(_checker(target, guard, on_verdict, approve, task=task))
    await protection.start()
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
    checker = _observer(page, guard) or _checker(page, default_guard())
    return run_now(observe_page(checker, page, view, full_page))


async def aobserve(
    page: async_api.Page, view: str, guard: Guard | None = None, *, full_page: bool = False
) -> Verdict[Any]:
    """`observe` for the async API."""
    if not isinstance(page, async_api.Page):
        raise TypeError("aobserve takes an async Page; see also observe")
    checker = _observer(page, guard) or _checker(page, await asyncio.to_thread(default_guard))
    return await observe_page(checker, page, view, full_page)


def _observer(page: object, guard: Guard | None) -> Checker | None:
    protecting = checker_for(page)
    if guard is None:
        return protecting
    if protecting is None:
        return _checker(page, guard)
    session = guard.session(protecting.session.client, task=protecting.session.task)
    return dataclasses.replace(protecting, target=page, guard=guard, session=session)


def _checker(target: object, guard: Guard, *callbacks: Any, task: str | None = None) -> Checker:
    return Checker(target, guard, guard.session(task=task), *callbacks)


def _warn_if_blind() -> None:
    if not vision.is_installed():
        warnings.warn(f"{vision.MISSING}; until then they count as unscanned", stacklevel=3)
