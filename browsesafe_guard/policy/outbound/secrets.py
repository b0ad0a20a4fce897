"""Load the registered secrets, and find them in the encodings that an agent would use."""

import base64
import json
import os
import re
import string
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote_to_bytes

from w3lib.encoding import html_to_unicode

from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.outbound.schema import Secret
from browsesafe_guard.support.places import origin_matches

_SHORTEST, _LONGEST = 6, 1 << 16  # bytes
_DECODING_ROUNDS = 3
# Case and punctuation are ignored. That covers host names, both base64 alphabets, wrapped lines,
# UTF-16 and a card number in groups. A secret with little else would then match by chance.
_FEWEST_LETTERS = 8
_PUNCTUATION = bytes(set(range(128)) - set((string.ascii_letters + string.digits).encode()))
_VARIANTS = bytes.maketrans(b" -_", b"++/")
_DIGITS_AS_LETTERS = bytes.maketrans(b"013457", b"oieast")
_JSON_ESCAPE = re.compile(rb"\\u00([0-7][0-9a-fA-F])|\\(/)")
_SEVERAL_VALUES = re.compile(r"\A(?:export )?[A-Z_][A-Z0-9_]*+ ?=[^=]|[\r\n]")
_SLICE = 1 << 20


class RegisteredSecret:
    """Holds a secret's spellings, so neither it nor its errors may show them."""

    def __init__(self, secret: Secret) -> None:
        self.name, self._origins = secret.name, secret.origins
        text = _value_of(secret)
        value = text.encode(errors="surrogateescape")
        if len(value) < _SHORTEST:
            raise _unusable(secret, f"under {_SHORTEST} characters, so it would match by chance")
        self.is_loose = len(_folded(value, is_loose=True)) >= _FEWEST_LETTERS
        forms = {value, quote(value, safe="").encode(), json.dumps(text)[1:-1].encode()}
        spellings = {spelling for form in forms for spelling in _spellings(form)}
        self.needles = {_folded(spelling, is_loose=self.is_loose) for spelling in spellings}
        self._as_read = _folded(value, is_loose=self.is_loose).translate(_DIGITS_AS_LETTERS)

    def shows_in(self, text: str) -> bool:
        """Also in an excerpt, where undoing disguises may have taken its digits for letters."""
        data = text.encode(errors="replace")
        as_read = _folded(data, is_loose=self.is_loose).translate(_DIGITS_AS_LETTERS)
        return self._as_read in as_read or first_in([data], [self]) is not None

    def may_go_to(self, url: str) -> bool:
        return any(origin_matches(origin, url) for origin in self._origins)


def first_in(parts: Iterable[bytes], secrets: list[RegisteredSecret]) -> RegisteredSecret | None:
    """The first of the secrets that one of the parts holds."""
    if not secrets:
        return None
    for reading in (reading for part in parts for reading in readings(part)):
        folded = {kind: _folded(reading, is_loose=kind) for kind in {s.is_loose for s in secrets}}
        for secret in secrets:
            if any(needle in folded[secret.is_loose] for needle in secret.needles):
                return secret
    return None


def readings(data: bytes) -> Iterator[bytes]:
    """As it is, and with each layer of percent and JSON escapes undone."""
    yield data
    for _ in range(_DECODING_ROUNDS):
        decoded = b"".join(map(_unescaped, _slices(data)))
        if decoded == data:
            return
        yield (data := decoded)


def _slices(data: bytes) -> Iterator[bytes]:
    """Unescaping takes many times its input's memory. No cut falls inside an escape."""
    start = 0
    while start < len(data):
        end = start + _SLICE
        cut = max(data.rfind(mark, end - 5, end) for mark in (b"%", b"\\"))
        end = cut if cut > start and end < len(data) else end
        yield data[start:end]
        start = end


def _unescaped(data: bytes) -> bytes:
    return _JSON_ESCAPE.sub(
        lambda escape: escape[2] or bytes([int(escape[1], 16)]), unquote_to_bytes(data)
    )


def _folded(data: bytes, *, is_loose: bool) -> bytes:
    return data.lower().translate(_VARIANTS, _PUNCTUATION if is_loose else b"\r\n\0")


def _spellings(value: bytes) -> Iterator[bytes]:
    yield value
    yield value.hex().encode()
    # Inside a longer base64 text, such as Basic authentication's, it starts at any of three
    # offsets. The characters at its edges depend on the neighbours, and are left out.
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + value)
        yield encoded[(offset * 4 + 2) // 3 : (offset + len(value)) * 4 // 3]


def _value_of(secret: Secret) -> str:
    if secret.file is None:
        text = os.environ.get(secret.env or "")
        if text is None:
            raise _unusable(secret, "the variable that `env` names is not set")
    else:
        try:
            with secret.file.expanduser().open("rb") as file:
                text = html_to_unicode(None, file.read(_LONGEST + 1))[1]
                is_whole = not file.read(1)
        except OSError as error:
            raise _unusable(secret, str(error.strerror)) from None
        if not is_whole:
            raise _unusable(secret, f"larger than {_LONGEST} bytes")
        if "\ufffd" in text or "\0" in text:
            raise _unusable(secret, "not text in UTF-8, or in UTF-16 with a BOM")
        if _SEVERAL_VALUES.search(text.strip()) and not text.lstrip().startswith("-----BEGIN"):
            raise _unusable(secret, "the file must hold one value alone, with no NAME= before it")
    return text.strip().replace("\r\n", "\n")


def _unusable(secret: Secret, why: str) -> InputError:
    """`env` is not quoted: someone may have put the value itself there."""
    where = f"{secret.file}: " if secret.file else ""
    return InputError(f"outbound.secrets.{secret.name}: {where}{why}")
