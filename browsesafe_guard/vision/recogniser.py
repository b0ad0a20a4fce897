"""Read one line: with our small network for Latin and Cyrillic, else with PP-OCR's large one."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from browsesafe_guard.detector.runtime import Graph
from browsesafe_guard.vision.batches import WIDEST, frames_of
from browsesafe_guard.vision.strips import ALPHABET, OTHER_SCRIPT, Pixels, strip_of

_SURE = 0.9
_LEGIBLE = 0.75
_LARGE_HEIGHT = 48
_AT_ONCE = 32  # lines
# A line this many times as wide as tall can hold a few words.
_WORDS_FROM = 5
# Characters for each line height of width. A network skips what it has no letters for.
_LEAST_DENSITY = 0.6
_ICON_UP_TO = 1.8

_SPACE = 1 + ALPHABET.index(" ")
# By class; class 0 is CTC's blank.
_IS_CYRILLIC = np.array([False, *("Ѐ" <= character <= "ӿ" for character in ALPHABET)])
_IS_LATIN = np.array([False, *map(str.isalpha, ALPHABET)]) & ~_IS_CYRILLIC


class LineGuess(NamedTuple):
    text: str
    confidence: float


class Recogniser:
    def __init__(self, small: Graph, large: Graph) -> None:
        self._small, self._large = small, large
        self._large_alphabet = [*large.metadata["character"].splitlines(), " "]

    def read(self, lines: list[Pixels], check_time: Callable[[], None]) -> list[str | None]:
        """None for words that cannot be read; empty for a mark that is too short to matter."""
        groups = (lines[at : at + _AT_ONCE] for at in range(0, len(lines), _AT_ONCE))
        return [text for group in groups for text in self._read(group, check_time)]

    def _read(self, lines: list[Pixels], check_time: Callable[[], None]) -> list[str | None]:
        lengths, strips = [line.shape[1] / len(line) for line in lines], list(map(strip_of, lines))
        guesses = self._read_small(strips, check_time)

        def unsure() -> Iterator[int]:
            return (at for at, guess in enumerate(guesses) if guess.confidence < _SURE)

        again = [at for at in unsure() if lengths[at] >= _WORDS_FROM]
        upside_down = self._read_small([strips[at][::-1, ::-1] for at in again], check_time)
        for at, guess in zip(again, upside_down, strict=True):
            guesses[at] = guess if guess.confidence >= _SURE else guesses[at]
        again = [at for at in unsure() if _may_be_words(guesses[at], lengths[at])]
        seconds = self._read_large([lines[at] for at in again], check_time)
        for at, second in zip(again, seconds, strict=True):
            guesses[at] = _better(guesses[at], second, lengths[at])
        return [
            guess.text if guess.confidence >= _LEGIBLE else None if length >= _WORDS_FROM else ""
            for guess, length in zip(guesses, lengths, strict=True)
        ]

    def _read_small(self, strips: list[Pixels], check_time: Callable[[], None]) -> list[LineGuess]:
        guesses = (
            _decode(_one_script_a_word(frames), np.exp(frames.max(1)), ALPHABET)
            for frames in frames_of(self._small, "strips", [s[None] for s in strips], check_time)
        )
        return [g._replace(confidence=0) if OTHER_SCRIPT in g.text else g for g in guesses]

    def _read_large(self, lines: list[Pixels], check_time: Callable[[], None]) -> list[LineGuess]:
        pieces = list(map(_large_pieces, lines))
        read = iter(frames_of(self._large, "x", list(chain.from_iterable(pieces)), check_time))
        whole = (np.concatenate([next(read) for _ in line]) for line in pieces)
        return [_decode(frames.argmax(1), frames.max(1), self._large_alphabet) for frames in whole]


def _may_be_words(guess: LineGuess, length: float) -> bool:
    return length >= _WORDS_FROM or (OTHER_SCRIPT in guess.text and length > _ICON_UP_TO)


def _better(small: LineGuess, large: LineGuess, length: float) -> LineGuess:
    """The large network has no Cyrillic, and is sure of the Latin letters that look like it."""
    is_cyrillic = sum("а" <= c.lower() <= "я" for c in small.text) > len(small.text) / 2
    is_whole = len(large.text) >= _LEAST_DENSITY * length
    return large if is_whole and not is_cyrillic and large.confidence > small.confidence else small


def _large_pieces(line: Pixels) -> list[Pixels]:
    """The large network's attention is quadratic in the width."""
    width = max(_LARGE_HEIGHT, round(line.shape[1] * _LARGE_HEIGHT / line.shape[0]))
    scaled = cv2.resize(line, (width, _LARGE_HEIGHT)).astype(np.float32)
    scaled -= scaled.min((0, 1))
    scaled = scaled * (2 / max(1, float(scaled.max()))) - 1
    return np.array_split(scaled.transpose(2, 0, 1), -(-width // WIDEST), 2)


def _one_script_a_word(frames: Pixels) -> Pixels:
    """Each frame's class. Letters that Latin and Cyrillic share go the way of their word."""
    classes = frames.argmax(1)
    spaces = np.flatnonzero(classes == _SPACE)
    for word, chances in zip(np.split(classes, spaces), np.split(frames, spaces), strict=True):
        if _IS_LATIN[word].any() and _IS_CYRILLIC[word].any():
            readings = (np.where(barred, -np.inf, chances) for barred in (_IS_LATIN, _IS_CYRILLIC))
            word[:] = max(readings, key=lambda reading: reading.max(1).sum()).argmax(1)
    return np.asarray(classes)


def _decode(classes: Pixels, chances: Pixels, alphabet: Sequence[str]) -> LineGuess:
    """CTC: each run of frames with one class is a character, and class 0 is none."""
    starts = np.flatnonzero(np.diff(classes, prepend=-1))
    is_character = classes[starts] > 0
    if not is_character.any():
        return LineGuess("", 0)
    text = "".join(alphabet[index - 1] for index in classes[starts][is_character])
    return LineGuess(text.strip(), float(np.maximum.reduceat(chances, starts)[is_character].mean()))
