"""Read one line: with our small network for Latin and Cyrillic, else with PP-OCR's large one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from browsesafe_guard.vision.strips import ALPHABET, OTHER_SCRIPT, Pixels, strip_of

_SURE = 0.9
_LEGIBLE = 0.75
_LARGE_HEIGHT = 48
_LARGE_PIECE = 2400  # its attention is quadratic in the width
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
    def __init__(self, small: Any, large: Any) -> None:
        self._small, self._large = small, large
        characters = large.get_modelmeta().custom_metadata_map["character"]
        self._large_alphabet = [*characters.splitlines(), " "]

    def read(self, line: Pixels) -> str | None:
        """None for words that cannot be read; empty for a mark that is too short to matter."""
        length = line.shape[1] / line.shape[0]
        strip = strip_of(line)
        guess = self._read_small(strip)
        if guess.confidence < _SURE and length >= _WORDS_FROM:
            upside_down = self._read_small(strip[::-1, ::-1])
            guess = upside_down if upside_down.confidence >= _SURE else guess
        is_other_script = OTHER_SCRIPT in guess.text and length > _ICON_UP_TO
        if guess.confidence < _SURE and (length >= _WORDS_FROM or is_other_script):
            second = self._read_large(line)
            # It has no Cyrillic, and is sure of the Latin letters that look like it.
            is_cyrillic = sum("а" <= c.lower() <= "я" for c in guess.text) > len(guess.text) / 2
            is_whole = len(second.text) >= _LEAST_DENSITY * length
            if is_whole and not is_cyrillic and second.confidence > guess.confidence:
                guess = second
        if guess.confidence >= _LEGIBLE:
            return guess.text
        return None if length >= _WORDS_FROM else ""

    def _read_small(self, strip: Pixels) -> LineGuess:
        frames = self._small.run(None, {"strips": np.ascontiguousarray(strip)[None, None]})[0][0]
        guess = _decode(_one_script_a_word(frames), np.exp(frames.max(1)), ALPHABET)
        return guess._replace(confidence=0) if OTHER_SCRIPT in guess.text else guess

    def _read_large(self, line: Pixels) -> LineGuess:
        width = max(_LARGE_HEIGHT, round(line.shape[1] * _LARGE_HEIGHT / line.shape[0]))
        scaled = cv2.resize(line, (width, _LARGE_HEIGHT)).astype(np.float32)
        scaled -= scaled.min((0, 1))
        scaled = scaled * (2 / max(1, float(scaled.max()))) - 1
        classes, chances = [], []
        for piece in np.array_split(scaled.transpose(2, 0, 1), -(-width // _LARGE_PIECE), 2):
            frames = self._large.run(None, {"x": np.ascontiguousarray(piece)[None]})[0][0]
            classes.append(frames.argmax(1))
            chances.append(frames.max(1))
        return _decode(np.concatenate(classes), np.concatenate(chances), self._large_alphabet)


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
