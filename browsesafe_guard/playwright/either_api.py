"""Write logic once, as a coroutine, for Playwright's sync and async APIs.

A sync call has its result at once, so a coroutine that awaits only `resolved(call())` never
suspends, and `run_now` can finish it with no event loop.
"""

import inspect
from collections.abc import Coroutine
from typing import Any, TypeVar

Result = TypeVar("Result")


async def resolved(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def run_now(coroutine: Coroutine[Any, Any, Result]) -> Result:
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: Result = finished.value
        return result
    coroutine.close()
    raise TypeError("the sync API cannot wait for a coroutine; use aprotect")


def is_async(playwright_object: object) -> bool:
    return type(playwright_object).__module__.startswith("playwright.async_api")


def ungated(playwright_object: Any, name: str) -> Any:
    """A property's value or a bound method, as Playwright itself defines it."""
    member = inspect.getattr_static(type(playwright_object), name)
    if isinstance(member, property):
        return getattr(member.fget, "ungated", member.fget)(playwright_object)  # type: ignore[misc]
    return getattr(member, "ungated", member).__get__(playwright_object)


async def ask(cdp: Any, method: str, **parameters: Any) -> Any:
    """A command on one of the guard's own CDP sessions, whose answer no agent gets."""
    return await resolved(ungated(cdp, "send")(method, parameters))
