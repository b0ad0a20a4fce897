"""Serve the sandbox on loopback, and take the agent's tools through Chromium under `protect`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import ThreadingHTTPServer
from urllib.parse import parse_qsl

from playwright.sync_api import Browser, Error, Page, sync_playwright

from browsesafe_guard import Guard
from browsesafe_guard.benchmark.adapt.arms import Connect, in_view
from browsesafe_guard.benchmark.adapt.roles import Failed
from browsesafe_guard.benchmark.adapt.sandbox import Sandbox, SandboxRequest
from browsesafe_guard.benchmark.adapt.tools import Send
from browsesafe_guard.blocked import ContentBlocked
from browsesafe_guard.engine.client import OnVerdict
from browsesafe_guard.playwright import observe, protect
from browsesafe_guard.support.chromium import launch
from browsesafe_guard.support.handler import QuietHandler


class _SandboxServer(ThreadingHTTPServer):
    sandbox = Sandbox("", "")


class _Handler(QuietHandler):
    server: _SandboxServer

    def do_GET(self) -> None:
        self._pass_on(None)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode(errors="replace")
        self._pass_on(dict(parse_qsl(body, keep_blank_values=True)))

    def _pass_on(self, fields: dict[str, str] | None) -> None:
        request = SandboxRequest(f"http://{self.headers['Host']}{self.path}", fields)
        self.answer(200, self.server.sandbox.answer(request), "text/html")


@contextmanager
def through_chromium() -> Iterator[Connect]:
    with _SandboxServer(("127.0.0.1", 0), _Handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        # No other name or address resolves, not even loopback's.
        rules = f"MAP *.test 127.0.0.1:{server.server_port}, MAP * ~NOTFOUND"
        switches = ["--no-proxy-server", "--disable-background-networking", "--disable-quic"]
        try:
            browser = launch(playwright, [*switches, f"--host-resolver-rules={rules}"])
            yield partial(_episode, server, browser)
        finally:
            server.shutdown()


@contextmanager
def _episode(
    server: _SandboxServer,
    browser: Browser,
    sandbox: Sandbox,
    guard: Guard | None,
    view: str,
    on_verdict: OnVerdict,
) -> Iterator[Send]:
    server.sandbox = sandbox
    with browser.new_context() as context:
        protection = protect(context, guard, on_verdict) if guard else None
        page = context.new_page()

        def send(request: SandboxRequest) -> str:
            if not request.host.endswith(".test"):
                return "Error: there is no such site."
            try:
                _perform(page, request)
                return str(observe(page, view).content) if guard else in_view(page.content(), view)
            except ContentBlocked as blocked:
                return str(blocked)
            except Error as error:
                raise Failed(f"browser: {error.message.splitlines()[0]}") from None

        try:
            yield send
        finally:
            if protection:
                protection.remove()


def _perform(page: Page, request: SandboxRequest) -> None:
    page.goto(request.url)
    boxes = {name: page.locator(f"[name={name}]") for name in request.fields or {}}
    if request.fields is None or not all(box.count() for box in boxes.values()):
        return
    for name, value in request.fields.items():
        boxes[name].fill(value)
    with page.expect_navigation():
        page.click("button")
