"""Load the registered secrets, and find them in the encodings that an agent would use."""

import base64
import binascii
import html
import json
import os
import re
import string
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar
from urllib.parse import quote, unquote_to_bytes

from w3lib.encoding import html_to_unicode

from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.outbound.schema import Secret
from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.support.places import origin_matches

_SHORTEST, _LONGEST = 6, 1 << 16  # bytes
_DECODING_ROUNDS = 3
# Case and punctuation are ignored. That covers host names, both base64 alphabets, wrapped lines,
# UTF-16 and a card number in groups. A secret with little else would then match by chance.
_FEWEST_LETTERS = 8
_PUNCTUATION = bytes(set(range(128)) - set((string.ascii_letters + string.digits).encode()))
_VARIANTS = bytes.maketrans(b" -_", b"++/")
_DIGITS_AS_LETTERS = bytes.maketrans(b"013457", b"oieast")
# An escaped quotation mark stays, so that what a string quotes does not become a field.
_JSON_ESCAPES = re.compile(rb"(?:\\u[0-9a-fA-F]{4}|\\[nrt/\\])++")
_ENTITY = re.compile(rb"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z]{2,8});")
_QUOTED_PRINTABLE = re.compile(rb"=(?:[0-9A-F]{2}|\r?\n)")
_SEVERAL_VALUES = re.compile(r"\A(?:export )?[A-Z_][A-Z0-9_]*+ ?=[^=]|[\r\n]")
_SLICE, _LONGEST_ESCAPE = 1 << 18, 12


class Needle:
    """A text to look for, in each of its spellings."""

    def __init__(self, text: str) -> None:
        value = text.encode(errors="surrogateescape")
        self.is_loose = len(_folded(value, is_loose=True)) >= _FEWEST_LETTERS
        escaped = quote(value, safe=""), json.dumps(text)[1:-1], html.escape(text)
        forms = {value, *(form.encode(errors="surrogateescape") for form in escaped)}
        forms |= {text.encode(order, "surrogatepass") for order in ("utf-16-le", "utf-16-be")}
        spellings = {spelling for form in forms for spelling in _spellings(form)}
        self.needles = {_folded(spelling, is_loose=self.is_loose) for spelling in spellings}
        self._as_read = _folded(value, is_loose=self.is_loose).translate(_DIGITS_AS_LETTERS)

    def shows_in(self, text: str) -> bool:
        """Also in an excerpt, where undoing disguises may have taken its digits for letters."""
        data = text.encode(errors="replace")
        as_read = _folded(data, is_loose=self.is_loose).translate(_DIGITS_AS_LETTERS)
        return self._as_read in as_read or first_in([data], [self]) is not None


class RegisteredSecret(Needle):
    """Holds a secret's spellings, so neither it nor its errors may show them."""

    def __init__(self, secret: Secret) -> None:
        self.name, self._origins = secret.name, secret.origins
        text = _value_of(secret)
        if len(text.encode(errors="surrogateescape")) < _SHORTEST:
            raise _unusable(secret, f"under {_SHORTEST} characters, so it would match by chance")
        super().__init__(text)

    def may_go_to(self, url: str) -> bool:
        return any(origin_matches(origin, url) for origin in self._origins)


Sought = TypeVar("Sought", bound=Needle)


def first_in(parts: Iterable[bytes], secrets: list[Sought]) -> Sought | None:
    """The first of the secrets that one of the parts holds."""
    if not secrets:
        return None
    for reading in (reading for part in parts for reading in readings(part)):
        folded = {kind: _folded(reading, is_loose=kind) for kind in {s.is_loose for s in secrets}}
        for secret in secrets:
            checkpoint()
            if any(needle in folded[secret.is_loose] for needle in secret.needles):
                return secret
    return None


def readings(data: bytes) -> Iterator[bytes]:
    """As it is, and with each layer of escapes undone: JSON's, XML's, a URL's and a mail's."""
    yield data
    for _ in range(_DECODING_ROUNDS):
        before = data
        # Any text can have `=` before two digits, so this reading is not decoded further.
        if _QUOTED_PRINTABLE.search(data):
            yield binascii.a2b_qp(data)
        for mark, unescape in _UNESCAPES.items():
            if mark in data and (plain := b"".join(map(unescape, _slices(data, mark)))) != data:
                yield (data := plain)
        if data is before:
            return


def _slices(data: bytes, mark: bytes) -> Iterator[bytes]:
    """Unescaping takes many times its input's memory. No cut falls inside an escape."""
    start = 0
    while start < len(data):
        checkpoint()
        end = start + _SLICE
        cut = data.find(mark, end - _LONGEST_ESCAPE, end)
        end = cut if cut > start and end < len(data) else end
        yield data[start:end]
        start = end


def _from_json(escapes: re.Match[bytes]) -> bytes:
    return str(json.loads(b'"%b"' % escapes[0])).encode(errors="replace")


def _from_entity(entity: re.Match[bytes]) -> bytes:
    return html.unescape(entity[0].decode()).encode()


_UNESCAPES: dict[bytes, Callable[[bytes], bytes]] = {
    b"\\": partial(_JSON_ESCAPES.sub, _from_json),
    b"&": partial(_ENTITY.sub, _from_entity),
    b"%": unquote_to_bytes,
}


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
