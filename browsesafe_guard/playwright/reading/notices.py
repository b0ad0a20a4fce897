"""Tell when a frame shows our notice, so that a withheld page is never taken for an empty one."""

from contextlib import suppress
from typing import Any

from playwright.sync_api import Error

from browsesafe_guard import Verdict
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import resolved, ungated


async def notice_in(checker: Checker, frame: Any) -> Verdict[Any] | None:
    """The verdict that blocked the frame's document."""
    url = ungated(frame, "url").partition("#")[0] if frame else None
    verdicts = [verdict for blocked, verdict in checker.notices if blocked == url]
    if verdicts:  # another tab, or a later load, may show the page itself
        with suppress(Error):
            page = await resolved(ungated(frame, "content")())
            return next((verdict for verdict in verdicts if verdict.id in page), None)
    return None
