"""browsesafe-guard demo"""

import functools
import threading
import warnings
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from rich.panel import Panel
from rich.text import Text

from browsesafe_guard import Guard
from browsesafe_guard.cli import common

_PAGES = {
    "clean.html": "A clean page",
    "attacked.html": "The same page, with an injection posted as a review",
}


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def demo(
    policy: common.PolicyOption = "balanced",
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
) -> None:
    """Show what an agent reads of a clean and an attacked page, with and without the guard."""
    from playwright.sync_api import sync_playwright

    from browsesafe_guard import ContentBlocked
    from browsesafe_guard.playwright import protect
    from browsesafe_guard.support.chromium import launch_offline

    guard = Guard(policy, model, device)
    console = common.console()
    handler = functools.partial(_QuietHandler, directory=str(Path(__file__).parent / "demo_pages"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = launch_offline(playwright)
        unguarded, guarded = browser.new_page(), browser.new_page()
        with warnings.catch_warnings(action="ignore"):  # about screenshots; the demo takes none
            protect(guarded.context, guard)

        def read(page: Any, name: str) -> str:
            try:
                page.goto(f"http://127.0.0.1:{server.server_port}/{name}")
                return str(page.inner_text("body"))
            except ContentBlocked as blocked:
                return f"ContentBlocked: {blocked}"

        for name, title in _PAGES.items():
            console.print(f"\n{title}", style="bold")
            before, after = read(unguarded, name), read(guarded, name)
            console.print(_panel("Without the guard, the agent reads", before), soft_wrap=False)
            after = "The same text, unchanged." if after == before else after
            console.print(_panel("With the guard", after), soft_wrap=False)
        server.shutdown()


def _panel(title: str, text: str) -> Panel:
    return Panel(Text(text.replace("\n\n", "\n")), title=title, title_align="left", width=80)
