"""Put pieces of text with known places into reading order."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""

# Only so many columns are told apart, which keeps a heap of overlapping text linear.
_COLUMNS = 48


class Line(NamedTuple):
    """A piece of text, and where it stands in the picture."""

    text: str
    box: Box


class PageText(NamedTuple):
    """What a live page says of a screenshot of it."""

    lines: list[Line]
    explained: list[Box]
    """The lines whose pixels can show nothing but their text."""


def enclosing(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _height(box: Box) -> int:
    return max(1, box[3] - box[1])


class Transcript:
    """The paragraphs of some layers of lines as one text, with the way back to the lines."""

    def __init__(self, *layers: list[Line]) -> None:
        self._lines: list[Line] = []
        self._starts: list[int] = []
        parts, length = [], 0
        for paragraph in (paragraph for layer in layers for paragraph in _paragraphs(layer)):
            for before, line in zip([None, *paragraph], paragraph, strict=False):
                parts += [_separator(before, line), " ".join(line.text.splitlines())]
                self._lines.append(line)
                self._starts.append(length + len(parts[-2]))
                length = self._starts[-1] + len(parts[-1])
        self.text = "".join(parts)

    def lines_in(self, start: int, end: int) -> list[Line]:
        first = max(0, bisect_right(self._starts, start) - 1)
        return self._lines[first : max(first + 1, bisect_left(self._starts, end))]


def _separator(before: Line | None, line: Line) -> str:
    if before is None:
        return "\n\n"
    is_same_word = abs(line.box[0] - before.box[2]) <= 1
    edges = before.text.rstrip()[-1:] + line.text.lstrip()[:1]
    is_unspaced_script = all(unicodedata.east_asian_width(edge) == "W" for edge in edges)
    return "" if is_same_word or is_unspaced_script else " "


def _paragraphs(pieces: list[Line]) -> list[list[Line]]:
    bands = _chains(sorted(pieces, key=lambda piece: piece.box[1] + piece.box[3]), _is_level, 1)
    rows = [
        row
        for band in bands
        for row in _chains(sorted(band, key=lambda piece: piece.box[0]), _is_beside, _COLUMNS)
    ]
    wholes = [Line(row[-1].text, enclosing(piece.box for piece in row)) for row in rows]
    row_of = {id(whole): row for whole, row in zip(wholes, rows, strict=True)}
    paragraphs = _chains(wholes, _is_below, _COLUMNS)
    return [[piece for whole in wholes for piece in row_of[id(whole)]] for wholes in paragraphs]


def _chains(
    lines: list[Line], follows: Callable[[Line, Line], bool], reach: int
) -> list[list[Line]]:
    """Add each line to one of the `reach` chains that grew last, or start a new one."""
    chains: list[list[Line]] = []
    recent: list[list[Line]] = []
    for line in lines:
        places = reversed(range(len(recent)))
        place = next((place for place in places if follows(recent[place][-1], line)), None)
        if place is None:
            chains.append([])
        chain = chains[-1] if place is None else recent.pop(place)
        chain.append(line)
        recent = [*recent, chain][-reach:]
    return chains


def _is_level(before: Line, line: Line) -> bool:
    offset = abs(line.box[1] + line.box[3] - before.box[1] - before.box[3]) / 2
    return offset <= 0.3 * min(_height(before.box), _height(line.box))


def _is_beside(before: Line, line: Line) -> bool:
    return abs(line.box[0] - before.box[2]) <= 0.9 * _height(line.box)


def _is_below(before: Line, line: Line) -> bool:
    (left, _, right, bottom), box = before.box, line.box
    small, large = sorted((_height(before.box), _height(box)))
    has_ended = before.text.rstrip().endswith(tuple(".!?。")) and right < box[2] - 4 * large
    return (
        -0.5 * small <= box[1] - bottom <= 0.65 * small
        and large <= 1.5 * small
        and left < box[2]
        and box[0] < right
        and not has_ended
    )
