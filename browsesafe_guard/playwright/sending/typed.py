"""Check what the agent types, uploads or drops into a page, whose scripts see it at once."""

import functools
import re
from typing import Any

from browsesafe_guard.engine.notices import NAME
from browsesafe_guard.playwright.reading import reads
from browsesafe_guard.playwright.reading.calls import Gate, GatedCall
from browsesafe_guard.playwright.reading.reads import any_value
from browsesafe_guard.playwright.scope import url_of
from browsesafe_guard.playwright.sending.focus import receiving_urls
from browsesafe_guard.playwright.sending.payloads import as_data, as_files, with_body
from browsesafe_guard.playwright.sending.refusals import raise_if_refused
from browsesafe_guard.policy.outbound.rules import TYPING, Outgoing

_CHARACTER = re.compile(r"(?:Shift\+)?(?:Key|Digit|Numpad)?(\S)")
_PUNCTUATION = re.compile(
    r"(?:Shift\+)?(?:Minus|Equal|Period|Comma|Slash|Semicolon|Quote|Back(?:slash|quote)|Bracket\w+)"
)
_PASTE = re.compile(r"(?:Control|Meta)\+(?:Shift\+)?(?:Key)?v|Shift\+Insert", re.IGNORECASE)


async def _input(call: GatedCall, *, is_keys: bool) -> Any:
    checker, session = call.checker, call.checker.session
    if session.watches_requests and (entered := _entered(arguments := call.arguments())):
        url, *others = await receiving_urls(call.source, arguments, is_keys=is_keys)
        typing = Outgoing(url, TYPING, other_urls=others)
        typing = await checker.work(with_body, typing, entered, session.policy.limits.max_bytes)
        await raise_if_refused(checker, typing)
        if isinstance(entered, list):
            secret = await checker.work(session.secret_in, typing._replace(url=""))  # to anywhere
            checker.sending.has_files = True
            checker.sending.has_secret_file |= bool(secret or typing.unread)
    return await any_value(call)


async def _script(gate: Gate, call: GatedCall) -> Any:
    """Agents fill rich editors by script, and some of those save over a WebSocket."""
    if call.checker.session.watches_requests:
        given = repr([*call.positional, *call.options.values()])
        if NAME in given and (url := url_of(call.source)):
            await raise_if_refused(call.checker, Outgoing(url, TYPING, body=given.encode()))
    return await gate(call)


def _entered(arguments: dict[str, Any]) -> Any:
    """Keys that only move about, such as PageDown, Space or Tab, enter nothing."""
    if "name" in arguments:  # of an item in storage, or of a page's tool
        entry = [arguments["name"], arguments.get("value"), as_data(arguments.get("input"))]
        return "\n".join(str(part) for part in entry if part)
    if "method" in arguments:  # a DevTools command
        parameters = arguments.get("params") or {}
        if arguments["method"] == "DOM.setFileInputFiles":
            return as_files(parameters.get("files"))
        return arguments["method"].startswith("Input.") and parameters.get("text")
    if key := arguments.get("key"):
        character = _CHARACTER.fullmatch(key)
        is_unknown_text = _PUNCTUATION.fullmatch(key) or _PASTE.search(key)
        return character[1] if character else " " * bool(is_unknown_text)
    if payload := arguments.get("payload"):
        return [payload.get("data"), as_files(payload.get("files"))]
    texts = (arguments.get(name) for name in ("value", "text", "prompt_text"))
    return next(filter(None, texts), None) or as_files(arguments.get("files"))


_BY_KEYS = ("type", "press", "press_sequentially", "down", "insert_text")
GATES: dict[str, Gate] = {
    f"{owner}.{method}": functools.partial(_input, is_keys=method in _BY_KEYS)
    for owner in ("Page", "Frame", "Locator", "ElementHandle", "Keyboard", "Dialog", "FileChooser")
    for method in (*_BY_KEYS, "fill", "set_input_files", "set_files", "drop", "accept")
} | dict.fromkeys(
    ("WebMCP.call_tool", "WebStorage.set_item", "CDPSession.send"),
    functools.partial(_input, is_keys=False),
)
GATES |= {
    f"{owner}.{method}": functools.partial(_script, reads.GATES.get(method, any_value))
    for owner in ("Page", "Frame", "Locator", "ElementHandle", "JSHandle")
    for method in ("evaluate", "evaluate_all", "evaluate_handle", "eval_on_selector")
}
