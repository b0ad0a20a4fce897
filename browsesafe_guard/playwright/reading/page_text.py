"""Ask Chromium for the text in a screenshot, so that only the other pixels need reading."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from playwright.sync_api import Error

from browsesafe_guard import vision
from browsesafe_guard.playwright.either_api import ask, resolved
from browsesafe_guard.vision.layout import Box, Line, PageText

_PICTURES = {"IMG", "CANVAS", "VIDEO", "SVG", "IFRAME", "FRAME", "EMBED", "OBJECT", "INPUT"}
_PICTURE_STYLES = ("background-image", "border-image-source", "mask-image", "content")
_STYLES = ("visibility", "font-family", "unicode-bidi", *_PICTURE_STYLES)
_RIGHT_TO_LEFT_OVERRIDE = "\u202e"
_CELL = 8
# Run in a world of its own, where the page's scripts cannot have changed the answers.
_WINDOW = """({
  x: scrollX, y: scrollY, width: innerWidth, height: innerHeight,
  ratio: devicePixelRatio, zoom: visualViewport.scale,
  fonts: [...document.fonts].filter(font => font.status != "unloaded").map(font => font.family),
})"""


class Capture(NamedTuple):
    """Chromium's layout of the page at the time of a screenshot."""

    snapshot: dict[str, Any]
    web_fonts: set[str]
    area: tuple[float, float, float, float]
    """The image's left, top, width and height in the document, in CSS pixels."""
    layout_scale: float
    image_scale: float


async def capture_layout(source: Any, options: dict[str, Any]) -> Capture | None:
    """None if all pixels must be read."""
    # A style sheet of the screenshot's own has gone by now, and with it the layout.
    if vision.is_installed() and not options.get("style"):
        with suppress(Error):  # another browser, or the page has moved on
            return await _capture(source, options)
    return None


async def _capture(source: Any, options: dict[str, Any]) -> Capture | None:
    page, clip = source, options.get("clip")
    if hasattr(source, "bounding_box"):
        clip = await resolved(source.bounding_box())
        owner = source if hasattr(source, "page") else await resolved(source.owner_frame())
        if clip is None or owner is None:
            return None
        page = owner.page
    cdp = await resolved(page.context.new_cdp_session(page))
    try:
        snapshot = await ask(cdp, "DOMSnapshot.captureSnapshot", computedStyles=list(_STYLES))
        frame_id = snapshot["strings"][snapshot["documents"][0]["frameId"]]
        world = await ask(
            cdp, "Page.createIsolatedWorld", frameId=frame_id, worldName="browsesafe-guard"
        )
        context = world["executionContextId"]
        reply = await ask(
            cdp, "Runtime.evaluate", expression=_WINDOW, contextId=context, returnByValue=True
        )
        sizes = await ask(cdp, "Page.getLayoutMetrics")
    finally:
        await resolved(cdp.detach())
    window, document = reply["result"].get("value"), sizes["cssContentSize"]
    if window is None or window["zoom"] != 1:
        return None
    shown = {"x": 0, "y": 0} | document if options.get("full_page") else window
    left, top, part = shown["x"], shown["y"], clip or shown
    if clip:
        left, top = left + clip["x"], top + clip["y"]
    return Capture(
        snapshot,
        {_family(font) for font in window["fonts"]},
        (left, top, part["width"], part["height"]),
        sizes["contentSize"]["width"] / max(1, document["width"]),
        1 if options.get("scale") == "css" else window["ratio"],
    )


def _family(name: str) -> str:
    return name.strip("\"' ").casefold()


def page_text(capture: Capture) -> PageText:
    """Only the main document explains anything: frames count as pictures."""
    strings, document = capture.snapshot["strings"], capture.snapshot["documents"][0]
    layout, pieces = document["layout"], document["textBoxes"]
    width, height = (math.ceil(length * capture.image_scale) for length in capture.area[2:])
    pictures = np.zeros((height // _CELL + 1, width // _CELL + 1), bool)

    def in_image(bounds: list[float]) -> Box | None:
        x, y, w, h = (length / capture.layout_scale for length in bounds)
        x, y = x - capture.area[0], y - capture.area[1]
        left, top, right, bottom = (round(e * capture.image_scale) for e in (x, y, x + w, y + h))
        box = max(0, left), max(0, top), min(width, right), min(height, bottom)
        return box if box[0] < box[2] and box[1] < box[3] else None

    def cells(box: Box) -> Any:
        left, top, right, bottom = (edge // _CELL for edge in box)
        return pictures[top : bottom + 1, left : right + 1]

    for bounds in _picture_bounds(document, strings):
        if box := in_image(bounds) if bounds else (0, 0, width, height):
            cells(box)[:] = True

    page = PageText([], [])
    encoded: dict[int, bytes] = {}
    keys = ("layoutIndex", "bounds", "start", "length")
    for index, bounds, start, length in zip(*(pieces[key] for key in keys), strict=True):
        box, styles = in_image(bounds), layout["styles"][index]
        if box is None or not styles or strings[styles[0]] != "visible":
            continue
        whole = strings[layout["text"][index]]
        if index not in encoded:  # the offsets count UTF-16 units
            encoded[index] = whole.encode("utf-16-le", "surrogatepass")
        text = encoded[index][2 * start : 2 * (start + length)].decode("utf-16-le", "replace")
        page.lines.append(Line(text, box))
        # A web font can draw any letter as any other, and an override can reverse them.
        has_web_font = not capture.web_fonts.isdisjoint(map(_family, strings[styles[1]].split(",")))
        is_reversed = "override" in strings[styles[2]] or _RIGHT_TO_LEFT_OVERRIDE in whole
        if text.strip() and not (has_web_font or is_reversed or cells(box).any()):
            # Accents and the letters of a fallback font reach out of their line's box.
            reach = (box[3] - box[1]) // 5
            inked = box[0], max(0, box[1] - reach), box[2], box[3] + reach
            page.explained.append(box if cells(inked).any() else inked)
    return page


def _picture_bounds(document: dict[str, Any], strings: list[str]) -> Iterator[list[float] | None]:
    """None stands for the whole page, which the background of `html` or `body` fills."""
    layout, names = document["layout"], document["nodes"]["nodeName"]
    draws = {index for index, text in enumerate(strings) if "url(" in text or "paint(" in text}
    for node, bounds, styles in zip(
        layout["nodeIndex"], layout["bounds"], layout["styles"], strict=True
    ):
        name = strings[names[node]].upper()
        has_image = name != "#TEXT" and not draws.isdisjoint(styles[-len(_PICTURE_STYLES) :])
        if has_image or name in _PICTURES:
            yield None if name in ("HTML", "BODY") else bounds
