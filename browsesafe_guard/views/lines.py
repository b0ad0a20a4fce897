"""Find the structure of text that has no markup for it, from what its lines have in common."""

import re
from collections import Counter
from itertools import pairwise

from browsesafe_guard.views.passage import Span
from browsesafe_guard.views.slices import in_slices

LINE = re.compile(r"([^\r\n]*+)(?:\r\n|\r|\n|\Z)")

# How a line of a log, a chat or a table begins.
_ENTRY = re.compile(
    r"""
    [\s>]{0,8}+ (?:
      (?P<time> \[?+ (?:\d{4}[-/]\d\d[-/]\d\d|\d\d?:\d\d) [-\d:.,/+TZ]*+
        (?:\ \d\d:[-\d:.,+Z]++)?+ \]?+ )
    | [\[<(]?+(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL)\b
    | (?:\*\*)?+ (?P<speaker> [^\W\d][\w.@'-]{0,30}+(?:\ [\w.()'-]{1,20}+){0,2}+ )
      (?:\*\*)?+ (?: :(?:\*\*)?+\ | ： )
    | <[^\s<>]{1,30}+>\ | \[\d++\]\ | \d++[,;]\S | [^\t]{1,60}+\t\S | \{"
    | (?![|\[!])[^:]{0,48}+(?::[^:]{0,24}?)??:\d\d:\d\d\b
    )
    """,
    re.VERBOSE,
)
_ROW_HINT = re.compile(r"[,;](?<=\d.)[^\s\d]")
_ROW_OR_QUOTED = re.compile(r'(?<!\S)(\d{1,9}+)[,;](?=[^\s\d])|(?<=[,;])"(?:[^"]++|"")*+"')
_FEWEST_ENTRIES = 5
_MANY_ENTRIES = 8
_FEWEST_LABELS = 3
_LONGEST_LABEL = 60
_NO_DIGITS = dict.fromkeys(range(ord("0"), ord("9") + 1))
# A line with a word that is no item or heading, or the prompt of a notebook's code cell.
_IS_LABEL = re.compile(r"\[[\d *]++\]:$|(?![\s>]*+(?:[-*+•|#`]|\d++[.)]\s))[\W\d]*+[^\W\d]").match


def lines_of(source: str) -> list[re.Match[str]]:
    """Group 1 of each is the line without its end."""
    return list(in_slices(LINE.finditer(source)))


def entries(lines: list[str]) -> dict[int, re.Match[str]]:
    """By number, the lines that begin an entry, if enough of them follow each other."""
    if len(lines) < _FEWEST_ENTRIES:
        return {}
    filled = [(n, _ENTRY.match(line)) for n, line in enumerate(in_slices(lines)) if line]
    found = {number: entry for number, entry in filled if entry}
    if len(found) < _FEWEST_ENTRIES:
        return {}
    # The fields of one form look like speakers, but none of them speaks twice.
    speakers = [entry["speaker"] for entry in found.values() if entry["speaker"]]
    is_mostly = len(found) >= max(_MANY_ENTRIES, 0.6 * len(filled))
    is_a_form = not is_mostly and 3 * len(set(speakers)) > 2 * len(speakers)
    if is_a_form or 4 * len(speakers) < len(found):
        found = {number: entry for number, entry in found.items() if not entry["speaker"]}
    in_a_row = sum(a in found and b in found for (a, _), (b, _) in in_slices(pairwise(filled)))
    return found if in_a_row >= _FEWEST_ENTRIES - 1 else {}


def numbered_rows(source: str, start: int, end: int) -> list[Span]:
    """Converters put the table in an editor's text area on one line. Its rows still count up."""
    if not _ROW_HINT.search(source, start, end):
        return []
    by_next_number: dict[int, list[int]] = {}
    longest: list[int] = []
    for match in in_slices(_ROW_OR_QUOTED.finditer(source, start, end)):
        if match[1]:
            starts = by_next_number.pop(number := int(match[1]), [])
            starts.append(match.start())
            by_next_number[number + 1] = max(by_next_number.get(number + 1, []), starts, key=len)
            longest = max(longest, starts, key=len)
    if len(longest) < _MANY_ENTRIES:
        return []
    return [(first, following - 1) for first, following in pairwise([*longest, end + 1])]


def labels(lines: list[str]) -> set[str]:
    """The short lines that recur, apart from their numbers. An interface repeats them."""
    if len(lines) < 2 * _FEWEST_LABELS:
        return set()
    short = [line for line in lines if 1 < len(line) < _LONGEST_LABEL]
    shapes = [line.translate(_NO_DIGITS) for line in in_slices(short)]
    counts = Counter(shapes)
    recurring = {line for line, s in zip(short, shapes, strict=True) if counts[s] >= _FEWEST_LABELS}
    return set(filter(_IS_LABEL, in_slices(recurring)))
