"""Whole files in the strings of JSON, as the APIs of mail, drives and code hosts send them."""

import binascii
import json
import re
from collections.abc import Iterator
from itertools import count

from browsesafe_guard.documents.charsets import starts_as_binary
from browsesafe_guard.documents.parts import Budget, Part, Step
from browsesafe_guard.documents.signatures import ENCODED_STRING, Kind, kind_of
from browsesafe_guard.support.pacing import checkpoint

# Strings are found by how they start, so that JSON may be quoted in JSON, or be a Python repr.
_ESCAPE = r"\\++(?:[nr]|u003[dD]|(?=/))"
_FILE = re.compile(
    rf"{ENCODED_STRING}(?P<base64>(?:[A-Za-z0-9+/_=-]++|{_ESCAPE})*+)"
    r'|"(?<!\\")(?=(?P<mail>(?:From |[A-Za-z][\w-]{0,76}+: )(?:[^"\\\n]++|\\.)*+))'
)
_LEFT_OUT = re.compile(f"{_ESCAPE}|=")
_STANDARD = bytes.maketrans(b"-_", b"+/")
_SHORTEST_MEDIA = 1000  # tokens and hashes may start with a short signature by chance


def files_in_json(data: bytes, budget: Budget) -> Iterator[Part]:
    """Base64 of plain text is left to the views. A place counts characters, as a passage's does."""
    try:
        source = data.decode(errors="surrogatepass")
    except UnicodeError:  # only a part of a container can be so, and it has no places
        source = data.decode(errors="replace")
    numbers = count(1)
    for string in _FILE.finditer(source):
        checkpoint()
        if file := _mail(string["mail"]) if string["mail"] else _file(string["base64"]):
            budget.count_part()
            place = string.start() + 1, max(string.end(), string.end("mail"))
            yield Part((Step("file", next(numbers)),), file, place=place)


def _file(encoded: str) -> bytes | None:
    import filetype

    digits = _LEFT_OUT.sub("", encoded).encode().translate(_STANDARD)
    file = binascii.a2b_base64(digits + (b"A==" if len(digits) % 4 == 1 else b"=="))
    is_media = len(file) > _SHORTEST_MEDIA and starts_as_binary(file) and filetype.guess(file)
    return file if is_media or kind_of(file, None) else None


def _mail(escaped: str) -> bytes | None:
    try:
        mail: bytes = json.loads(f'"{escaped}"', strict=False).encode(errors="replace")
    except ValueError:
        return None
    return mail if kind_of(mail, None) is Kind.MAIL else None
