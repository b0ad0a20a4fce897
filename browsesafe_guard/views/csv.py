"""Blocks of CSV and its kin with another separator: one for each cell."""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from browsesafe_guard.views.embedded import DOUBLED_QUOTES, VERBATIM, embedded_blocks
from browsesafe_guard.views.ids import id_block, is_id
from browsesafe_guard.views.passage import ITEM, Passage
from browsesafe_guard.views.prose import is_url, url_blocks
from browsesafe_guard.views.reassembly import from_columns
from browsesafe_guard.views.slices import in_slices

Cell = re.Match[str]
"""Its group `lastindex` is its value: QUOTED, or 2."""
QUOTED = 1

_SEPARATORS = ",;\t"
_SAMPLE, _SAMPLE_ROWS = 100_000, 50
_FEWEST_ROWS = 3
_QUOTED_TEXT = re.compile(r'"[^"]*+"')
_FIRST_LINE = re.compile(r"[\s\ufeff]*+(?:sep=.\s++)?([^\r\n]{0,5000}+)")
_NOT_A_HEADER = re.compile(r"[,;](?: |$)[^,;]{24}|^[#<{\[(/*-]|[;{(]$|\w\(")


@functools.cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    end = rf"(?:{separator}|\r\n?|\n|\Z)"
    return re.compile(rf'\ufeff? *+"((?:[^"]++|"")*+)" *+{end}|([^{separator}\r\n]*+){end}')


def separator_of(source: str) -> str:
    header = _header(source)
    return max(_SEPARATORS, key=header.count)


def _header(source: str) -> str:
    line = _FIRST_LINE.match(source)
    return _QUOTED_TEXT.sub("x", line[1]) if line else ""


def rows(source: str) -> Iterator[list[Cell]]:
    """Empty lines are no rows."""
    separator = separator_of(source)
    row: list[Cell] = []
    for cell in in_slices(_cell_pattern(separator).finditer(source)):
        row.append(cell)
        if not cell[0].endswith(separator):
            if len(row) > 1 or cell[0].strip():
                yield row
            row = []


def is_csv(source: str) -> bool:
    """Whether its first rows have as many cells each, under a line that is no prose or code."""
    header = _header(source)
    if not any(map(header.count, _SEPARATORS)) or _NOT_A_HEADER.search(header):
        return False
    widths = Counter(map(len, islice(rows(source[:_SAMPLE]), _SAMPLE_ROWS)))
    width, count = widths.most_common(1)[0]
    return width > 1 and count >= max(_FEWEST_ROWS, 0.8 * widths.total())


def csv_blocks(source: str, depth: int = 0) -> list[Passage]:
    blocks: list[Passage] = []
    columns: dict[int, list[Passage]] = {}
    for row in rows(source):
        opens = ITEM
        for index, cell in enumerate(in_slices(row) if len(row) > _SAMPLE_ROWS else row):
            group = cell.lastindex or QUOTED
            if is_url(cell[group]):
                blocks += url_blocks(cell[group], cell.span(group))
                continue
            if is_id(cell[group]):
                blocks.append(id_block(cell[group], cell.span(group)))
                continue
            escaping = DOUBLED_QUOTES if group == QUOTED else VERBATIM
            found = embedded_blocks(source, cell.span(group), escaping, depth)
            if len(found) == 1:
                columns.setdefault(index, []).append(found[0])
            if found and opens:
                found[0], opens = found[0]._replace(opens=opens), 0
            blocks += found
    return blocks + (from_columns(columns.values()) if len(columns) > 1 else [])
