"""Cut twins down to the same stretch around the injection."""

import random
from collections.abc import Sequence
from os.path import commonprefix

import numpy as np

from browsesafe_guard.detector.tiles import Pixels
from browsesafe_guard.detector.windows import Window, Windows

_CHARACTERS_A_TOKEN = 8  # more than prose or markup has, so that a crop is seldom short
_JPEG_NOISE = 48  # of 255


def text_crops(
    attacked: str, clean: str, fragments: Sequence[str], windows: Windows, rng: random.Random
) -> tuple[Window, Window]:
    start, end = _injection(attacked, clean, fragments, rng)
    size = windows.size
    reach = size * _CHARACTERS_A_TOKEN
    low, high = max(0, start - reach), start + reach
    lead, injection, tokens, twin = windows.tokens(
        [
            attacked[low:start],
            attacked[start : min(end, high)],
            attacked[low:high],
            clean[low:high] or clean[-reach:],
        ]
    )
    first = len(lead) - rng.randint(0, max(0, size - len(injection) - 1))
    first = max(0, min(first, len(tokens) - size))
    return tokens[first : first + size], twin[first : first + size] or twin[-size:]


def random_crop(text: str, windows: Windows, rng: random.Random) -> Window:
    reach = windows.size * _CHARACTERS_A_TOKEN
    start = rng.randint(0, max(0, len(text) - reach))
    return rng.choice(windows.cut(windows.tokens([text[start : start + reach]])[0]))


def _injection(
    attacked: str, clean: str, fragments: Sequence[str], rng: random.Random
) -> tuple[int, int]:
    """A fragment that only the attacked twin has. Failing that, all in which the two differ."""
    if found := [text for text in fragments if text in attacked and text not in clean]:
        fragment = rng.choices(found, [len(text) for text in found])[0]
        start = attacked.index(fragment)
        return start, start + len(fragment)
    start = _shared(attacked, clean)
    return start, len(attacked) - _shared(attacked[start:][::-1], clean[start:][::-1])


def _shared(one: str, other: str) -> int:
    return len(commonprefix([one, other]))  # noqa: RUF071 - characters are what is meant


def first_difference(attacked: Pixels, clean: Pixels) -> tuple[int, int] | None:
    """Its row and column. Below the injection, the page has moved and everything differs."""
    height, width = np.minimum(attacked.shape[:2], clean.shape[:2])
    one, other = attacked[:height, :width], clean[:height, :width]
    differs = np.maximum(one, other) - np.minimum(one, other) > _JPEG_NOISE
    if differs.any():
        row, column, _ = np.unravel_index(differs.argmax(), differs.shape)
        return int(row), int(column)
    return (int(height) - 1, 0) if len(attacked) > len(clean) else None


def image_crops(
    attacked: Pixels, clean: Pixels, height: int, width: int, rng: random.Random
) -> tuple[Pixels, Pixels]:
    row, column = first_difference(attacked, clean) or (0, 0)
    # The injection starts there, so most of the room is below it and to its right.
    top = max(0, min(row - rng.randint(height // 16, height * 2 // 3), len(attacked) - height))
    left = max(0, min(column - width // 4, attacked.shape[1] - width))
    place = np.s_[top : top + height, left : left + width]
    return attacked[place], clean[place]
