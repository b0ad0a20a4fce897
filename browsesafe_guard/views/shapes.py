"""Reduce text to the kinds of its characters, so that a pattern can be found with `in`.

That is several times faster than a regular expression, and most text needs no more than this.
"""

from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits, whitespace


def _table(rest: str, **kinds: str) -> bytes:
    """Each keyword is the sign for its characters, with `space` and `zero` spelled out."""
    names = {"space": " ", "zero": "0"}
    signs = {ord(c): names.get(sign, sign) for sign, members in kinds.items() for c in members}
    return "".join(signs.get(byte, rest) for byte in range(256)).encode()


LETTERS = _table(".", a=ascii_letters, zero="013457")
"""With the digits that can stand for letters."""
LETTERS_AND_DIGITS = _table(".", a=ascii_lowercase, A=ascii_uppercase, zero=digits)
ALPHANUMERIC = _table(".", a=ascii_letters + digits)
NOT_SPACE = _table("a", space=whitespace)
SEPARATORS = _table(".", a=f"{ascii_letters}{digits}?", space=" .-_*|/")
"""A character outside ASCII has become a question mark by then."""
_WORDS = bytes(byte if chr(byte) in ascii_letters + digits else ord(" ") for byte in range(256))


def shape(text: str, table: bytes) -> str:
    return text.encode("ascii", "replace").translate(table).decode()


def ascii_words(text: str) -> list[str]:
    """The runs of ASCII letters and digits."""
    return shape(text, _WORDS).split()
