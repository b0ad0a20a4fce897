"""How the result of each Playwright method is checked."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from playwright.sync_api import Error

from browsesafe_guard.blocked import ContentBlocked
from browsesafe_guard.documents.charsets import is_media
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import resolved, ungated
from browsesafe_guard.playwright.frames import decide_sparing_page, frames_in_tree
from browsesafe_guard.playwright.loads.load_hook import REFERENCE_HEADER
from browsesafe_guard.playwright.reading.page_text import decide_screenshot
from browsesafe_guard.playwright.reading.values import check_value, has_text
from browsesafe_guard.playwright.scope import url_of, url_since
from browsesafe_guard.policy.decide import notice_page
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.verdict import Verdict


class Read(NamedTuple):
    checker: Checker
    source: Any
    call: Callable[[], Awaitable[Any]]
    options: dict[str, Any]
    arguments: Callable[[], dict[str, Any]]
    """All that were given, by name."""

    async def result(self) -> tuple[Any, str | None]:
        """The value, and the URL that it came from."""
        first_url = url_of(self.source)
        return await self.call(), url_since(self.source, first_url)


Gate = Callable[[Read], Awaitable[Any]]


def _readable(verdict: Verdict[Any]) -> Any:
    if verdict.action == "block":
        raise ContentBlocked(verdict)
    return verdict.content


async def any_value(read: Read) -> Any:
    value, url = await read.result()
    if not has_text(value):
        return value
    checked = await read.checker.work(lambda: check_value(read.checker.guard, value, url))
    if checked.decided is not None:
        _readable(await read.checker.report(checked.decided))
    return checked.value


async def _text(view: str, read: Read) -> Any:
    text, url = await read.result()
    return _readable(await read.checker.check(text, view, url)) if text else text


async def _tree(read: Read) -> Any:
    (tree, url), guard = await read.result(), read.checker.guard
    decided = await read.checker.work(
        lambda: decide_sparing_page(guard, tree, "accessibility", url, frames_in_tree(tree))
    )
    return _readable(await read.checker.report(decided))


async def _screenshot(read: Read) -> Any:
    decided = await decide_screenshot(read.checker, read.source, await read.call(), read.options)
    return _readable(await read.checker.report(decided))


async def _pdf(read: Read) -> Any:
    data = await read.call()
    return _readable(await read.checker.check(data, None, url_of(read.source), "application/pdf"))


async def _body(read: Read) -> Any:
    body = await read.call()
    if not body:
        return body
    content_type = ungated(read.source, "headers").get("content-type", "text/plain")
    if isinstance(body, str) and is_media(content_type):
        content_type = "text/plain"
    guard, origin = read.checker.guard, Origin(url_of(read.source), content_type=content_type)
    decided = await read.checker.work(lambda: guard._decide(body, None, origin, can_warn=False))
    return _readable(await read.checker.report(decided))


async def navigate(read: Read) -> Any:
    loads = read.checker.loads
    # Everything that the hook checks from here on is newer than this entry.
    mark = loads[-1] if loads else None
    response = await read.call()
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
    await _check_loaded(read.checker, read.source)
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
    "aria_snapshot": _tree,
    "screenshot": _screenshot,
    "pdf": _pdf,
}
"""By method name. A method that no table of gates names gets `any_value`."""
