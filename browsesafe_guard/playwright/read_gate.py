"""Check what Playwright's reading methods return.

The methods are wrapped on Playwright's own classes, once a process, so that `isinstance`,
`expect` and references taken earlier all keep working. On an object that no protection
covers, the wrapper only calls the method.
"""

import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from playwright import async_api, sync_api

from browsesafe_guard.blocked import ContentBlocked
from browsesafe_guard.playwright.either_api import resolved, run_now
from browsesafe_guard.playwright.load_hook import REFERENCE_HEADER, notice_page
from browsesafe_guard.playwright.scope import Checker, checker_for, url_of
from browsesafe_guard.playwright.values import Strings

Call = Callable[[], Any]
Gate = Callable[[Checker, Any, Call], Awaitable[Any]]

_CLASSES = ("Page", "Frame", "Locator", "JSHandle", "ElementHandle", "Worker")


async def _readable(
    checker: Checker, source: Any, content: str, view: str, *, can_warn: bool
) -> Any:
    verdict = await checker.check(content, view, url_of(source), can_warn=can_warn)
    if verdict.action == "block":
        raise ContentBlocked(verdict)
    return verdict.content


async def _read(view: str, checker: Checker, source: Any, call: Call) -> Any:
    text = await resolved(call())
    return await _readable(checker, source, text, view, can_warn=True) if text else text


async def _read_value(checker: Checker, source: Any, call: Call) -> Any:
    """A value that a program may go on to use cannot carry a warning."""
    value = await resolved(call())
    if isinstance(value, str):
        return await _readable(checker, source, value, "text", can_warn=False) if value else value
    strings = Strings(value)
    if not strings:
        return value
    return strings.rebuilt(await _readable(checker, source, strings.json, "json", can_warn=False))


async def _navigate(checker: Checker, source: Any, call: Call) -> Any:
    # Everything that the hook checks from here on is newer than this entry.
    mark = checker.loads[-1] if checker.loads else None
    response = await resolved(call())
    if response is not None:
        for load in reversed(checker.loads):
            url, blocked = load
            if load is mark:
                break
            if blocked is not None and response.headers.get(REFERENCE_HEADER) == blocked.id:
                raise ContentBlocked(blocked)
            if blocked is None and url == response.url and REFERENCE_HEADER not in response.headers:
                return response
    await _check_loaded(checker, source)
    return response


async def _check_loaded(checker: Checker, frame: Any) -> None:
    """For what no hook could hold: data: URLs, routes, service workers, other browsers."""
    if frame.url == "about:blank":
        return
    try:
        content = await resolved(_ungated(frame, "content")())
    except sync_api.Error:  # it is navigating again; whatever is read later is still checked
        return
    verdict = await checker.check(content, "html", frame.url)
    if verdict.action == "block":
        await resolved(_ungated(frame, "goto")("about:blank"))
        await resolved(frame.set_content(notice_page(verdict)))
        raise ContentBlocked(verdict)


def _ungated(source: Any, name: str) -> Callable[..., Any]:
    return functools.partial(getattr(type(source), name)._ungated, source)


_GATES: dict[str, Gate] = {
    **dict.fromkeys(("content", "inner_html"), functools.partial(_read, "html")),
    **dict.fromkeys(("inner_text", "text_content", "title"), functools.partial(_read, "text")),
    "aria_snapshot": functools.partial(_read, "accessibility"),
    **dict.fromkeys(("goto", "reload", "go_back", "go_forward"), _navigate),
    **dict.fromkeys(
        (
            "all_inner_texts",
            "all_text_contents",
            "aria_snapshot_json",
            "eval_on_selector",
            "eval_on_selector_all",
            "evaluate",
            "evaluate_all",
            "get_attribute",
            "input_value",
            "json_value",
        ),
        _read_value,
    ),
}


def install() -> None:
    for api in (sync_api, async_api):
        for class_name in _CLASSES:
            owner = getattr(api, class_name)
            for name, method in list(vars(owner).items()):
                if name in _GATES and not hasattr(method, "_ungated"):
                    setattr(owner, name, _gated(method, _GATES[name]))


def _gated(method: Callable[..., Any], gate: Gate) -> Callable[..., Any]:
    def sync_method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if checker_for(self) is None:
            return method(self, *args, **kwargs)
        return run_now(async_method(self, *args, **kwargs))

    async def async_method(self: Any, *args: Any, **kwargs: Any) -> Any:
        call = functools.partial(method, self, *args, **kwargs)
        checker = checker_for(self)
        return await (resolved(call()) if checker is None else gate(checker, self, call))

    wrapper: Any = async_method if inspect.iscoroutinefunction(method) else sync_method
    wrapper._ungated = method
    return functools.wraps(method)(wrapper)
