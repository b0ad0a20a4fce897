"""Find records that are each shown twice, as a notebook shows a cell's source and its rendering."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from browsesafe_guard.views.records.cut import MANY
from browsesafe_guard.views.slices import in_slices

# Only a rendered heading has a link to itself.
_NOT_SHARED = re.compile(r"\]\(#[^()]*+\)|[\W_]")
_HEAD = 8  # letters
# In lines.
_LONGEST = 100
_WIDEST_GAP = 40

Lines = tuple[int, int]
"""The first line and the last."""


def twins(texts: Sequence[str]) -> list[Lines]:
    """The stretches whose second half repeats the first, if many of them follow each other."""
    series: list[list[Lines]] = []
    for first, last in _repeats(texts):
        if not series or first - series[-1][-1][1] > _WIDEST_GAP:
            series.append([])
        series[-1].append((first, last))
    return [lines for each in series if len(each) >= MANY for lines in each]


def _repeats(texts: Sequence[str]) -> list[Lines]:
    """The halves differ in their marks and line ends, so only letters and digits are compared."""
    plain = [_NOT_SHARED.sub("", text) for text in in_slices(texts)]
    lines = [line for line, text in enumerate(plain) if text]
    letters = "".join(plain)
    starts = list(accumulate((len(plain[line]) for line in lines), initial=0))
    index_at = {start: index for index, start in enumerate(starts)}
    by_head: dict[str, list[int]] = {}
    for index, start in enumerate(in_slices(starts)):
        by_head.setdefault(letters[start : start + _HEAD], []).append(index)
    found, done = [], 0
    for index, start in enumerate(in_slices(starts)):
        if index < done:
            continue
        alike = by_head[letters[start : start + _HEAD]]
        near = alike[bisect_right(alike, index) : bisect_right(alike, index + _LONGEST)]
        # The longest comes first, since an author can repeat a line inside a cell.
        for middle in (starts[other] for other in reversed(near)):
            after = index_at.get(2 * middle - start)
            if after and letters.startswith(letters[start:middle], middle):
                found.append((lines[index], lines[after - 1]))
                done = after
                break
    return found
