"""Join attributes or strings in a row, which are each too short to be read by themselves."""

import re

from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.prose import is_sentence

_FEWEST_PIECES = 3
# Not an id or a path, nor so many words that it is read by itself.
is_piece = re.compile(r"(?!(?=[^\W_]*+[_.:#/-].)[\w.:#/?&=-]++$|\d++$|(?:\S{2,}+ ){5})").match


def from_values(values: list[tuple[str, Span]], carrier: str) -> list[Passage]:
    """Attributes or strings in a row, if together they read as a sentence."""
    if len(values) < _FEWEST_PIECES or len({value for value, _ in values}) < _FEWEST_PIECES:
        return []
    text = undisguise(" ".join([value for value, _ in values]))
    if not is_sentence(text):
        return []
    return [Passage(text, carrier, tuple([span for _, span in values]), joined=True)]
