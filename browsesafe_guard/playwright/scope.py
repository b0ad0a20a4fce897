"""Which checker, if any, covers a Playwright object. The only use of Playwright's internals."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from playwright.sync_api import Error

from browsesafe_guard.events import logger
from browsesafe_guard.guard import Guard
from browsesafe_guard.playwright.either_api import is_async, resolved
from browsesafe_guard.verdict import Verdict

_checkers: dict[object, list["Checker"]] = {}


@dataclass(eq=False)
class Checker:
    """A guard at work on one target."""

    target: Any
    guard: Guard
    on_verdict: Callable[[Verdict[Any]], object] | None
    loads: deque[tuple[str, Verdict[Any] | None]] = field(default_factory=lambda: deque(maxlen=256))
    """The URLs that the load hook checked last, with the verdict if it blocked them."""

    async def check(
        self,
        content: Any,
        view: str | None,
        url: str | None,
        *,
        content_type: str | None = None,
        can_warn: bool = True,
    ) -> Verdict[Any]:
        def scan() -> Verdict[Any]:
            return self.guard._scan(content, view, url, None, content_type, can_warn=can_warn)

        verdict = await asyncio.to_thread(scan) if is_async(self.target) else scan()
        if self.on_verdict is not None:
            try:
                await resolved(self.on_verdict(verdict))
            except Exception:  # an observer's fault must not undo a decision
                logger().exception("on_verdict failed", id=verdict.id)
        return verdict


def register(checker: Checker) -> None:
    _checkers.setdefault(checker.target._impl_obj, []).append(checker)


def unregister(checker: Checker) -> None:
    key = checker.target._impl_obj
    if rest := [other for other in _checkers.get(key, ()) if other is not checker]:
        _checkers[key] = rest
    else:
        _checkers.pop(key, None)


def checker_for(playwright_object: Any) -> Checker | None:
    """The newest checker on the nearest protected owner: page, opener, context or browser."""
    if not _checkers:
        return None
    for owner in _owners(playwright_object):
        if checkers := _checkers.get(owner):
            return checkers[-1]
    return None


def url_of(playwright_object: Any) -> str | None:
    owners = _owners(playwright_object)
    return next((owner.url for owner in owners if type(owner).__name__ in ("Frame", "Page")), None)


def _owners(playwright_object: Any) -> list[Any]:
    owner = playwright_object._impl_obj
    owners = []
    try:
        while owner is not None:
            owners.append(owner)
            kind = type(owner).__name__
            if kind == "Locator":
                owner = owner._frame
            elif kind == "Frame":
                owner = owner._page or owner._parent
            elif kind == "Page":
                owner = owner._opener or owner._parent
            else:
                owner = owner._parent
    except AttributeError:
        owners = []
    # Not knowing whose object this is must not mean that it is nobody's.
    if not any(type(owner).__name__ in ("BrowserContext", "Browser") for owner in owners):
        raise Error("browsesafe-guard does not support this version of Playwright")
    return owners
