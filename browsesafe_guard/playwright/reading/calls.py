"""A call to Playwright, as a gate gets it."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from browsesafe_guard import Session, Verdict
from browsesafe_guard.blocked import ContentBlocked
from browsesafe_guard.playwright.checker import VALUES, Checker
from browsesafe_guard.playwright.either_api import ungated
from browsesafe_guard.playwright.reading.errors import with_checked_errors
from browsesafe_guard.playwright.scope import url_of, url_since

methods: WeakKeyDictionary[object, str] = WeakKeyDictionary()
"""The method that each APIResponse answers, which Playwright does not keep."""


class GatedCall(NamedTuple):
    """A call to Playwright that has not been made yet."""

    checker: Checker
    source: Any
    method: Callable[..., Any]
    """Playwright's own, bound to the source."""
    positional: tuple[Any, ...]
    options: dict[str, Any]

    @property
    def session(self) -> Session:
        """For values. A notice in place of a response's content says that the request was made."""
        session, source = self.checker.session.through(VALUES), self.source
        if type(source).__name__ == "Response":
            first = source.request
            while first.redirected_from is not None:
                first = first.redirected_from
            return session.answering(ungated(first, "method"), source.status)
        return session.answering(methods[source], source.status) if source in methods else session

    def arguments(self) -> dict[str, Any]:
        """All that were given, by name."""
        return dict(inspect.signature(self.method).bind(*self.positional, **self.options).arguments)

    async def make(self, **changes: Any) -> Any:
        call = functools.partial(self.method, *self.positional, **self.options | changes)
        return await self.checked(call)

    async def checked(self, call: Callable[[], Any]) -> Any:
        return await with_checked_errors(self.checker, self.source, call)

    async def result(self) -> tuple[Any, str | None]:
        """The value, and the URL that it came from."""
        first_url = url_of(self.source)
        return await self.make(), url_since(self.source, first_url)


Gate = Callable[[GatedCall], Awaitable[Any]]


def readable(verdict: Verdict[Any]) -> Any:
    if verdict.action == "block":
        raise ContentBlocked(verdict)
    return verdict.content
