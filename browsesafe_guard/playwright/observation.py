"""A whole page in one view, with its frames and open shadow roots."""

from contextlib import suppress
from typing import Any

from playwright.sync_api import Error

from browsesafe_guard import Verdict
from browsesafe_guard.errors import InputError
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import ungated
from browsesafe_guard.playwright.reading.errors import with_checked_errors
from browsesafe_guard.playwright.reading.notices import notice_in
from browsesafe_guard.playwright.reading.reads import check_rest, check_text
from browsesafe_guard.playwright.reading.records import withheld_in
from browsesafe_guard.playwright.reading.screenshots import check_screenshot
from browsesafe_guard.playwright.scope import url_of, url_since
from browsesafe_guard.support.pages import joined

OBSERVED_VIEWS = ("html", "markdown", "accessibility", "screenshot")


def observed_view(view: str) -> str:
    if view.lower() not in OBSERVED_VIEWS:
        raise InputError(f"a page has no view {view!r}: use one of {', '.join(OBSERVED_VIEWS)}")
    return view.lower()


async def observe_page(checker: Checker, page: Any, view: str, full_page: bool) -> Verdict[Any]:
    view, first_url = observed_view(view), url_of(page)

    async def read(source: Any, method: str, **options: Any) -> Any:
        call = ungated(source, method)
        return await with_checked_errors(checker, page, lambda: call(**options))

    if (blocked := await notice_in(checker, page.main_frame)) is not None:
        return blocked
    if view == "screenshot":
        options = {"full_page": full_page, "caret": "initial"}  # hiding the caret edits styles
        image = await read(page, "screenshot", **options)
        return await check_screenshot(checker, page, image, options)
    if view == "accessibility":
        # Any other mode leaves out frames, and makes the agent's element refs invalid.
        tree = await read(page, "aria_snapshot", mode="ai")
        url = url_since(page, first_url)
        return await check_text(checker, page, tree, view, url, is_whole=True)
    documents = {page.main_frame: await read(page, "content", include_shadow=True)}
    for frame in page.frames:
        # A lazy frame that has not begun to load has no URL, and would never answer.
        if frame.parent_frame is not None and ungated(frame, "url"):
            with suppress(Error):  # it has gone, or is between two documents
                documents[frame] = await read(frame, "content", include_shadow=True)
    url = url_since(page, first_url)
    content, frames = await checker.work(joined, [*documents.values()], view)
    if view == "markdown" and await checker.suspects(content, view, url):
        # Markdown does not show where a post ends, so it is made of the redacted HTML.
        found = {frame: await withheld_in(checker, frame) for frame in documents}
        redacted = {f: w for f, w in found.items() if w and w.verdict.action == "redact"}
        if redacted:
            documents |= {frame: withheld.verdict.content for frame, withheld in redacted.items()}
            first, *others = redacted.values()
            for withheld in others:
                await checker.report(withheld.verdict)
            content, frames = await checker.work(joined, [*documents.values()], view)
            return await check_rest(checker, first, content, view, url, frames=frames)
    return await checker.check(content, view, url, frames=frames)
