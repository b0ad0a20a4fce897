"""How the result of each Playwright method is checked."""

import functools
from typing import Any

from browsesafe_guard import Channel, Verdict
from browsesafe_guard.blocked import ContentBlocked
from browsesafe_guard.engine.withheld import WithheldRecords, for_part
from browsesafe_guard.playwright.checker import VALUES, Checker
from browsesafe_guard.playwright.either_api import ungated
from browsesafe_guard.playwright.reading.calls import Gate, GatedCall, readable
from browsesafe_guard.playwright.reading.notices import notice_in
from browsesafe_guard.playwright.reading.records import frame_read, selector_of, withheld_in
from browsesafe_guard.playwright.reading.strings import Strings
from browsesafe_guard.playwright.reading.values import check_from, has_text
from browsesafe_guard.playwright.scope import url_of

_WHOLE_PAGE = ("", "body", "html", ":root")


async def any_value(call: GatedCall) -> Any:
    value, url = await call.result()
    if not has_text(value):
        return value
    checker = call.checker
    frame = await frame_read(call.source) if _may_read_page(call) else None
    if frame is not None and (withheld := await withheld_in(checker, frame)):
        value, has_lost = await checker.work(Strings(value).edited, withheld.cut)
        if has_lost:
            readable(await checker.report(withheld.verdict))
    checked = await checker.work(check_from, call.source, call.session, value, url)
    if checked.verdict is not None:
        readable(await checker.report(checked.verdict))
    return checked.value


def _may_read_page(call: GatedCall) -> bool:
    """Other CDP commands may concern a document that is held, and its tab then answers nothing."""
    return type(call.source).__name__ != "CDPSession" or call.arguments()["method"].startswith(
        ("Accessibility.", "DOM", "Runtime.")
    )


async def _search(nothing: tuple[object, ...], call: GatedCall) -> Any:
    """To find nothing in our notice is not to find nothing in the page."""
    value = await any_value(call)
    if call.checker.notices and value in nothing:
        blocked = await notice_in(call.checker, await frame_read(call.source))
        if blocked is not None:
            raise ContentBlocked(blocked)
    return value


async def _whole_text(view: str, call: GatedCall) -> Any:
    text, url = await call.result()
    return readable(await call.checker.check(text, view, url)) if text else text


async def _text(view: str, call: GatedCall) -> Any:
    text, url = await call.result()
    if not text:
        return text
    is_whole = call.arguments().get("selector", selector_of(call.source)) in _WHOLE_PAGE
    is_whole &= type(call.source).__name__ != "ElementHandle"
    return readable(await check_text(call.checker, call.source, text, view, url, is_whole=is_whole))


async def check_text(
    checker: Checker, source: Any, text: str, view: str, url: str | None, *, is_whole: bool
) -> Verdict[Any]:
    """A part of a page, or all of it in a view that may not show where its records lie."""
    if is_whole and not await checker.suspects(text, view, url):
        return await checker.check(text, view, url)
    withheld = await withheld_in(checker, await frame_read(source))
    cut = WithheldRecords.cut_tree if view == "accessibility" else WithheldRecords.cut
    if not withheld or (rest := await checker.work(cut, withheld, text)) == text:
        return await checker.check(text, view, url)
    if view == "accessibility":  # most trees show their records, and one mark then stands for each
        preview = checker.session.through(Channel(asks=False)).preview
        alone = await checker.work(preview, text, view, url)
        is_redacted = alone.action == withheld.verdict.action == "redact"
        if is_redacted and await checker.work(cut, withheld, alone.content) == alone.content:
            return await checker.check(text, view, url)
    return await check_rest(checker, withheld, rest, view, url)


async def check_rest(
    checker: Checker, withheld: WithheldRecords, rest: str, view: str, url: str | None, **facts: Any
) -> Verdict[Any]:
    """What is left of a read that has lost something to `withheld`."""
    page = withheld.verdict
    if page.action != "block":
        page = for_part(page, await checker.work(checker.session.check, rest, view, url, **facts))
    return await checker.report(page)


async def _body(call: GatedCall) -> Any:
    body = await call.make()
    if not body:
        return body
    content_type = ungated(call.source, "headers").get("content-type", "text/plain")
    # Whatever its label says, a str is no picture.
    channel = VALUES._replace(shows_media=isinstance(body, bytes))
    check, url = call.session.through(channel).check, url_of(call.source)
    verdict = await call.checker.work(check, body, None, url, content_type=content_type)
    return readable(await call.checker.report(verdict))


_QUERIES = (
    "all all_inner_texts all_text_contents count element_handles is_visible query_selector"
    " query_selector_all"
)
_SCRIPTS = ("evaluate", "evaluate_all", "eval_on_selector_all")
GATES: dict[str, Gate] = {
    **dict.fromkeys(_QUERIES.split(), functools.partial(_search, ([], 0, None))),
    **dict.fromkeys(_SCRIPTS, functools.partial(_search, ([], {}, "", 0))),
    **dict.fromkeys(("inner_text", "text_content"), functools.partial(_text, "text")),
    **dict.fromkeys(("body", "text"), _body),
    "content": functools.partial(_whole_text, "html"),
    "title": functools.partial(_whole_text, "text"),
    "inner_html": functools.partial(_text, "html"),
    "aria_snapshot": functools.partial(_text, "accessibility"),
}
"""By method name. A method that no table of gates names gets `any_value`."""
