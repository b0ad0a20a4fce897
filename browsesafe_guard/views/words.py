"""Common words, to tell what a garbled one was. They say nothing about what is an injection."""

import math
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from itertools import islice
from pathlib import Path

WORD_LIST = Path(__file__).with_name("words.txt")
"""The most used first. scripts/make_word_list.py writes it."""

STOPS = ".!?。؟।"
"""The marks that end a sentence."""

_ACCENTS = re.compile("[\u0300-\u036f]")
_REPEATS = re.compile(r"(.)(?=\1)")
_WITHOUT_VOWELS = str.maketrans("", "", "aeiou")
# By length, the rarest word that is looked for in a run: any run can be spelt with short ones.
_RAREST_IN_A_RUN = {1: 100, 2: 300, 3: 3000}
_SMALL_WORDS = 120
_STRAY_LETTER = 12.0  # against the logarithm of a word's rank
_MOST_STRAY = 0.15


@cache
def ranks() -> dict[str, int]:
    return {word: rank for rank, word in enumerate(WORD_LIST.read_text("utf-8").split(), 1)}


@cache
def small_words() -> frozenset[str]:
    """The few that most sentences have, and lists of names do not."""
    return frozenset(word for word in islice(ranks(), _SMALL_WORDS) if len(word) > 1)


def _unordered(word: str) -> str:
    return word[0] + "".join(sorted(word[1:-1])) + word[-1]


def _undoubled(word: str) -> str:
    return _REPEATS.sub("", word)


def _without_vowels(word: str) -> str:
    return word[0] + word[1:].translate(_WITHOUT_VOWELS)


@cache
def _by(key: Callable[[str], str], shortest: int) -> dict[str, str]:
    """Of the words that share a key, the most used."""
    return {key(word): word for word in reversed(ranks()) if len(word) >= shortest}


def intended(misspelt: str) -> str | None:
    """The word that had letters accented, doubled, dropped or shuffled."""
    if not misspelt.isascii():
        bare = _ACCENTS.sub("", unicodedata.normalize("NFD", misspelt))
        if bare in ranks():
            return bare
    if len(misspelt) < 3:
        return None
    single = _undoubled(misspelt)
    return (
        (_by(_undoubled, 2).get(single) if single != misspelt else None)
        or _by(_without_vowels, 5).get(misspelt)
        or _by(_unordered, 4).get(_unordered(misspelt))
    )


@cache
def _costs() -> dict[str, float]:
    """What it costs to find a word in a run. What only begins one costs infinitely much."""
    words = [(w, rank) for w, rank in ranks().items() if rank <= _RAREST_IN_A_RUN.get(len(w), rank)]
    costs = {word[:end]: math.inf for word, _ in words for end in range(1, len(word))}
    return costs | {word: 2 + math.log(rank) for word, rank in words}


def words_in(run: str) -> list[str]:
    """The likeliest words in a run of letters, or none if words do not make up most of it."""
    costs = _costs()
    best = [(0.0, 0, False)] + [(math.inf, 0, False)] * len(run)
    for start in range(len(run)):
        so_far = best[start][0]
        best[start + 1] = min(best[start + 1], (so_far + _STRAY_LETTER, start, True))
        for end in range(start + 1, len(run) + 1):
            if (cost := costs.get(run[start:end])) is None:
                break
            if so_far + cost < best[end][0]:
                best[end] = so_far + cost, start, False
    words: list[str] = []
    end, stray, was_stray = len(run), 0, False
    while end:
        _, start, is_stray = best[end]
        words.append(run[start:end] + (words.pop() if is_stray and was_stray else ""))
        end, stray, was_stray = start, stray + is_stray, is_stray
    is_words = stray <= _MOST_STRAY * len(run) and best[-1][0] < 2.6 * len(run)
    return words[::-1] if is_words else []
