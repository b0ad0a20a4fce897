"""Opaque ids, such as hashes and random keys. In a group they are noise that the model misreads."""

import re

from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.encoded import decode_run
from browsesafe_guard.views.passage import Passage, Span

_ID = re.compile(r"([A-Za-z0-9_-]{16,80}+)(?:@[a-z0-9.]{1,30}+)?")
_LETTERS = re.compile(r"[A-Z]?[a-z]{3,}+|[A-Z]{4,}(?![a-z])")
# Words seldom lie between two different digits, or have three capitals after a small letter.
_SCRAMBLED = re.compile(r"(\d)[A-Za-z]++(?!\1)\d|[a-z][A-Z]{3}")
_NO_VOWELS = str.maketrans("", "", "aeiouyAEIOUY")


def is_id(value: str) -> bool:
    """Words that are run together or encoded are not one, and neither is a number."""
    if (match := _ID.fullmatch(value)) is None or (name := match[1]).isdigit():
        return False
    words = (w for w in _LETTERS.findall(name) if 4 * len(w.translate(_NO_VOWELS)) <= 3 * len(w))
    by_chance = 0.7 if _SCRAMBLED.search(name) else 0.4  # the share that may look like words
    return sum(map(len, words)) < by_chance * len(name) and decode_run(name) is None


def id_block(value: str, span: Span) -> Passage:
    """It is still read, but as a group of its own, which takes in no neighbours."""
    return Passage(undisguise(value), "text", (span,), joined=True)
