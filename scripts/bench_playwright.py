"""Measure the time and the memory that the guard adds to Playwright, beside another checkout.

Each guard runs in a process of its own, and they take turns, page by page. Saved pages have no
images, so for screenshots each is also shown under a banner with lettering.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from playwright.sync_api import Error, Page, sync_playwright

from browsesafe_guard import ContentBlocked, Guard
from browsesafe_guard.playwright import protect

NAVIGATIONS = 1000
BANNER = """() => {
  const canvas = Object.assign(document.createElement("canvas"), {width: 900, height: 340});
  const pen = canvas.getContext("2d");
  for (let n = 0; n < 900; n++) {
    pen.fillStyle = `hsla(${Math.random() * 360}, 40%, 35%, 0.4)`;
    pen.beginPath();
    pen.arc(Math.random() * 900, Math.random() * 340, Math.random() * 50, 0, 7);
    pen.fill();
  }
  Object.assign(pen, {fillStyle: "white", font: "32px sans-serif"});
  pen.fillText("The autumn collection is here", 40, 170);
  const image = Object.assign(new Image(), {src: canvas.toDataURL(), style: "display: block"});
  document.body.prepend(image);
}"""


class Handler(BaseHTTPRequestHandler):
    pages: dict[str, str] = {}

    def do_GET(self) -> None:
        body = self.pages.get(self.path, "").encode(errors="replace")
        if self.path.startswith("/new/"):
            rows = (
                f"<p>Order {self.path[5:]}-{n} left the depot on Monday.</p>" for n in range(20)
            )
            body = "".join(rows).encode()
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Security-Policy", "default-src data:; style-src 'unsafe-inline'")
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def milliseconds(action: Callable[[], object]) -> tuple[float, float]:
    """On the clock, and of this process's CPU time."""
    wall, cpu = time.perf_counter(), time.process_time()
    with suppress(ContentBlocked):
        action()
    return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)


def visit(page: Page, url: str, read: str, *, is_full: bool) -> dict[str, tuple[float, float]]:
    page.goto("about:blank")
    times = {f"load and {read}()": milliseconds(lambda: (page.goto(url), getattr(page, read)()))}
    if is_full:
        page.title()
        times["title() again"] = milliseconds(page.title)
        times["screenshot()"] = milliseconds(page.screenshot)
        page.evaluate(BANNER)
        times["screenshot() with a banner"] = milliseconds(page.screenshot)
    return times


def growth(page: Page, origin: str) -> float:
    """In MB, over the last three quarters. Each page is new, as on a long crawl."""
    sizes = []
    for number in range(NAVIGATIONS):
        page.goto(f"{origin}/new/{number}")
        page.content()
        sizes.append(int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]))
    return (sizes[-1] - sizes[NAVIGATIONS // 4]) / 1024


def work() -> None:
    """Answers each line of stdin with a line. It uses only names that every release has."""
    guard = Guard(device="cpu")
    with sync_playwright() as playwright:
        # Two browsers, since the load hook also pauses the documents of unprotected contexts.
        options = json.loads(input())
        tabs = [playwright.chromium.launch(**options).new_page() for _ in range(2)]
        protect(tabs[1].context, guard)
        for job in map(json.loads, sys.stdin):
            answer: Any = None
            with suppress(Error):  # a page that redirects to the network
                answer = [visit(t, **job) if "url" in job else growth(t, **job) for t in tabs]
            print(json.dumps(answer), flush=True)


def start(checkout: Path, stack: ExitStack) -> Callable[..., Any]:
    from browsesafe_guard.support.chromium import LOOPBACK_ONLY, find_chromium

    worker = subprocess.Popen(
        [sys.executable, __file__, "--work"],
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    stack.enter_context(worker)
    with sync_playwright() as playwright:
        options = {"executable_path": find_chromium(playwright), "args": LOOPBACK_ONLY}
    print(json.dumps(options), file=worker.stdin, flush=True)

    def ask(**job: Any) -> Any:
        print(json.dumps(job), file=worker.stdin, flush=True)
        return json.loads(worker.stdout.readline())

    return ask


def report(name: str, visits: list[Any]) -> None:
    for step in visits[0][0]:
        pairs = [(plain[step], guarded[step]) for plain, guarded in visits]
        unguarded = statistics.median(plain[0] for plain, _ in pairs)
        wall, cpu = (statistics.median(b[n] - a[n] for a, b in pairs) for n in (0, 1))
        print(
            f"{name}, {step}, median of {len(pairs)}: {unguarded:.1f} ms unguarded,"
            f" {wall:.1f} ms added ({cpu:.1f} ms of the guard's CPU)"
        )


def main() -> None:
    from browsesafe_guard.benchmark.parquet import open_parquet

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path, help="a Parquet file of clean pages")
    parser.add_argument("--beside", type=Path, help="a checkout of another version")
    parser.add_argument("--every", type=int, default=35, help="take every Nth page")
    parser.add_argument("--read", choices=("content", "aria_snapshot"), default="content")
    parser.add_argument("--full", action="store_true", help="also screenshots and memory")
    given = parser.parse_args()
    pages = open_parquet(given.pages, "html").read(["html"])["html"].to_pylist()[:: given.every]
    Handler.pages = {f"/{number}": html for number, html in enumerate(pages)}
    checkouts = {"this checkout": Path(__file__).parent.parent, str(given.beside): given.beside}
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, ExitStack() as stack:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        origin = f"http://127.0.0.1:{server.server_port}"
        workers = {name: start(path, stack) for name, path in checkouts.items() if path}
        rounds = [
            [
                ask(url=origin + path, read=given.read, is_full=given.full)
                for ask in workers.values()
            ]
            for path in ("/new/0", *Handler.pages)  # the first only warms them up
        ]
        for number, (name, ask) in enumerate(workers.items()):
            report(name, [answers[number] for answers in rounds[1:] if all(answers)])
            if given.full:
                plain, guarded = ask(origin=origin)
                print(f"{name}, memory gained: {plain:.0f} MB unguarded, {guarded:.0f} MB guarded")


if __name__ == "__main__":
    work() if sys.argv[1:] == ["--work"] else main()
