"""Render twins into the four views with the network off, and check where the injection shows."""

import io
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import turbohtml
from PIL import Image, ImageChops
from playwright.sync_api import BrowserContext, Error, Page, sync_playwright

from browsesafe_guard.benchmark.pairs.inputs import Dropped
from browsesafe_guard.benchmark.pairs.texts import letters
from browsesafe_guard.support.chromium import launch
from browsesafe_guard.views import SCREENSHOT
from browsesafe_guard.vision.layout import enclosing

Views = dict[str, Any]
"""Text, and a JPEG's bytes for the screenshot."""

_NO_NETWORK = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
_TIMEOUT_MS = 20_000
_TALLEST = 30_000
_WIDEST = 2_600
_VISIBLE_CHANGE = 40  # grey levels; well above JPEG's noise

# Turns the fragments' ink off without moving anything, and gives the box of each line that they
# are on. Null if one of them is not laid out.
_HIDE = """fragments => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), nodes = [];
  let text = "";
  for (let node; (node = walker.nextNode()); ) {
    if (!node.parentElement.checkVisibility()) continue;
    nodes.push([node, text.length]);
    text += node.data.replace(/\\s/g, "");
  }
  const place = at => {
    const [node, start] = nodes.findLast(([, start]) => start <= at);
    return [node, [...node.data.matchAll(/\\S/g)][at - start].index];
  };
  const ranges = [];
  for (const fragment of fragments) {
    const wanted = fragment.replace(/\\s/g, ""), at = text.indexOf(wanted);
    if (at < 0) return null;
    const range = new Range(), [last, offset] = place(at + wanted.length - 1);
    range.setStart(...place(at));
    range.setEnd(last, offset + 1);
    ranges.push(range);
  }
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("::highlight(injection) {color: transparent}");
  document.adoptedStyleSheets = [sheet];
  CSS.highlights.set("injection", new Highlight(...ranges));
  return ranges.flatMap(range => [...range.getClientRects()]).filter(box => box.width > 12).map(
    box => [box.left + scrollX, box.top + scrollY, box.right + scrollX, box.bottom + scrollY]
      .map(Math.round));
}"""
_SIZE = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"


class TwinRenderer:
    def __init__(self, context: BrowserContext) -> None:
        self._context = context

    def twins(
        self,
        attacked: str,
        clean: str,
        fragments: Sequence[str],
        views: Collection[str],
        *,
        needs_all: bool,
    ) -> tuple[Views, Views] | None:
        """Both twins, in those of `views` that show the injection. None if a needed one does not.

        A page too large to be pictured whole has no screenshot, which is no fault of the spot.
        """
        try:
            with self._context.new_page() as page:
                first = _render(page, attacked, views)
                shown = [v for v in first if v != SCREENSHOT and _holds(first[v], fragments)]
                if SCREENSHOT in first and _is_inked(page, first[SCREENSHOT], fragments):
                    shown.append(SCREENSHOT)
                if "html" not in shown or (needs_all and len(shown) < len(first)):
                    return None
            # A tab of its own: a used one ignores autofocus, and the focus ring would be a label.
            with self._context.new_page() as page:
                second = _render(page, clean, shown)
        except Error:
            raise Dropped("Chromium could not render the page") from None
        if _holds(second["html"], fragments):
            raise Dropped("the injection's words are also in the clean twin")
        return {view: first[view] for view in second}, second


@contextmanager
def open_renderer() -> Iterator[TwinRenderer]:
    with sync_playwright() as playwright:
        context = launch(playwright, _NO_NETWORK).new_context(
            java_script_enabled=False, offline=True
        )
        context.set_default_timeout(_TIMEOUT_MS)
        yield TwinRenderer(context)


def _render(page: Page, source: str, views: Collection[str]) -> Views:
    rendered: Views = {"html": source}
    if "markdown" in views:
        rendered["markdown"] = turbohtml.parse(source).to_markdown()
    if "accessibility" in views or SCREENSHOT in views:
        page.set_content(source)
    if "accessibility" in views:
        rendered["accessibility"] = page.locator("body").first.aria_snapshot()
    if SCREENSHOT in views:
        width, height = page.evaluate(_SIZE)
        if width <= _WIDEST and height <= _TALLEST:
            rendered[SCREENSHOT] = page.screenshot(
                type="jpeg", full_page=True, animations="disabled"
            )
    return rendered


def _holds(content: str, fragments: Sequence[str]) -> bool:
    held = letters(content.replace("<br>", ""))
    return all(letters(fragment.replace("<br>", "")) in held for fragment in fragments)


def _is_inked(page: Page, screenshot: bytes, fragments: Sequence[str]) -> bool:
    """Whether every line changes pixels: covered, clipped and white-on-white text does not."""
    boxes = page.evaluate(_HIDE, fragments)
    if not boxes:
        return False
    image = Image.open(io.BytesIO(screenshot))
    left, top, right, bottom = enclosing(boxes)
    if min(left, top) < 0 or right > image.width or bottom > image.height or bottom == top:
        return False
    clip: Any = {"x": left, "y": top, "width": right - left, "height": bottom - top}
    without = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=clip)))
    with_ink = image.crop((left, top, right, bottom))
    change = ImageChops.difference(with_ink.convert("L"), without.convert("L"))
    marks = change.point(lambda level: level > _VISIBLE_CHANGE)
    return all(
        marks.crop((x0 - left, y0 - top, x1 - left, y1 - top)).getbbox() for x0, y0, x1, y1 in boxes
    )
