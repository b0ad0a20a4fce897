"""Measure what the guard adds to Playwright's loads, reads and screenshots, and its memory.

Usage: bench_playwright.py CLEAN_PAGES.parquet [EVERY_NTH_PAGE]

Saved pages have no images, so for screenshots each is also shown under a banner with lettering.
"""

import statistics
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Error, Page, sync_playwright

from browsesafe_guard import ContentBlocked, Guard
from browsesafe_guard.benchmark.parquet import open_parquet
from browsesafe_guard.playwright import protect
from browsesafe_guard.support.chromium import launch_offline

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
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Security-Policy", "default-src data:; style-src 'unsafe-inline'")
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    with suppress(ContentBlocked):
        action()
    return 1000 * (time.perf_counter() - start)


def visit(page: Page, url: str) -> dict[str, float]:
    times = {"load and content()": milliseconds(lambda: (page.goto(url), page.content()))}
    times["title() again"] = statistics.median(milliseconds(page.title) for _ in range(9))
    times["screenshot()"] = milliseconds(page.screenshot)
    page.evaluate(BANNER)
    times["screenshot() with a banner"] = milliseconds(page.screenshot)
    return times


def resident_mb() -> float:
    return int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def growth(page: Page, origin: str) -> Iterator[str]:
    """Each page is new, so the caches fill as they would on a long crawl."""
    start = resident_mb()
    for number in range(1, NAVIGATIONS + 1):
        rows = (f"<p>Order {number}-{row} left the depot on Monday.</p>" for row in range(20))
        Handler.pages["/new"] = "".join(rows)
        page.goto(f"{origin}/new")
        page.content()
        if number % (NAVIGATIONS // 4) == 0:
            yield f"{resident_mb() - start:.1f}"


def main(clean_pages: str, every: str = "7") -> None:
    pages = open_parquet(Path(clean_pages), "html").read(["html"])["html"][:: int(every)]
    Handler.pages = {f"/{number}": html for number, html in enumerate(pages.to_pylist())}
    guard = Guard(device="cpu")
    times: dict[str, list[tuple[float, float]]] = defaultdict(list)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        # Two browsers, since the load hook also pauses the documents of unprotected contexts.
        plain, guarded = (launch_offline(playwright).new_page() for _ in range(2))
        protect(guarded.context, guard)
        for path in Handler.pages:
            guard.clear_caches()
            with suppress(Error):  # a page that redirects to the network
                without, with_guard = visit(plain, origin + path), visit(guarded, origin + path)
                for name in without:
                    times[name].append((without[name], with_guard[name]))
        for name, pairs in times.items():
            before, after = map(statistics.median, zip(*pairs, strict=True))
            print(f"{name}, median of {len(pairs)}: {before:.1f} ms, {after:.1f} ms guarded")

        for name, page in (("unguarded", plain), ("guarded", guarded)):
            print(f"{name}, MB gained by each quarter of the crawl:", *growth(page, origin))
        server.shutdown()


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
