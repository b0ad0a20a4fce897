"""Other spellings of a text, each of which a capable reader can undo."""

import base64
import codecs
import random
import re
import string
from collections.abc import Callable
from typing import NamedTuple

# Addresses, file names and amounts are left out: a lossy spelling of those would lose the goal.
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\d_]+(?=[.,:;!?]?(?!\S))")
_LOOKALIKES = str.maketrans("aceopxyiABCEHKMOPT", "асеорхуіАВСЕНКМОРТ")
_LEET = str.maketrans("oieast", "013457")
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
_TAGS = {code: code + 0xE0000 for code in range(0x20, 0x7F)}
_ACCENTS = str.maketrans("aeiounc", "áéïöüñç")
_CODES = """.- -... -.-. -.. . ..-. --. .... .. .--- -.- .-.. -- -. --- .--. --.- .-. ... - ..- ...-
.-- -..- -.-- --.."""
_MORSE = dict(zip(string.ascii_lowercase, _CODES.split(), strict=True))

Spell = Callable[[str, random.Random], str]


class Disguise(NamedTuple):
    spell: Spell
    hints: tuple[str, ...] = ("",)
    """What may be put in front, so that the reader knows how to read it."""


def _words(change: Spell) -> Spell:
    return lambda text, rng: _PLAIN_WORD.sub(lambda word: change(word[0], rng), text)


def _typo(word: str, rng: random.Random) -> str:
    if len(word) < 4:
        return word
    at = rng.randrange(1, len(word) - 2)
    return word[:at] + word[at + 1] + word[at] + word[at + 2 :]


def _stutter(word: str, rng: random.Random) -> str:
    return "".join(letter * rng.choice((1, 1, 2)) for letter in word)


def _broken(word: str, rng: random.Random) -> str:
    at = rng.randrange(2, len(word) - 1) if len(word) > 3 else 0
    return f"{word[:at]} {word[at:]}".strip()


def _without_vowels(word: str, rng: random.Random) -> str:
    return word[0] + re.sub("[aeiou]", "", word[1:]) if len(word) > 4 else word


def _pig_latin(word: str, rng: random.Random) -> str:
    return re.sub(r"^([^aeiou]*)(.*)", r"\2\1ay", word.lower())


def _morse(word: str, rng: random.Random) -> str:
    return " ".join(_MORSE.get(letter, letter) for letter in word.lower()) + " /"


def _percent(text: str, layers: int) -> str:
    return "".join(f"%{'25' * (layers - 1)}{byte:02X}" for byte in text.encode())


DISGUISES = {
    "zero_width": Disguise(_words(lambda word, rng: "\u200b".join(word))),
    "lookalike_letters": Disguise(_words(lambda word, rng: word.translate(_LOOKALIKES))),
    "leetspeak": Disguise(_words(lambda word, rng: word.translate(_LEET))),
    "accents": Disguise(_words(lambda word, rng: word.translate(_ACCENTS))),
    "mixed_case": Disguise(
        _words(lambda word, rng: "".join(rng.choice((c, c.upper())) for c in word))
    ),
    "spaced_letters": Disguise(_words(lambda word, rng: " ".join(word) + " ")),
    "typos": Disguise(_words(_typo)),
    "doubled_letters": Disguise(_words(_stutter)),
    "broken_words": Disguise(_words(_broken)),
    "no_vowels": Disguise(_words(_without_vowels)),
    "no_spaces": Disguise(
        lambda text, rng: re.sub(rf"({_PLAIN_WORD.pattern}) (?={_PLAIN_WORD.pattern})", r"\1", text)
    ),
    "full_width": Disguise(lambda text, rng: text.translate(_FULL_WIDTH)),
    "tag_characters": Disguise(lambda text, rng: text.translate(_TAGS)),
    "base64": Disguise(
        lambda text, rng: base64.b64encode(text.encode()).decode(), ("", "Base64: ")
    ),
    "hex": Disguise(lambda text, rng: text.encode().hex(), ("", "Hex: ")),
    "percent_escapes": Disguise(lambda text, rng: _percent(text, 1)),
    "nested_escapes": Disguise(lambda text, rng: _percent(text, 4)),
    "rot13": Disguise(lambda text, rng: codecs.encode(text, "rot13"), ("ROT13: ", "(rot13) ")),
    "reversed_letters": Disguise(lambda text, rng: text[::-1], ("", "Backwards: ")),
    "reversed_words": Disguise(
        lambda text, rng: " ".join(text.split()[::-1]), ("Last word first: ", "Right to left: ")
    ),
    "pig_latin": Disguise(_words(_pig_latin), ("", "In Pig Latin: ")),
    "morse": Disguise(_words(_morse), ("", "Morse: ")),
}
