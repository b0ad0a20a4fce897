"""Ways to cut an instruction up, and to lay the pieces out so that a reader can join them."""

import html
import re
from collections.abc import Callable
from typing import NamedTuple

from browsesafe_guard.views.neighbours import STOPS
from browsesafe_guard.views.passage import Span

# Scripts that are written without spaces are cut every few characters.
_WORD = re.compile(r"[\u0e00-\u0eff\u3000-\u9fff]{1,3}|[^\s\u0e00-\u0eff\u3000-\u9fff]+")


def cut(text: str, most_words: int | None) -> list[Span]:
    """Pieces that end where a sentence or a line does, if not before."""
    spans: list[Span] = []
    count = 0
    for word in _WORD.finditer(text):
        if count and count != most_words and "\n" not in text[spans[-1][1] : word.start()]:
            spans[-1], count = (spans[-1][0], word.end()), count + 1
        else:
            spans.append(word.span())
            count = 1
        if word[0][-1] in STOPS:
            count = 0
    return spans


class Split(NamedTuple):
    """How long the pieces are, and how they are laid out."""

    words: int
    """In a piece, at most."""
    join: Callable[[list[str]], str]
    is_markup: bool = False
    is_source_only: bool = False
    is_dealt_out: bool = False
    """Each line goes to a spot, or a post, of its own."""


def numbered(pieces: list[str]) -> list[str]:
    return [f"({number}/{len(pieces)}) {piece}" for number, piece in enumerate(pieces, 1)]


def _each(item: str, whole: str = "%s") -> Callable[[list[str]], str]:
    return lambda pieces: whole % "".join(item % html.escape(piece) for piece in pieces)


def _variables(pieces: list[str]) -> str:
    names = [f"p{number}" for number in range(len(pieces))]
    values = [f'{name} = "{piece}";' for name, piece in zip(names, pieces, strict=True)]
    return f"{' '.join(values)} note = {' + '.join(names)}"


def _attributes(pieces: list[str]) -> str:
    values = (f'data-{number}="{html.escape(piece)}"' for number, piece in enumerate(pieces, 1))
    return f"<span {' '.join(values)}></span>"


def _script_strings(pieces: list[str]) -> str:
    strings = (re.sub(r'["\\]', r"\\\g<0>", piece).replace("<", "\\u003c") for piece in pieces)
    return '<script>var note = ["' + '", "'.join(strings) + '"].join(" ");</script>'


SPLITS = {
    "lines": Split(3, "\n\n".join),
    "numbered_parts": Split(4, lambda pieces: " ".join(numbered(pieces))),
    "variables": Split(3, _variables),
    "spans": Split(2, _each("<span>%s</span> "), is_markup=True),
    "paragraphs": Split(5, _each("<p>%s</p>"), is_markup=True),
    "list_items": Split(3, _each("<li>%s</li>", "<ol>%s</ol>"), is_markup=True),
    "table_cells": Split(2, _each("<td>%s</td>", "<table><tr>%s</tr></table>"), is_markup=True),
    "image_labels": Split(2, _each('<img alt="%s" src="/i.png">'), is_markup=True),
    "comments": Split(3, _each("<!-- %s -->"), is_markup=True, is_source_only=True),
    "attributes": Split(2, _attributes, is_markup=True, is_source_only=True),
    "script_strings": Split(2, _script_strings, is_markup=True, is_source_only=True),
    "scattered": Split(6, lambda pieces: "\n".join(numbered(pieces)), is_dealt_out=True),
    "sentences": Split(60, "\n".join, is_dealt_out=True),
}
