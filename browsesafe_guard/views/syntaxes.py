"""Tell how a text is written, within its view. Tools return most formats with no label."""

import re
from collections.abc import Callable

from browsesafe_guard.views.accessibility import accessibility_blocks, is_tree
from browsesafe_guard.views.csv import csv_blocks, is_csv
from browsesafe_guard.views.html import html_blocks, script_blocks, xml_blocks
from browsesafe_guard.views.json import is_json_lines, json_blocks, json_problem, string_blocks
from browsesafe_guard.views.markdown import markdown_blocks, yaml_blocks
from browsesafe_guard.views.passage import Passage
from browsesafe_guard.views.tokens import MARKUP
from browsesafe_guard.views.xml import is_xml
from browsesafe_guard.views.yaml import is_valid_yaml, is_yaml

_FIRST_SIGN = re.compile(r"[\s\ufeff]*+(.?)")


def is_code(label: str) -> bool:
    """Whether the media type is one that a browser runs or applies."""
    return label.endswith(("javascript", "ecmascript", "/css"))


def syntax_of(source: str, view: str, label: str = "") -> str:
    if view == "html":
        return "xml" if is_xml(source) else view
    if view != "text":
        return view
    first = _FIRST_SIGN.match(source)
    sign = first[1] if first else ""
    if sign in ("{", "[") and (not json_problem(source) or is_json_lines(source)):
        return "json"
    if is_code(label):
        return "script"
    if label.endswith(("csv", "tab-separated-values")):
        return "csv"
    if label.endswith("yaml") and is_valid_yaml(source):
        return "yaml"
    if sign == "<" and source.rstrip().endswith(">"):
        if is_xml(source):
            return "xml"
        if MARKUP.search(source):
            return "html"
    if "\n" in source or "\r" in source:
        for syntax, fits in ("accessibility", is_tree), ("yaml", is_yaml), ("csv", is_csv):
            if fits(source):
                return syntax
    return view


def text_blocks(source: str, depth: int = 0) -> list[Passage]:
    syntax = syntax_of(source, "text")
    if syntax == "json":
        return string_blocks(source, depth)
    return (markdown_blocks if syntax == "text" else READERS[syntax])(source, depth)


def _markup_blocks(source: str, depth: int) -> list[Passage]:
    return READERS["xml"](source, depth) if is_xml(source) else html_blocks(source, depth)


READERS: dict[str, Callable[[str, int], list[Passage]]] = {
    "html": _markup_blocks,
    "markdown": markdown_blocks,
    "accessibility": accessibility_blocks,
    "text": text_blocks,
    "json": json_blocks,
    "xml": xml_blocks,
    "csv": csv_blocks,
    "yaml": yaml_blocks,
    "script": script_blocks,
}
"""By syntax. Each takes the text, and the number of documents that it lies within."""
