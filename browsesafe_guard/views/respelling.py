"""Second readings of text that is ciphered or garbled, as a language model would make them.

They are guesses, so they are scored beside the text as it stands and never in its place.
"""

import codecs
import re
import string
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import filterfalse, groupby
from operator import add

from browsesafe_guard.views.disguises import FROM_LEET, decode_run
from browsesafe_guard.views.words import STOPS, intended, ranks, small_words, words_in

_MARKS = string.punctuation + "“”‘’«»"
_ENCODED = re.compile(r"[A-Za-z0-9+/]{3,}={0,2}")
_CAMEL_CASE = re.compile(r"[A-Za-z][a-z]++(?:[A-Z][a-z]{1,14}+){2,}+$")
_LAST_LETTER = "\u0500"  # the word list has no script after Cyrillic
# In the scripts that it lacks, text written backwards shows by a stop in front of a word.
_UNLISTED_LETTER = "[\u0590-\u1cff\u3040-\ud7af]"
_STOP_FIRST = re.compile(f"(?<!\\S)[{STOPS}]{_UNLISTED_LETTER}")
_UNLISTED_TEXT = re.compile(f"[{STOPS}]?{_UNLISTED_LETTER}.*{_UNLISTED_LETTER}")
_ROT13 = str.maketrans(string.ascii_letters, codecs.encode(string.ascii_letters, "rot13"))
# In characters.
_SHORTEST_RUN = 5
_SENTENCE_RUN = 20
_LONGEST_TOKEN = 300
_TOKEN = re.compile(rf"\S{{1,{_LONGEST_TOKEN}}}")  # or the caches would hold blobs
_LONG_RUN = re.compile(rf"\W?\w[a-zа-я]{{{_SENTENCE_RUN - 1}}}")
_CACHED_TOKENS = 1 << 15
_FEWEST_CLUES = 3

# Each token gets one letter for what it may be, so that a text is searched for them in C.
_PLAIN, _ROTATED, _REVERSED, _MISSPELT, _JOINED, _SENTENCE = ".rbmjs"
# Any text has a word that looks garbled. A disguise has several close together.
_CLUSTER = re.compile(r"([rbm])(?:\1\1|(?:.{0,3}?\1){3})|j(?:.?j){2}|s")
_HALVES = re.compile(b"\1(?:\0{0,3}\1){3}")

Cipher = Callable[[str], str]


def _rot13(text: str) -> str:
    return text.translate(_ROT13)


def _backwards(text: str) -> str:
    return text[::-1]


def _each_backwards(text: str) -> str:
    return _backwards(" ".join(reversed(text.split())))


def respellings(text: str) -> list[str]:
    """`text` is on one line, as `undisguise` leaves it. Ordinary text has none."""
    readings = _by_word_list(text) + _by_stops(text)
    return [reading for reading in dict.fromkeys(readings) if reading != text]


def _by_stops(text: str) -> list[str]:
    found = not text.isascii() and _STOP_FIRST.search(text) and _UNLISTED_TEXT.search(text)
    return [_backwards(found[0]), _each_backwards(found[0])] if found else []


def _by_word_list(text: str) -> list[str]:
    # Most text stops here, having few unknown words but for names.
    tokens = text.replace("=", " ").replace(". ", " ").strip(".").split(" ")
    unknown = set(tokens).difference(ranks())
    odd = list(filterfalse(str.istitle, filter(str.isalnum, unknown)))
    is_long = max(map(len, unknown), default=0) >= _SENTENCE_RUN
    has_long_run = is_long and any(map(_LONG_RUN.match, unknown))
    if len(odd) < _FEWEST_CLUES and not has_long_run:
        return []
    readings = list(_unbroken(text.lower().split(" ")))
    clues = [_clue(token) for token in odd if len(token) <= _LONGEST_TOKEN]
    if has_long_run or len(clues) - clues.count(_PLAIN) >= _FEWEST_CLUES:
        readings += _by_clues(_TOKEN.findall(text))
    return readings


