"""Remember what the parts of recent pages read as.

A page repeats its tags and values, a site repeats its menus, and an agent reads a page that has
just been loaded, or that differs from the last by one element.
"""

from collections.abc import Callable
from typing import Any, TypeVar

_Value = TypeVar("_Value")
MOST_CHARACTERS = 2_000_000
"""Of all memos together. That is about a dozen pages."""
_CHARACTERS_AN_ENTRY = 100  # for its objects, so that many short parts count too

_memos: list["Memo[Any]"] = []
_held = 0


class Memo(dict[str, _Value]):
    """`memo[part]` is `read(part)`, and must not be changed. A hit costs only a dict's lookup."""

    def __init__(self, read: Callable[[str], _Value]) -> None:
        self._read = read
        _memos.append(self)

    def __missing__(self, part: str) -> _Value:
        global _held
        value = self[part] = self._read(part)
        _held += len(part) + _CHARACTERS_AN_ENTRY
        if _held > MOST_CHARACTERS:
            forget_parts()
        return value


def forget_parts() -> None:
    global _held
    _held = 0
    for memo in _memos:
        memo.clear()
