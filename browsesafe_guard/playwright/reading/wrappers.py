"""The wrappers that the read gate puts around Playwright's members."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from playwright.sync_api import Error

from browsesafe_guard.playwright.checker import INCIDENTAL_VALUES, Checker
from browsesafe_guard.playwright.either_api import resolved, run_now
from browsesafe_guard.playwright.reading.callbacks import gated_handler
from browsesafe_guard.playwright.reading.reads import Gate, GatedCall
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
        call = functools.partial(method, self, *args, **kwargs)
        checker = checker_for(self)
        if checker is None:
            return await resolved(call())
        if checker.hold_requests is not None:  # a reload may have brought outbound limits
            await checker.hold_requests()
        checked_call = functools.partial(with_checked_errors, checker, self, call)

        def arguments() -> dict[str, Any]:
            return dict(inspect.signature(method.__get__(self)).bind(*args, **kwargs).arguments)

        return await gate(GatedCall(checker, self, checked_call, kwargs, arguments))

    return async_method if inspect.iscoroutinefunction(method) else sync_method


async def with_checked_errors(checker: Checker, source: Any, call: Callable[[], Any]) -> Any:
    """Errors quote elements, script errors, URLs and the text that an assertion found."""
    try:
        result = await resolved(call())
    except (Error, AssertionError) as error:
        session = checker.session.through(INCIDENTAL_VALUES)
        checked = await checker.work(check_value, session, error, url_of(source))
        checker.report_unless_clean(checked.verdict)
        if checked.value is error:
            raise
        replacement = type(error)(str(checked.value))
    else:
        await checker.events_delivered()
        return result
    raise replacement  # out here, it does not carry the first error as its context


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


def gating_handlers(method: Member, wrapper: Member) -> Member:
    annotations = getattr(method, "__annotations__", {})
    names = [n for n, a in annotations.items() if "Callable" in str(a) or n == "f"]
    names = [name for name in names if name not in (*_FILTERS, "return")]
    if not names:
        return wrapper
    signature = inspect.signature(method)

    def sync_method(self: Any, *args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(self, *args, **kwargs)
        for name in names:
            if callable(handler := bound.arguments.get(name)):
                bound.arguments[name] = gated_handler(self, handler)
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
