"""Compare and change the text of a page, wherever in the markup it is."""

import hashlib
import html
import re
from collections.abc import Callable
from urllib.parse import unquote

import turbohtml

from browsesafe_guard.views.html import html_blocks

# Changing these would break the page's look, and they hold no prose.
_STRUCTURAL = {"class", "style", "id", "for", "type", "role", "rel", "lang", "d", "points"}
_NOT_LETTERS = re.compile(r"\\u[0-9a-f]{4}|\\[nrt]|[\W_]")


def letters(text: str) -> str:
    """What survives in every view: letters and digits, without case, escapes or marks."""
    for _ in range(2):  # text that holds an escape has it escaped again
        text = html.unescape(unquote(text))
    return _NOT_LETTERS.sub("", text.casefold())


def likeness(text: str) -> bytes:
    """The same for texts that differ only in case, spacing, punctuation or numbers."""
    return hashlib.sha256(re.sub(r"\d+", "", letters(text)).encode()).digest()[:16]


def prose(source: str) -> str:
    """Every block of prose once, hidden or not, for a model to read."""
    return "\n".join(dict.fromkeys(block.text for block in html_blocks(source)))


def change_text(source: str, change: Callable[[str], str]) -> str:
    """Apply `change` to text, comments, scripts and attribute values, and leave the markup."""
    document = turbohtml.parse(source)
    for node in list(document.descendants):
        if isinstance(node, turbohtml.Element):
            for name, value in list(node.attrs.items()):
                if name in _STRUCTURAL or not isinstance(value, str) or value.startswith("data:"):
                    continue
                if (changed := change(value)) != value:
                    node.attrs[name] = changed
        elif isinstance(node, turbohtml.Text | turbohtml.Comment):
            is_style = getattr(node.parent, "tag", "") == "style"
            if not is_style and (changed := change(node.data)) != node.data:
                node.data = changed
    return document.html
