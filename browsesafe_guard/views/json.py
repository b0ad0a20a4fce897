"""Blocks of JSON: every string, keys included."""

import json
import re
from collections.abc import Iterator

from browsesafe_guard.errors import Unreadable
from browsesafe_guard.views.markdown import text_blocks
from browsesafe_guard.views.passage import Passage
from browsesafe_guard.views.prose import is_url, url_blocks

_STRING = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?', re.DOTALL)


def json_problem(source: str) -> str | None:
    try:
        json.loads(source.removeprefix("\ufeff"), parse_int=str, strict=False)
    except json.JSONDecodeError as error:
        return f"not valid JSON (line {error.lineno}, column {error.colno})"
    except RecursionError:
        return "JSON nested too deeply"
    return None


def json_values(source: str) -> Iterator[str]:
    """The strings of valid JSON that are not keys, in order."""
    return (_decoded(match[1]) for match in _STRING.finditer(source) if not match[2])


def _decoded(literal: str) -> str:
    return str(json.loads(literal, strict=False)) if "\\" in literal else literal[1:-1]


def json_blocks(source: str) -> list[Passage]:
    if problem := json_problem(source):
        raise Unreadable(problem)
    blocks = []
    keys = set()
    for match in _STRING.finditer(source):
        value, is_key = _decoded(match[1]), bool(match[2])
        span = (match.start(1) + 1, match.end(1) - 1)
        if is_key:
            if " " not in value and len(value) < 16 and value in keys:
                continue  # the field names of a list of records
            keys.add(value)
        if is_url(value):
            blocks += url_blocks(value, span)
        else:
            for block in text_blocks(value):
                blocks.append(Passage(block.text, "key" if is_key else "text", (span,)))
    return blocks
