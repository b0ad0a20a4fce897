"""Whole files in the strings of JSON, as the APIs of mail, drives and code hosts send them."""

import binascii
import json
import re
from collections.abc import Iterator
from itertools import count

from browsesafe_guard.documents.charsets import starts_as_binary
from browsesafe_guard.documents.parts import Budget, Part, Step
from browsesafe_guard.documents.signatures import Kind, kind_of
from browsesafe_guard.support.pacing import checkpoint

_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_BASE64 = re.compile(r"(?:data:[\w.+/=;-]{0,200}+,)?([A-Za-z0-9+/_\r\n-]{60,}+)={0,2}\s*+")
_STANDARD = bytes.maketrans(b"-_", b"+/")
_SHORTEST = 60


def files_in_json(data: bytes, budget: Budget) -> Iterator[Part]:
    """Base64 of plain text is left to the views. A place counts characters, as a passage's does."""
    import filetype

    numbers = count(1)
    try:
        source = data.decode(errors="surrogatepass")
    except UnicodeError:  # only a part of a container can be so, and it has no places
        source = data.decode(errors="replace")
    for string in _STRING.finditer(source):
        if string.end() - string.start() < _SHORTEST:
            continue
        checkpoint()
        try:
            text = json.loads(string[0], strict=False)
        except ValueError:
            continue
        if encoded := _BASE64.fullmatch(text):
            digits = encoded[1].encode().translate(_STANDARD, b"\r\n")
            file = binascii.a2b_base64(digits + (b"A==" if len(digits) % 4 == 1 else b"=="))
            # Tokens and hashes are binary too, and may start with a short signature by chance.
            is_long = len(file) > 1000 and starts_as_binary(file)
            is_file = kind_of(file, None) or (is_long and filetype.guess(file))
        else:
            file = text.encode(errors="replace")
            is_file = kind_of(file, None) is Kind.MAIL
        if is_file:
            budget.count_part()
            place = string.start() + 1, string.end() - 1
            yield Part((Step("file", next(numbers)),), file, place=place)
