"""Check what the agent types, uploads or drops into a page, whose scripts see it at once."""

import re
from typing import Any

from browsesafe_guard.outbound.rules import TYPING, Outgoing
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import resolved, ungated
from browsesafe_guard.playwright.payloads import as_files, with_body
from browsesafe_guard.playwright.reads import Gate, Read, any_value
from browsesafe_guard.playwright.refusals import raise_if_refused
from browsesafe_guard.playwright.scope import owner_of

_TAIL = 4096  # bytes
_CHARACTER = re.compile(r"(?:Shift\+)?(?:Key|Digit|Numpad)?(\S)")
_PASTE = re.compile(r"(?:Control|Meta)\+(?:Shift\+)?(?:Key)?v|Shift\+Insert", re.IGNORECASE)


async def _input(read: Read) -> Any:
    checker = read.checker
    if checker.watches_requests and (entered := _entered(arguments := read.arguments())):
        url, trail = _url_for_origin(await _frame_of(read.source, arguments)), checker.trail
        outgoing = await checker.work(
            lambda: with_body(checker.guard, Outgoing(url, TYPING), entered)
        )
        if isinstance(entered, list):
            trail.has_secret_file |= await checker.work(lambda: _may_hold_secret(checker, outgoing))
        # A secret can be typed key by key, or in pieces.
        earlier = trail.typed if trail.typed_at == url else b""
        gap = b"\n" * (bool(earlier) and len(outgoing.body) > 1)
        outgoing = outgoing._replace(body=earlier + gap + outgoing.body)
        was_let_through = await raise_if_refused(checker, outgoing) is not None
        trail.typed_at, trail.typed = url, b"" if was_let_through else outgoing.body[-_TAIL:]
    return await any_value(read)


def _may_hold_secret(checker: Checker, files: Outgoing) -> bool:
    return bool(files.unread) or checker.guard._outbound.has_secret(
        files.body.decode(errors="replace")
    )


def _entered(arguments: dict[str, Any]) -> Any:
    """Keys that only move about, such as PageDown or Tab, enter nothing."""
    if key := arguments.get("key"):
        character = _CHARACTER.fullmatch(key)
        return character[1] if character else " " * bool(_PASTE.search(key))
    if payload := arguments.get("payload"):
        return [payload.get("data"), as_files(payload.get("files"))]
    texts = (arguments.get(name) for name in ("value", "text", "prompt_text"))
    return next(filter(None, texts), None) or as_files(arguments.get("files"))


async def _frame_of(source: Any, arguments: dict[str, Any]) -> Any:
    kind = type(source).__name__
    if kind == "Dialog":
        return source.page.main_frame
    if kind == "Keyboard":
        return await _focused(owner_of(source, "Page"))
    if kind in ("ElementHandle", "FileChooser"):
        return await resolved(getattr(source, "element", source).owner_frame())
    locator = source if kind == "Locator" else source.locator(arguments["selector"]).first
    # This waits, as the call itself would: the element may be on the page that is still loading.
    element = await resolved(locator.element_handle(timeout=arguments.get("timeout")))
    frame = await resolved(element.owner_frame())
    await resolved(element.dispose())
    return frame


async def _focused(page: Any) -> Any:
    """By a selector, since a page's scripts could lie to `evaluate`."""
    # A frame that has not loaded has no URL, and would keep the question waiting.
    frames = [frame for frame in page.frames if ungated(frame, "url")]
    for frame in frames if len(frames) > 1 else ():
        if await resolved(frame.locator(":focus:not(iframe, frame)").count()):
            return frame
    return page.main_frame


def _url_for_origin(frame: Any) -> str:
    """A frame without an address of its own belongs to the page that made it."""
    while (url := ungated(frame, "url")).startswith(("about:", "data:")) and frame.parent_frame:
        frame = frame.parent_frame
    return str(url).removeprefix("blob:")


_ON_ELEMENTS = ("fill", "type", "press", "press_sequentially", "set_input_files", "drop")
GATES: dict[str, Gate] = dict.fromkeys(
    (
        *(f"{o}.{m}" for o in ("Page", "Frame", "Locator", "ElementHandle") for m in _ON_ELEMENTS),
        *(f"Keyboard.{method}" for method in ("type", "press", "down", "insert_text")),
        *("Dialog.accept", "FileChooser.set_files"),
    ),
    _input,
)