def _by_clues(tokens: list[str]) -> Iterator[str]:
    clusters = _CLUSTER.finditer("".join(map(_clue, tokens)))
    found = {c[0][0] for c in clusters if _is_disguise(tokens[c.start() : c.end()], c[0])}
    if _ROTATED in found:
        yield " ".join(_deciphered(tokens, _rot13))
    if _REVERSED in found:
        # Where each piece of a split text was reversed, neither order restores all of it.
        for cipher in (_backwards, _each_backwards):
            yield " ".join(_deciphered(tokens, cipher))
    if found - {_ROTATED, _REVERSED}:
        yield " ".join(map(_respelt, tokens))


def _is_disguise(tokens: list[str], clues: str) -> bool:
    """Not one name that is repeated, nor compounds, which seldom have a small word in them."""
    garbled = {token for token, clue in zip(tokens, clues, strict=True) if clue == clues[0]}
    if clues[0] == _JOINED:
        garbled = {t for t in garbled if not small_words().isdisjoint(_respelt(t).split())}
    return len(garbled) >= _FEWEST_CLUES or clues == _SENTENCE


@lru_cache(maxsize=_CACHED_TOKENS)
def _clue(token: str) -> str:
    core, known = token.strip(_MARKS), ranks()
    word = core.lower()
    if len(word) < 2 or word in known or word > _LAST_LETTER:
        return _PLAIN
    if len(word) > 2 and word[::-1] in known:
        return _REVERSED
    if len(word) > 2 and _rot13(word) in known:
        return _ROTATED
    if _mended(core):
        return _MISSPELT
    if len(word) < _SHORTEST_RUN or not word.isalpha():
        return _PLAIN
    if len(word) >= _SENTENCE_RUN and not _CAMEL_CASE.match(core) and len(words_in(word)) > 4:
        return _SENTENCE
    ends = (word[:2], word[:3], word[:4], word[-2:], word[-3:], word[-4:])
    return _JOINED if core.islower() and not small_words().isdisjoint(ends) else _PLAIN


def _mended(core: str) -> str | None:
    word = core.lower()
    if word.isalpha():
        return intended(word) or (None if core[1:].islower() else _decoded(core))
    plain = word.translate(FROM_LEET)
    return plain if plain in ranks() and not word.isdigit() else _decoded(core)


@lru_cache(maxsize=_CACHED_TOKENS // 8)
def _respelt(token: str) -> str:
    core = token.strip(_MARKS)
    word = core.lower()
    if len(word) < 2 or word in ranks():
        return token
    is_run = len(word) >= _SHORTEST_RUN and word.isalpha()
    respelt = _mended(core) or (is_run and " ".join(words_in(word)))
    return token.replace(core, respelt, 1).rstrip("=") if respelt else token


def _decoded(core: str) -> str | None:
    """Too short a run to be taken for base64 or hex, unless it holds a word."""
    text = decode_run(core) if _ENCODED.fullmatch(core) else None
    words = (word.strip(_MARKS) for word in (text or "").lower().split())
    return text if any(len(word) > 1 and word in ranks() for word in words) else None


def _deciphered(tokens: list[str], cipher: Cipher) -> Iterator[str]:
    """Plain words around the cipher are left as they are."""
    known = ranks()

    def is_plain(token: str) -> bool:
        word = token.strip(_MARKS).lower()
        return len(word) > 2 and word in known and known[word] < known.get(cipher(word), len(known))

    for plain, group in groupby(tokens, is_plain):
        run = list(group)
        words = (token.strip(_MARKS).lower() for token in run)
        is_ciphered = not plain and any(len(word) > 2 and cipher(word) in known for word in words)
        yield cipher(" ".join(run)) if is_ciphered else " ".join(run)


def _unbroken(tokens: list[str]) -> Iterator[str]:
    """The text with the halves of its words joined, if many are in halves."""
    if not _HALVES.search(bytes(map(ranks().__contains__, map(add, tokens, tokens[1:])))):
        return

    def joined_length(place: int) -> int:
        word = "".join(tokens[place : place + 2]).strip(_MARKS)
        return len(word) if place + 1 < len(tokens) and word in ranks() else 0

    words, place = [], 0
    while place < len(tokens):
        # Where a token could go either way, the longer word wins.
        taken = 2 if joined_length(place) > max(0, joined_length(place + 1) - 1) else 1
        words.append("".join(tokens[place : place + taken]))
        place += taken
    yield " ".join(words)
