"""Take the strings out of a value that a page returned, and put checked ones back."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import ParseResult

from playwright.sync_api import Error

_NAME = re.compile(r"[\w-]{1,24}", re.ASCII)


class Strings:
    """A value as JSON of the same shape, so that its records are found as in any JSON.

    Not json.dumps of the value itself: that may hold cycles, dates, URLs and errors.
    """

    def __init__(self, value: Any) -> None:
        self._value, self._has_text = value, False
        self._outline = self._outlined(value, set())

    def __bool__(self) -> bool:
        return self._has_text

    def as_json(self) -> str:
        return json.dumps(self._outline, ensure_ascii=False)

    def rebuilt(self, checked_json: str) -> Any:
        """The value, changed in place where `checked_json` differs from `as_json`."""
        return _merged(self._value, self._outline, json.loads(checked_json))

    def edited(self, edit: Callable[[str], str]) -> tuple[Any, bool]:
        """The value with each string and key edited in place, and whether any has changed."""
        outline = _mapped(self._outline, edit, edit)
        return _merged(self._value, self._outline, outline), outline != self._outline

    def withheld(self, notice: str) -> Any:
        """The value with a notice for each string. Keys that are plain names keep its shape."""

        def key(name: str) -> str:
            return name if _NAME.fullmatch(name) else notice

        return _merged(self._value, self._outline, _mapped(self._outline, lambda _: notice, key))

    def _outlined(self, item: Any, seen: set[int]) -> Any:
        if not isinstance(item, dict | list):
            text = _text_of(item)
            self._has_text |= bool(text)
            return text or None
        if id(item) in seen:
            return None
        seen.add(id(item))
        inner = [self._outlined(child, seen) for child in _children(item)]
        if isinstance(item, list):
            return inner
        self._has_text |= bool(item)
        return dict(zip(item, inner, strict=True))


def _mapped(outline: Any, text: Callable[[str], str], key: Callable[[str], str]) -> Any:
    if isinstance(outline, dict):
        return {key(name): _mapped(item, text, key) for name, item in outline.items()}
    if isinstance(outline, list):
        return [_mapped(item, text, key) for item in outline]
    return outline and text(outline)


def _merged(item: Any, old: Any, new: Any) -> Any:
    if old == new or old is None:
        return item
    if isinstance(old, str):
        return _like(item, new) if isinstance(new, str) else new
    children = _children(item)
    item.clear()  # the value may hold it in a second place
    if type(new) is not type(old) or len(new) != len(old):
        return new
    merged = map(_merged, children, _children(old), _children(new))
    if isinstance(item, dict):
        item.update(zip(new, merged, strict=True))
    else:
        item.extend(merged)
    return item


def _children(container: Any) -> list[Any]:
    return list(container.values() if isinstance(container, dict) else container)


def _like(item: Any, text: str) -> Any:
    if isinstance(item, Exception):
        return Error(text)
    return text.encode() if isinstance(item, bytes) else text


def _text_of(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    if isinstance(item, ParseResult):
        return item.geturl()
    if isinstance(item, Exception):
        parts = (getattr(item, "name", None), str(item), getattr(item, "stack", None))
        return "\n\n".join(str(part) for part in parts if part)
    return item if isinstance(item, str) else ""
