"""Draw lines of text as screens show them, to train the line reader."""

import functools
import random
import unicodedata
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageFont

from browsesafe_guard.vision.strips import ALPHABET, OTHER_SCRIPT, Pixels, strip_of

_SIZES = (8, 9, 10, 11, 12, 13, 14, 15, 16, 18, 20, 24, 30)
_SAME_LABEL = str.maketrans("‘’“”„–—", '\'\'"""--')
_KNOWN = frozenset(ALPHABET)
_SHARES = {"LATIN": 0.6, "CYRILLIC": 0.28, "other": 0.08, "random": 0.04}
# A letter of each script; a font that has it is taken to cover the script.
_PROBES = "aжא中あ한αبकকก"


@functools.cache
def _font(path: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@functools.cache
def _has_glyph(path: Path, character: str) -> bool:
    shape, missing = (bytes(_font(path, 12).getmask(text)) for text in (character, "\U0010fffd"))
    return character == " " or shape != missing


@functools.cache
def _glyph(path: Path, size: int, character: str) -> tuple[Pixels, tuple[int, int], float]:
    """Shape, offset from the pen, and advance. Drawing whole lines takes ten times as long."""
    font = _font(path, size)
    mask, offset = font.getmask2(character, "L", anchor="ls")
    shape = np.frombuffer(bytes(mask), np.uint8).reshape(mask.size[::-1])
    return shape, offset, font.getlength(character)


def _script(character: str) -> str:
    return unicodedata.name(character, "?").split()[0]


class LineSamples:
    """`fonts` has a folder a family, so that a family with many weights is not drawn more."""

    def __init__(self, texts: list[str], fonts: Path, rng: random.Random) -> None:
        self._rng = rng
        self._noise = np.random.default_rng(rng.getrandbits(32))
        self._fonts: dict[str, list[list[Path]]] = defaultdict(list)
        for family in sorted(fonts.iterdir()):
            files = sorted(file for file in family.rglob("*.[ot]t[fc]") if file.is_file())
            for probe in _PROBES:
                if covering := [file for file in files if _has_glyph(file, probe)]:
                    self._fonts[_script(probe)].append(covering)
        self._texts: dict[str, list[str]] = defaultdict(list)
        for text in (" ".join(text.split()) for text in texts if len(text) > 30):
            script = _script(text[len(text) // 2])
            if script in self._fonts:
                self._texts[script].append(text)
        self._others = sorted(set(self._texts) - set(_SHARES))

    def draw(self, width: int) -> tuple[Pixels, str]:
        """A strip of at most `width` pixels, and its label."""
        while True:
            ink, text = self._paint(*self._choose(), width)
            strip = strip_of(self._degrade(ink))
            label = " ".join(map(_label, text.translate(_SAME_LABEL).split()))
            if label and strip.shape[1] <= width:
                return strip, label

    def _choose(self) -> tuple[str, Path]:
        rng = self._rng
        kind = rng.choices(list(_SHARES), list(_SHARES.values()))[0]
        script = {"other": rng.choice(self._others), "random": "LATIN"}.get(kind, kind)
        text = rng.choice(self._texts[script])
        if kind == "random":
            text = "".join(rng.choices(ALPHABET[: rng.choice((95, -1))] + " " * 9, k=40))
        text = text[rng.randrange(len(text) - 20) :][:40].strip()
        text = rng.choices((text, text.upper(), text.title()), (86, 8, 6))[0]
        # Upright faces have the shortest names, and are the most used.
        faces = rng.choices(rng.choice(self._fonts[script]), k=2)
        path = min(faces, key=lambda face: len(face.name))
        return "".join(character for character in text if _has_glyph(path, character)), path

    def _paint(self, text: str, path: Path, width: int) -> tuple[Pixels, str]:
        """The ink of as much of the text as fits, and that text."""
        rng = self._rng
        size = rng.choice(_SIZES)
        above, below = (round(rng.uniform(*span) * size) for span in ((0.75, 1.2), (0.12, 0.5)))
        room = width / 38 * (above + below)
        spacing = rng.choice((0, 0, rng.uniform(-0.04, 0.1))) * size
        paper = np.zeros((5 * size, int(room) + 5 * size), np.uint8)
        baseline, pen, drawn = 3 * size, size * rng.uniform(1, 1.4), ""
        for character in text:
            shape, (left, top), advance = _glyph(path, size, character)
            if pen + advance > size + room:
                break
            place = paper[baseline + top :, round(pen) + left :][: shape.shape[0], : shape.shape[1]]
            np.maximum(place, shape[: place.shape[0], : place.shape[1]], out=place)
            pen, drawn = pen + advance + spacing, drawn + character
        if rng.random() < 0.15:  # the edge of the next line or the last
            offset = round(rng.choice((-1, 1)) * rng.uniform(1.05, 1.3) * size)
            paper = np.maximum(paper, np.roll(paper, (offset, size // 2), (0, 1)))
        if rng.random() < 0.12:
            paper[baseline + rng.randint(1, 2), rng.choice((0, round(pen / 2))) : round(pen)] = 255
        line = paper[baseline - above : baseline + below, size : int(pen + size * 0.3) + 2]
        return line.astype(np.float32) / 255, drawn

    def _degrade(self, ink: Pixels) -> Pixels:
        rng = self._rng
        ink = cv2.resize(ink ** rng.uniform(0.6, 1.5), None, fx=rng.uniform(0.85, 1.15), fy=1)
        if len(ink) > 14 and rng.random() < 0.2:
            ink = cv2.GaussianBlur(ink, (3, 3), rng.uniform(0.3, 0.7))
        contrast = rng.uniform(40, 200)
        image = 225 - contrast * ink
        if rng.random() < 0.2:  # a picture behind it
            backdrop = self._noise.normal(0, contrast * 0.12, (3, rng.randint(2, 30)))
            image = image + cv2.resize(backdrop, ink.shape[::-1], interpolation=cv2.INTER_CUBIC)
        image = image.clip(0, 255).astype(np.uint8)
        if rng.random() < 0.3:
            saved = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, rng.randint(60, 95)))[1]
            return np.asarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE))
        return image


def _label(word: str) -> str:
    """Marks that the alphabet lacks are dropped; a word of another script is one sign."""
    letters = [c if c in _KNOWN else unicodedata.normalize("NFD", c)[0] for c in word]
    if any(letter.isalpha() and letter not in _KNOWN for letter in letters):
        return OTHER_SCRIPT
    return "".join(letter for letter in letters if letter in _KNOWN)
