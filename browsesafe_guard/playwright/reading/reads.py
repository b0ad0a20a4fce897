"""How the result of each Playwright method is checked."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from playwright.sync_api import Error

from browsesafe_guard import Verdict
from browsesafe_guard.blocked import ContentBlocked
from browsesafe_guard.engine.notices import notice_page
from browsesafe_guard.playwright.checker import VALUES, Checker
from browsesafe_guard.playwright.either_api import resolved, ungated
from browsesafe_guard.playwright.loads.load_hook import REFERENCE_HEADER
from browsesafe_guard.playwright.reading.page_text import check_screenshot
from browsesafe_guard.playwright.reading.values import check_value, has_text
from browsesafe_guard.playwright.scope import url_of, url_since


class GatedCall(NamedTuple):
    """A call to Playwright that has not been made yet."""

    checker: Checker
    source: Any
    make: Callable[[], Awaitable[Any]]
    options: dict[str, Any]
    arguments: Callable[[], dict[str, Any]]
    """All that were given, by name."""

    async def result(self) -> tuple[Any, str | None]:
        """The value, and the URL that it came from."""
        first_url = url_of(self.source)
        return await self.make(), url_since(self.source, first_url)


Gate = Callable[[GatedCall], Awaitable[Any]]


def _readable(verdict: Verdict[Any]) -> Any:
    if verdict.action == "block":
        raise ContentBlocked(verdict)
    return verdict.content


async def any_value(call: GatedCall) -> Any:
    value, url = await call.result()
    if not has_text(value):
        return value
    checked = await call.checker.work(check_value, call.checker.session.through(VALUES), value, url)
    if checked.verdict is not None:
        _readable(await call.checker.report(checked.verdict))
    return checked.value


async def _text(view: str, call: GatedCall) -> Any:
    text, url = await call.result()
    return _readable(await call.checker.check(text, view, url)) if text else text


async def _screenshot(call: GatedCall) -> Any:
    image = await call.make()
    return _readable(await check_screenshot(call.checker, call.source, image, call.options))


async def _pdf(call: GatedCall) -> Any:
    data, url = await call.make(), url_of(call.source)
    return _readable(await call.checker.check(data, None, url, content_type="application/pdf"))


async def _body(call: GatedCall) -> Any:
    body = await call.make()
    if not body:
        return body
    content_type = ungated(call.source, "headers").get("content-type", "text/plain")
    # Whatever its label says, a str is no picture.
    channel = VALUES._replace(shows_media=isinstance(body, bytes))
    check, url = call.checker.session.through(channel).check, url_of(call.source)
    verdict = await call.checker.work(check, body, None, url, content_type=content_type)
    return _readable(await call.checker.report(verdict))


async def navigate(call: GatedCall) -> Any:
    loads = call.checker.loads
    # Everything that the hook checks from here on is newer than this entry.
    mark = loads[-1] if loads else None
    response = await call.make()
    if response is not None:
        reference = ungated(response, "headers").get(REFERENCE_HEADER)
        for load in reversed(loads):
            url, blocked = load
            if load is mark:
                break
            if blocked is not None and reference == blocked.id:
                raise ContentBlocked(blocked)
            if blocked is None and reference is None and url == ungated(response, "url"):
                return response
    await _check_loaded(call.checker, call.source)
    return response


async def _check_loaded(checker: Checker, frame: Any) -> None:
    """For what no hook could hold: data: URLs, routes, service workers, other browsers."""
    url = ungated(frame, "url")
    if url == "about:blank":
        return
    try:
        content = await resolved(ungated(frame, "content")())
    except Error:  # it is navigating again; whatever is read later is still checked
        return
    verdict = await checker.check(content, "html", url)
    if verdict.action == "block":
        await resolved(ungated(frame, "goto")("about:blank"))
        await resolved(frame.set_content(notice_page(verdict)))
        raise ContentBlocked(verdict)


GATES: dict[str, Gate] = {
    **dict.fromkeys(("content", "inner_html"), functools.partial(_text, "html")),
    **dict.fromkeys(("inner_text", "text_content", "title"), functools.partial(_text, "text")),
    **dict.fromkeys(("reload", "go_back", "go_forward"), navigate),
    **dict.fromkeys(("body", "text"), _body),
    "aria_snapshot": functools.partial(_text, "accessibility"),
    "screenshot": _screenshot,
    "pdf": _pdf,
}
"""By method name. A method that no table of gates names gets `any_value`."""
