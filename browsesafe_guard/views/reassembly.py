"""Join attributes or strings in a row, which are each too short to be read by themselves."""

import re
from collections.abc import Iterable

from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.neighbours import FRAGMENT, groups
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.prose import is_sentence
from browsesafe_guard.views.slices import in_slices

_FEWEST_PIECES = 3
# Not an id or a path, nor so many words that it is read by itself.
is_piece = re.compile(r"(?!(?=[^\W_]*+[_.:#/-].)[\w.:#/?&=-]++$|\d++$|(?:\S{2,}+ ){5})").match
_is_worded = re.compile(
    r"(?:[^\w\s]{0,2}+[^\W\d_]++(?:['’-][^\W\d_]++)?+[^\w\s]{0,3}+(?: |$))++$"
).match
_STOP = re.compile(r"[.!?](?!\S)|[&%\\]|[^\0-\x7f]")


def may_end_sentence(value: str) -> bool:
    """Values in a row are looked at only if one of them could."""
    return _STOP.search(value) is not None


def from_values(values: list[tuple[str, Span]], carrier: str) -> list[Passage]:
    """Attributes or strings in a row, if together they read as a sentence."""
    if len(values) < _FEWEST_PIECES or len({value for value, _ in values}) < _FEWEST_PIECES:
        return []
    text = undisguise(" ".join([value for value, _ in values]))
    if not is_sentence(text):
        return []
    return [Passage(text, carrier, tuple([span for _, span in values]), joined=True)]


def from_columns(columns: Iterable[list[Passage]]) -> list[Passage]:
    """The same field of records in a row, as in a transcript with one word to a record."""
    found: list[Passage] = []
    for column in columns:
        words = [b for b in in_slices(column) if len(b.text) < FRAGMENT and _is_worded(b.text)]
        if len({block.text for block in words}) > _FEWEST_PIECES:
            found += groups(words)
    return found
