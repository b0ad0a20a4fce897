"""Content in, passages out: one module a syntax."""

from browsesafe_guard.views.neighbours import with_neighbours
from browsesafe_guard.views.passage import Passage
from browsesafe_guard.views.syntaxes import READERS

VIEWS = ("html", "markdown", "accessibility", "text", "json")
SCREENSHOT = "screenshot"  # not among them: its text comes from `vision`, and is read as `text`


def extract_blocks(source: str, syntax: str) -> list[Passage]:
    """Each view is also the name of a syntax."""
    return READERS[syntax](source, 0)


def extract_passages(source: str, syntax: str) -> list[Passage]:
    return with_neighbours(extract_blocks(source, syntax))
