"""Have a navigation raise if its document was blocked."""

from typing import Any

from playwright.sync_api import Error

from browsesafe_guard.blocked import ContentBlocked
from browsesafe_guard.engine.notices import notice_page
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import resolved, ungated
from browsesafe_guard.playwright.loads.load_hook import REFERENCE_HEADER
from browsesafe_guard.playwright.reading.calls import Gate, GatedCall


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
        checker.notices.append(("about:blank", verdict))
        raise ContentBlocked(verdict)


GATES: dict[str, Gate] = dict.fromkeys(("Page.reload", "Page.go_back", "Page.go_forward"), navigate)
