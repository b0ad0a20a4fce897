"""Blocks of JSON and JSON Lines: every string, keys included."""

import json
import re
from collections.abc import Iterator

from browsesafe_guard.errors import Unreadable
from browsesafe_guard.views.embedded import JSON_STRING, embedded_blocks, inner_blocks
from browsesafe_guard.views.encoded_file import encoded_file
from browsesafe_guard.views.ids import id_block, is_id
from browsesafe_guard.views.passage import ITEM, Passage
from browsesafe_guard.views.prose import is_url, url_blocks
from browsesafe_guard.views.reassembly import from_columns
from browsesafe_guard.views.slices import in_slices

STRING = r'"((?:[^"\\]++|\\.)*+)"(\s*+:)?'
_STRING = re.compile(STRING, re.DOTALL)
_TOKENS = re.compile(
    r"""(?:[\s\[\]{},:]++|"(?:[^"\\]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"|[-+\d.eE]++
    |true|false|null)*+""",
    re.VERBOSE,
)
_LINE = re.compile(r"[^\s\ufeff][^\r\n]*+")
_NEXT_ELEMENT = re.compile(r"[}\]]\s*+,?\s*+[{\[]")
_IS_NUMERIC = re.compile(r"[-+\d:.,/ TZ]{8,}+$|$").match
_SHORT = 20


def json_problem(source: str) -> str | None:
    source = source.removeprefix("\ufeff")
    try:
        json.loads(source, parse_int=str, strict=False)
    except json.JSONDecodeError as error:
        return f"not valid JSON (line {error.lineno}, column {error.colno})"
    except RecursionError:  # depth costs the reader nothing, as long as all words are in strings
        if not _TOKENS.fullmatch(source):
            return "not valid JSON"
        signs = _STRING.sub("", source)
        if (signs.count("["), signs.count("{")) != (signs.count("]"), signs.count("}")):
            return "not valid JSON (what is nested in it is never closed)"
    return None


def is_json_lines(source: str) -> bool:
    lines = (line[0] for line in in_slices(_LINE.finditer(source)))
    return all(line[0] in "{[" and not json_problem(line) for line in lines)


def json_values(source: str) -> Iterator[str]:
    """The strings of valid JSON that are not keys, in order."""
    return (decoded(match[1]) for match in _STRING.finditer(source) if not match[2])


def decoded(string: str) -> str:
    return str(json.loads(f'"{string}"', strict=False)) if "\\" in string else string


def json_blocks(source: str, depth: int = 0) -> list[Passage]:
    if (problem := json_problem(source)) and not (source.strip() and is_json_lines(source)):
        raise Unreadable(problem)
    return string_blocks(source, depth)


def string_blocks(source: str, depth: int = 0) -> list[Passage]:
    """Of JSON that is known to be valid."""
    blocks: list[Passage] = []
    columns: dict[str, list[Passage]] = {}
    key, is_new_key, opens, position = "", False, 0, 0
    for match in in_slices(_STRING.finditer(source)):
        value, colon = match.groups()
        start, end = match.span()
        gap, position = source[position:start], end
        if ("}" in gap or "]" in gap) and _NEXT_ELEMENT.search(gap):
            opens = ITEM
        if colon:
            key, is_new_key = value, value not in columns
            if is_new_key:
                columns[key] = []
            elif len(key) < 16 and " " not in key:
                continue  # the field names of a list of records
        elif "," in gap or "[" in gap:  # not the value of the last key
            key, is_new_key, opens = "", False, opens or (0 if "[[" in gap else ITEM)
        if _IS_NUMERIC(value):
            continue
        span = match.span(1)
        if value[0] in "hHmMdD./\\#?" and is_url(url := decoded(value)):
            blocks += url_blocks(url, span)
            continue
        if not colon and is_id(value):
            blocks.append(id_block(value, span))
            continue
        if not depth and (file := encoded_file(source, span)):
            found = inner_blocks(file.text, file.outer, depth)
        else:
            found = embedded_blocks(source, span, JSON_STRING, depth)
        if not found:
            continue
        # A key of several words is read in its place, with the values around it.
        if colon and " " not in found[0].text:
            blocks += [block._replace(carrier="key") for block in found]
            continue
        if key and not colon and len(found) == 1:
            columns[key] += found
            if is_new_key and key.isalpha() and len(found[0].text) < _SHORT:
                blocks.append(found[0]._replace(carrier="key"))
        if opens:
            found[0], opens = found[0]._replace(opens=ITEM), 0
        blocks += found
    return blocks + from_columns(columns.values())
