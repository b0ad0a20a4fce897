"""Check a screenshot of a live page, with the lines of its withheld records painted out."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from browsesafe_guard import Session, Verdict
from browsesafe_guard.engine.notices import painted_out
from browsesafe_guard.engine.withheld import WithheldRecords, for_part
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.reading.page_text import Capture, capture_layout, page_text
from browsesafe_guard.playwright.reading.records import withheld_in
from browsesafe_guard.playwright.scope import owner_of, url_of


async def check_screenshot(
    checker: Checker, source: Any, image: bytes, options: dict[str, Any]
) -> Verdict[bytes]:
    url, capture = url_of(source), await capture_layout(source, options)
    withheld = await withheld_in(checker, owner_of(source, "Page").main_frame) if capture else None
    verdict = await checker.work(_check, checker.session, image, url, capture, withheld)
    return await checker.report(verdict)


def _check(
    session: Session,
    image: bytes,
    url: str | None,
    capture: Capture | None,
    withheld: WithheldRecords | None,
) -> Verdict[bytes]:
    page = page_text(capture) if capture else None
    if page and withheld and (lost := {x for x in page.lines if withheld.cut(x.text) != x.text}):
        from browsesafe_guard.vision.picture import Picture  # it needs the vision extra

        with suppress(Unreadable):  # the session then says what becomes of the image
            picture = Picture(image, session.policy.limits.max_pixels)
            rest = page._replace(lines=[line for line in page.lines if line not in lost])
            part = session.check_screenshot(picture.painted_out(x.box for x in lost), url, rest)
            verdict = for_part(withheld.verdict, part)
            is_shown = verdict.action != "block"
            return replace(verdict, warning=painted_out(verdict.id)) if is_shown else verdict
    return session.check_screenshot(image, url, page)
