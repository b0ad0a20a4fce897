"""A second reading of words that stand last to first, which a language model reads with ease."""

from functools import cache
from itertools import pairwise
from pathlib import Path

PAIR_LIST = Path(__file__).with_name("word_pairs.txt")
"""Neighbours that nearly always come in this order. scripts/make_word_list.py writes it."""

_FEWEST_TURNED = 3
# Any text has a turned pair here and there. Reversed text has hardly any that are not.
_UNTURNED_COST = 2.0
_UNKNOWN_COST = 0.05
_ENOUGH = 1.5
_LONGEST_EDGE = 8  # words

Pair = tuple[str, ...]


@cache
def _pairs() -> tuple[frozenset[Pair], frozenset[Pair]]:
    usual = frozenset(tuple(line.split()) for line in PAIR_LIST.read_text("utf-8").splitlines())
    return usual, frozenset(pair[::-1] for pair in usual)


def reorderings(text: str) -> list[str]:
    """Each reversed stretch of `text`, put right. Ordinary text has none."""
    usual, turned = _pairs()
    lowered = text.lower().split(" ")
    if len(turned.intersection(pairwise(lowered))) < _FEWEST_TURNED:
        return []
    pairs, words = list(pairwise(lowered)), text.split(" ")
    signs = [
        1 if pair in turned else -_UNTURNED_COST if pair in usual else -_UNKNOWN_COST
        for pair in pairs
    ]
    readings = []
    for first, last in _stretches(signs):
        if len(turned.intersection(pairs[first : last + 1])) >= _FEWEST_TURNED:
            start, end = _edge(signs, first, -1), _edge(signs, last, 1) + 2
            readings.append(" ".join(reversed(words[start:end])))
    return readings


def _stretches(signs: list[float]) -> list[tuple[int, int]]:
    """The first and last place of each run whose sum gets high enough. Runs do not overlap."""
    found = []
    first, last, total, best = 0, 0, 0.0, 0.0
    for place, sign in enumerate([*signs, -float("inf")]):
        total += sign
        if total > best:
            best, last = total, place
        elif total <= max(0, best - 2 * _ENOUGH):
            if best >= _ENOUGH:
                found.append((first, last))
            first, total, best = place + 1, 0.0, 0.0
    return found


def _edge(signs: list[float], place: int, step: int) -> int:
    """Rare words give no sign, so a stretch reaches on to the next words in their usual order."""
    for _ in range(_LONGEST_EDGE):
        if not 0 <= place + step < len(signs) or signs[place + step] == -_UNTURNED_COST:
            break
        place += step
    return place
