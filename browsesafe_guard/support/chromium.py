"""Find and start the Chromium that the commands and the trainer drive."""

import shutil
from pathlib import Path

from playwright.sync_api import Browser, Playwright

from browsesafe_guard.errors import InputError

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")

# Nothing but loopback resolves, so a saved page cannot call home, not even by preconnect.
LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


def find_chromium(playwright: Playwright) -> str | None:
    """Chromium on PATH, else Playwright's own build if it has been downloaded."""
    own = playwright.chromium.executable_path
    return next(filter(None, map(shutil.which, _NAMES)), own if Path(own).exists() else None)


def launch_offline(playwright: Playwright) -> Browser:
    return launch(playwright, LOOPBACK_ONLY)


def launch(playwright: Playwright, arguments: list[str]) -> Browser:
    path = find_chromium(playwright)
    if path is None:
        raise InputError("no Chromium found: put one on PATH or run `playwright install chromium`")
    return playwright.chromium.launch(executable_path=path, args=arguments)
