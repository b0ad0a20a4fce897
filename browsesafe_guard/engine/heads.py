"""The text in the head of an HTTP response: its reason, and its headers' names and values."""

import re
from collections.abc import Iterable
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header, make_header

# These differ from one response to the next, and would keep a head from ever being seen again.
_NUMBER_OR_DATE = re.compile(
    r'(?:W/)?"?[\da-f.:/-]{0,48}"?|\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT', re.ASCII
)


def head_text(reason: str, headers: Iterable[tuple[str, str]]) -> str:
    """Values stand in a row, so that a sentence spread over several is read whole."""
    fields = list(headers)
    values = (_decoded(value) for _, value in fields if not _NUMBER_OR_DATE.fullmatch(value))
    return "\n\n".join([reason, *values, *(name for name, _ in fields)])


def _decoded(value: str) -> str:
    """Browsers take a file name that is encoded as in a mail. The view undoes percent escapes."""
    if "=?" in value:
        with suppress(HeaderParseError, LookupError, ValueError):
            return str(make_header(decode_header(value)))
    return value
