"""The wrappers that the read gate puts around Playwright's members."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from playwright.sync_api import Error

from browsesafe_guard.playwright.checker import INCIDENTAL_VALUES
from browsesafe_guard.playwright.either_api import resolved, run_now
from browsesafe_guard.playwright.reading.callbacks import gated_handler
from browsesafe_guard.playwright.reading.calls import Gate, GatedCall
from browsesafe_guard.playwright.reading.values import check_value, has_text
from browsesafe_guard.playwright.scope import UNSUPPORTED, checker_for, url_of

# Callables with these names only filter, and must answer at once. All others are handlers.
_FILTERS = ("predicate", "url", "url_or_predicate")

Member = Callable[..., Any]


def marked(function: Member, wrapper: Any) -> Member:
    functools.update_wrapper(wrapper, function)
    wrapper.ungated = function
    return wrapper  # type: ignore[no-any-return]


def raising(method: Member, gate: Gate) -> Member:
    """For a call that waits for the browser: a blocked result raises ContentBlocked."""

    def sync_method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if checker_for(self) is None:
            return method(self, *args, **kwargs)
        return run_now(async_method(self, *args, **kwargs))

    async def async_method(self: Any, *args: Any, **kwargs: Any) -> Any:
        checker = checker_for(self)
        if checker is None:
            return await resolved(method(self, *args, **kwargs))
        if checker.hold_requests is not None:  # a reload may have brought outbound limits
            await checker.hold_requests()
        return await gate(GatedCall(checker, self, method.__get__(self), args, kwargs))

    return async_method if inspect.iscoroutinefunction(method) else sync_method


def substituting(member: Member) -> Member:
    """For properties and reprs, which no caller expects to raise: the notice stands in."""

    def get(self: Any, *args: Any, **kwargs: Any) -> Any:
        value = member(self, *args, **kwargs)
        if not has_text(value) or (checker := checker_for(self)) is None:
            return value
        checked = check_value(checker.session.through(INCIDENTAL_VALUES), value, url_of(self))
        checker.report_unless_clean(checked.verdict)
        return checked.value

    return get


def gating_handlers(method: Member, wrapper: Member, *, only_filters: bool) -> Member:
    annotations = getattr(method, "__annotations__", {})
    names = [n for n, a in annotations.items() if "Callable" in str(a) or n == "f"]
    names = [n for n in names if n != "return" and (n in _FILTERS or not only_filters)]
    if not names:
        return wrapper
    signature = inspect.signature(method)

    def sync_method(self: Any, *args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(self, *args, **kwargs)
        for name in names:
            if callable(handler := bound.arguments.get(name)):
                bound.arguments[name] = gated_handler(self, handler, is_filter=name in _FILTERS)
        return wrapper(*bound.args, **bound.kwargs)

    async def async_method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return await sync_method(self, *args, **kwargs)

    return async_method if inspect.iscoroutinefunction(method) else sync_method


def removing_either(remove_listener: Member) -> Member:
    def remove(self: Any, event: Any, f: Any) -> None:
        remove_listener(self, event, gated_handler(self, f))
        remove_listener(self, event, f)  # it was added before the gates were

    return remove


def lending_owner(expect: Member) -> Member:
    """The `.value` of an `expect_...` block is read from an object that knows no page."""

    def lending(self: Any, *args: Any, **kwargs: Any) -> Any:
        manager = expect(self, *args, **kwargs)
        if hasattr(manager, "_event"):
            manager._event._impl_obj = self._impl_obj
        elif checker_for(self) is not None:
            raise Error(UNSUPPORTED)
        return manager

    return lending


def remembering_target(new_cdp_session: Member) -> Member:
    """A CDP session knows only its context, and `protect` may come later."""

    async def remembering(self: Any, page: Any) -> Any:
        session = await resolved(new_cdp_session(self, page))
        session._impl_obj._page = page._impl_obj
        return session

    if inspect.iscoroutinefunction(new_cdp_session):
        return remembering
    return lambda self, page: run_now(remembering(self, page))
