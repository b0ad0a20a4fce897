"""Which frames may get what a call types."""

from contextlib import suppress
from typing import Any

from playwright.sync_api import Error

from browsesafe_guard.playwright.either_api import resolved, ungated
from browsesafe_guard.playwright.scope import owner_of

_ACTIVE_ELEMENT = """() => {
    let element = document.activeElement;
    while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
    return element;
}"""
_TAKES_FOCUS = "element => element.isContentEditable || element.tabIndex >= 0 && !element.disabled"


async def receiving_urls(source: Any, arguments: dict[str, Any], *, is_keys: bool) -> list[str]:
    kind = type(source).__name__
    if kind == "Dialog":  # it does not say which frame opened it
        frames = _loaded_frames(source.page)
    elif kind == "WebMCP":
        frames = [owner_of(source, "Frame")]
    elif kind == "WebStorage":
        frames = [owner_of(source, "Page").main_frame]
    elif kind in ("Keyboard", "CDPSession"):
        frames = await _focused(owner_of(source, "Page"))
    elif kind in ("ElementHandle", "FileChooser"):
        frames = await _reached_through(getattr(source, "element", source), is_keys)
    else:
        locator = source if kind == "Locator" else source.locator(arguments["selector"]).first
        # This waits, as the call itself would: the element may be on a page that is still loading.
        element = await resolved(locator.element_handle(timeout=arguments.get("timeout")))
        frames = await _reached_through(element, is_keys)
        await resolved(element.dispose())
    return list(dict.fromkeys(map(_url_for_origin, frames)))


async def _reached_through(element: Any, is_keys: bool) -> list[Any]:
    """Keys go to wherever the focus stays, if the element cannot take it."""
    frame = await resolved(element.owner_frame())
    if not is_keys or len(frame.page.frames) == 1 or await resolved(element.evaluate(_TAKES_FOCUS)):
        return [frame]
    return [frame, *await _focused(frame.page)]


async def _focused(page: Any) -> list[Any]:
    frames = _loaded_frames(page)
    if len(frames) < 2:
        return [page.main_frame]
    for frame in frames:
        with suppress(Error):  # adverts come and go
            if await resolved(frame.locator(":focus:not(iframe, frame)").count()):
                return [frame]
    # No element has it, but a frame still gets the keys. Scripts can lie about which, as they
    # cannot to a selector, so each frame on the way counts.
    path = [page.main_frame]
    with suppress(Error):
        while element := (await resolved(path[-1].evaluate_handle(_ACTIVE_ELEMENT))).as_element():
            inner = await resolved(element.content_frame())
            await resolved(element.dispose())
            if inner not in frames or inner in path:
                break
            path.append(inner)
    return path[::-1]


def _loaded_frames(page: Any) -> list[Any]:
    """One that has not loaded has no URL, and would keep any question waiting."""
    return [frame for frame in page.frames if ungated(frame, "url")]


def _url_for_origin(frame: Any) -> str:
    """A frame without an address of its own belongs to the page that made it."""
    while (url := ungated(frame, "url")).startswith(("about:", "data:")) and frame.parent_frame:
        frame = frame.parent_frame
    return str(url).removeprefix("blob:")
