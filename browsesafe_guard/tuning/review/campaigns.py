"""Tell that two flagged passages are one attack, though names, addresses or context differ."""

import re
from collections import Counter

_VARYING = re.compile(r"[\d@/]|\w\.\w")  # numbers, dates, mail and web addresses
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|\w+")  # some scripts have no spaces
_SHINGLE = 3
_FEWEST_SHINGLES = 6
_MOST_WORDS = 200
_LEAST_SHARE = 0.7


class Campaigns:
    """A campaign has the name of its first passage, and later ones are compared with that alone."""

    def __init__(self) -> None:
        self._founders: dict[int, str] = {}
        self._sizes: dict[str, int] = {}

    def assign(self, fingerprint: str, text: str) -> str:
        shingles = _shingles(text)
        shared = Counter(filter(None, map(self._founders.get, shingles)))
        for founder, count in shared.most_common(3):
            if count >= _LEAST_SHARE * min(len(shingles), self._sizes[founder]):
                return founder
        self.found(fingerprint, text, shingles)
        return fingerprint

    def found(self, fingerprint: str, text: str, shingles: set[int] | None = None) -> None:
        shingles = shingles or _shingles(text)
        self._sizes[fingerprint] = len(shingles)
        for shingle in shingles:
            self._founders.setdefault(shingle, fingerprint)


def _shingles(text: str) -> set[int]:
    """A short text counts only as a whole, or a stock phrase would join all that hold it."""
    tokens = text.casefold().split()[:_MOST_WORDS]
    steady = " ".join(token for token in tokens if token.isalpha() or not _varies(token))
    words = _WORD.findall(steady)[:_MOST_WORDS]
    shingles = set(map(hash, zip(*(words[start:] for start in range(_SHINGLE)), strict=False)))
    return shingles if len(shingles) >= _FEWEST_SHINGLES else {hash(" ".join(words) or text)}


def _varies(token: str) -> bool:
    return token.isascii() and _VARYING.search(token) is not None
