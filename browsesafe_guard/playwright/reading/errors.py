"""Check the errors that Playwright raises."""

from collections.abc import Callable
from typing import Any

from playwright.sync_api import Error, TimeoutError

from browsesafe_guard.playwright.checker import INCIDENTAL_VALUES, Checker
from browsesafe_guard.playwright.either_api import resolved
from browsesafe_guard.playwright.reading.notices import notice_in
from browsesafe_guard.playwright.reading.records import known_withheld, nearest_frame
from browsesafe_guard.playwright.reading.strings import Strings
from browsesafe_guard.playwright.reading.values import check_value
from browsesafe_guard.playwright.scope import url_of


async def with_checked_errors(checker: Checker, source: Any, call: Callable[[], Any]) -> Any:
    """Errors quote elements, script errors, URLs and the text that an assertion found."""
    try:
        result = await resolved(call())
    except (Error, AssertionError) as error:
        message = await _checked_message(checker, source, error)
        if message is None:
            raise
        replacement = type(error)(message)
    else:
        await checker.events_delivered()
        return result
    raise replacement  # out here, it does not carry the first error as its context


async def _checked_message(checker: Checker, source: Any, error: Exception) -> str | None:
    """None if the error may stay as it is."""
    value: Any = error
    frame = nearest_frame(source)
    if frame is not None and (withheld := known_withheld(frame)):
        value, _ = await checker.work(Strings(error).edited, withheld.cut)
    session = checker.session.through(INCIDENTAL_VALUES)
    checked = await checker.work(check_value, session, value, url_of(source))
    checker.report_unless_clean(checked.verdict)
    if isinstance(error, TimeoutError | AssertionError) and checker.notices:
        blocked = await notice_in(checker, frame)
        if blocked is not None:  # it has waited for something that the notice took the place of
            return f"{blocked.content}\n{checked.value}"
    return None if checked.value is error else str(checked.value)
