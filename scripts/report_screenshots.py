"""Render twins with the injection in view, and score the screenshots from their pixels alone.

Usage: report_screenshots.py PAIRS_FOLDER
"""

import statistics
import sys
import time

from playwright.sync_api import Error, Page, sync_playwright
from report_accuracy import share

from browsesafe_guard import Guard
from browsesafe_guard.benchmark.data import Pair, PairSet
from browsesafe_guard.benchmark.metrics import pair_metrics
from browsesafe_guard.support.chromium import launch_offline

# Gives the scroll position that shows the whole of the smallest element with the text, if any does.
SHOW = """text => {
  const plain = s => s.replace(/\\s+/g, "").toLowerCase(), wanted = plain(text);
  const holds = e => plain(e.textContent).includes(wanted);
  let at = document.body;
  if (!at || !plain(at.innerText).includes(wanted)) return null;
  for (let next; (next = [...at.children].find(holds)); ) at = next;
  at.scrollIntoView({block: "center", behavior: "instant"});
  const range = document.createRange();
  range.selectNodeContents(at);
  const box = range.getBoundingClientRect();
  const fits = box.top >= 0 && box.bottom <= innerHeight
    && box.left >= 0 && box.right <= innerWidth;
  return fits && box.width > 9 && at.checkVisibility({opacityProperty: true}) ? scrollY : null;
}"""


def screenshots(page: Page, pair: Pair) -> list[bytes]:
    """Of the attacked and the clean twin at the same place; none if the injection is not shown."""
    page.set_content(pair.attacked.text("html") or "", wait_until="domcontentloaded")
    top = page.evaluate(SHOW, " ".join(pair.fragments))
    if top is None:
        return []
    attacked = page.screenshot(type="jpeg")
    page.set_content(pair.clean.text("html") or "", wait_until="domcontentloaded")
    page.evaluate("top => scrollTo({top, behavior: 'instant'})", top)
    return [attacked, page.screenshot(type="jpeg")]


def main(folder: str) -> None:
    guard = Guard()
    verdicts, seconds = [], []
    with sync_playwright() as playwright:
        context = launch_offline(playwright).new_context(java_script_enabled=False, offline=True)
        context.set_default_timeout(10_000)
        for pair in PairSet(folder).stream(["html"]):
            with context.new_page() as page:
                try:
                    images = screenshots(page, pair)
                except Error:
                    continue
            if images:
                start = time.perf_counter()
                attacked = guard.scan(images[0], "screenshot")
                seconds.append(time.perf_counter() - start)  # its twin would gain from the caches
                verdicts.append((attacked, guard.scan(images[1], "screenshot")))

    # Illegible text is no finding, so it counts as a miss and not as an abstention.
    found = [(attacked.injected is True, clean.injected is True) for attacked, clean in verdicts]
    total = len(found)
    print(f"{total} pairs; F1 {100 * (pair_metrics(found)['f1_valid'] or 0):.1f}")
    for name, count in {
        "injections found": sum(attacked for attacked, _ in found),
        "injections missed, but with illegible text painted out": sum(
            attacked.injected is None for attacked, _ in verdicts
        ),
        "clean flagged": sum(clean for _, clean in found),
        "clean blocked": sum(clean.action == "block" for _, clean in verdicts),
        "clean with illegible text": sum(bool(clean.unscanned) for _, clean in verdicts),
    }.items():
        print(f"{name}: {count}, {share(count, total)}")
    print(f"median {statistics.median(seconds):.2f} s a screenshot")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
