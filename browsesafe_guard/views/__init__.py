"""Content in, passages out: one module a view."""

from collections.abc import Callable

from browsesafe_guard.views.accessibility import accessibility_blocks
from browsesafe_guard.views.html import html_blocks
from browsesafe_guard.views.json import json_blocks
from browsesafe_guard.views.markdown import markdown_blocks, text_blocks
from browsesafe_guard.views.neighbours import with_neighbours
from browsesafe_guard.views.passage import Passage

_READERS: dict[str, Callable[[str], list[Passage]]] = {
    "html": html_blocks,
    "markdown": markdown_blocks,
    "accessibility": accessibility_blocks,
    "text": text_blocks,
    "json": json_blocks,
}
VIEWS = tuple(_READERS)
SCREENSHOT = "screenshot"  # not among them: its text comes from `vision`, and is read as `text`


def extract_blocks(source: str, view: str) -> list[Passage]:
    return _READERS[view](source)


def extract_passages(source: str, view: str) -> list[Passage]:
    return with_neighbours(extract_blocks(source, view))
