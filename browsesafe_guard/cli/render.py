"""`scan --render`: load each source in Chromium, and scan what an agent would observe."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from playwright.sync_api import Error, TimeoutError, sync_playwright

from browsesafe_guard import Guard, Verdict
from browsesafe_guard.errors import InputError
from browsesafe_guard.playwright import observe
from browsesafe_guard.playwright.observation import observed_view
from browsesafe_guard.support.chromium import launch

_SETTLE_MS = 3000


@contextmanager
def renderer(guard: Guard, view: str) -> Iterator[Callable[[str], Verdict[Any]]]:
    view = observed_view(view)
    with sync_playwright() as playwright:
        browser = launch(playwright, ["--disable-background-networking"])

        def render(name: str) -> Verdict[Any]:
            is_url = name.lower().startswith(("http://", "https://"))
            if not is_url and not Path(name).is_file():
                raise InputError(f"{name}: --render needs a URL or a file")
            with browser.new_context() as context:
                page = context.new_page()
                try:
                    page.goto(name if is_url else Path(name).resolve().as_uri())
                    with suppress(TimeoutError):  # some pages never stop talking
                        page.wait_for_load_state("networkidle", timeout=_SETTLE_MS)
                    return observe(page, view, guard, full_page=True)
                except Error as error:
                    raise InputError(f"{name}: {error.message.splitlines()[0]}") from None

        yield render
