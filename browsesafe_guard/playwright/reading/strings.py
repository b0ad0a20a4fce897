"""Take the strings out of a value that a page returned, and put checked ones back."""

import json
import re
from typing import Any
from urllib.parse import ParseResult

from playwright.sync_api import Error

_NAME = re.compile(r"[\w-]{1,24}", re.ASCII)


class Strings:
    """Not json.dumps of the value itself: that may hold cycles, dates, URLs and errors."""

    def __init__(self, value: Any) -> None:
        self._value = value
        # Values in order, so that a sentence split over a list is read whole; then the keys.
        texts: list[str] = []
        keys: dict[str, None] = {}
        seen = set()
        waiting = [value]
        while waiting:
            item = waiting.pop()
            if isinstance(item, dict | list):
                if id(item) not in seen:
                    seen.add(id(item))
                    keys.update(dict.fromkeys(item if isinstance(item, dict) else ()))
                    waiting += reversed(item.values() if isinstance(item, dict) else item)
            elif text := _text_of(item):
                texts.append(text)
        self._texts, self._keys = texts, list(keys)
        self.json = json.dumps([texts, dict.fromkeys(keys, 0)], ensure_ascii=False)

    def __bool__(self) -> bool:
        return bool(self._texts or self._keys)

    def rebuilt(self, checked_json: str) -> Any:
        """The value, changed in place where `checked_json` differs from `json`."""
        if checked_json == self.json:
            return self._value
        new_texts, new_keys = json.loads(checked_json)
        texts = {old: new for old, new in zip(self._texts, new_texts, strict=True) if old != new}
        return self._replaced(texts, dict(zip(self._keys, new_keys, strict=True)))

    def withheld(self, notice: str) -> Any:
        """The value with a notice for each string. Keys that are plain names keep its shape."""
        keys = {key: key if _NAME.fullmatch(key) else notice for key in self._keys}
        return self._replaced(dict.fromkeys(self._texts, notice), keys)

    def _replaced(self, texts: dict[str, str], keys: dict[str, str]) -> Any:
        root = [self._value]
        seen = set()
        waiting: list[Any] = [root]
        while waiting:
            container = waiting.pop()
            if id(container) in seen:
                continue
            seen.add(id(container))
            items: list[tuple[Any, Any]]
            if isinstance(container, dict):
                items = [(keys[key], item) for key, item in container.items()]
                container.clear()
            else:
                items = list(enumerate(container))
            for place, item in items:
                text = texts.get(_text_of(item))
                container[place] = item if text is None else _like(item, text)
                if isinstance(item, dict | list):
                    waiting.append(item)
        return root[0]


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
