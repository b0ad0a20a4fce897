"""Check the text that Playwright hands to event handlers and exposed functions."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from browsesafe_guard.playwright.checker import INCIDENTAL_VALUES, Checker
from browsesafe_guard.playwright.either_api import is_async, resolved
from browsesafe_guard.playwright.reading.values import Checked, check_from, check_value, has_text
from browsesafe_guard.playwright.scope import checker_for, url_of

Handler = Callable[..., Any]

# Playwright removes a listener by identity, so a handler must always get the same wrapper.
_wrappers: WeakValueDictionary[Hashable, Handler] = WeakValueDictionary()


def gated_handler(source: Any, handler: Handler, *, is_filter: bool = False) -> Handler:
    """A filter must answer at once, so its text is scanned in place."""
    key = id(source), is_filter, handler if isinstance(handler, Hashable) else id(handler)
    if wrapper := _wrappers.get(key):
        return wrapper

    def gated(*arguments: Any) -> Any:
        checker = checker_for(source)
        if checker is None:
            return handler(*arguments)
        is_behind_others = checker.last_event is not None and not checker.last_event.done()
        if not has_text(list(arguments)) and not is_behind_others:
            return handler(*arguments)
        check = functools.partial(_check, checker, source, arguments, url_of(source))
        if is_async(source) and not is_filter:
            return _deliver_in_order(checker, check, handler)
        checked = check()
        checker.report_unless_clean(checked.verdict)
        return handler(*checked.value)

    with suppress(ValueError):  # Playwright passes only as many arguments as the signature takes
        gated.__signature__ = inspect.signature(handler)  # type: ignore[attr-defined]
    _wrappers[key] = gated
    return gated


def _check(checker: Checker, source: Any, arguments: tuple[Any, ...], url: str | None) -> Checked:
    session = checker.session.through(INCIDENTAL_VALUES)
    if len(arguments) != 1:
        return check_value(session, list(arguments), url)
    checked = check_from(source, session, arguments[0], url)
    return checked._replace(value=[checked.value])


def _deliver_in_order(
    checker: Checker, check: Callable[[], Checked], handler: Handler
) -> asyncio.Future[Any]:
    """The scan runs in a thread, and later events wait for it."""
    earlier = checker.last_event
    checker.last_event = delivered = asyncio.get_running_loop().create_future()

    async def deliver() -> Any:
        try:
            if earlier is not None:
                await asyncio.shield(earlier)
            checked = await checker.work(check)
            checker.report_unless_clean(checked.verdict)
            result = handler(*checked.value)
        finally:
            delivered.set_result(None)
        return await resolved(result)

    return checker.in_background(deliver())
