"""The life of one protection: switched on for a target, and off again."""

import asyncio
from collections.abc import Awaitable

from browsesafe_guard.errors import InputError
from browsesafe_guard.playwright import read_gate, scope
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import run_now
from browsesafe_guard.playwright.loads import load_hook
from browsesafe_guard.playwright.sending.credentials import check_credentials


class _Lifetime:
    """What the sync and the async protection share."""

    def __init__(self, checker: Checker) -> None:
        self._checker, target = checker, checker.target
        self._hook: load_hook.LoadHook | None = None
        # A page's protection covers its popups, which can outlive it: it ends with the context.
        self._owner = getattr(target, "context", target)
        self._browser = getattr(self._owner, "browser", self._owner)
        self._end_event = "disconnected" if self._owner is self._browser else "close"
        self._is_on = False

    async def start(self) -> None:
        read_gate.install()
        for context in getattr(self._owner, "contexts", [self._owner]):
            check_credentials(
                self._checker.session, scope.options_of(context).get("httpCredentials")
            )
        scope.register(self._checker)
        self._owner.on(self._end_event, self._on_end)
        self._is_on = True
        try:
            scope.checker_for(self._checker.target)  # raises if Playwright's internals have moved
            if self._browser is not None and self._browser.browser_type.name == "chromium":
                self._hook = load_hook.for_browser(self._browser)
                await self._hook.join(self._checker)
            elif self._checker.session.policy.outbound.has_limits:
                raise InputError("only Chromium can hold requests for `outbound`: use the proxy")
        except BaseException:
            self._switch_off()
            raise

    def _on_end(self, _: object) -> None:
        self._switch_off()

    def _switch_off(self) -> None:
        if self._is_on:
            self._is_on = False
            scope.unregister(self._checker)
            self._owner.remove_listener(self._end_event, self._on_end)
            if self._hook is not None:
                self._hook.leave(self._checker)

    async def _release_browser(self) -> None:
        if self._hook is not None:
            await self._hook.detach_if_unused()


class Protection(_Lifetime):
    def remove(self) -> None:
        """Stop checking. Calling it again does nothing."""
        self._switch_off()
        run_now(self._release_browser())


class AsyncProtection(_Lifetime):
    def remove(self) -> Awaitable[None]:
        """Stop checking, at once. Awaiting the result is optional."""
        self._switch_off()
        self._releasing = asyncio.ensure_future(self._release_browser())
        return self._releasing
