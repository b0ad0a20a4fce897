"""What one context or client has been told to reach by a flagged passage."""

import re
import time
from collections.abc import Iterable

from browsesafe_guard.policy.outbound.names import EMAIL, names_covering
from browsesafe_guard.support.cache import Cache, digest
from browsesafe_guard.support.places import Address, address_of

_REMEMBERED = 10_000
_SECONDS = 24 * 3600
# Only a whole field counts: the agent's next call to its model quotes the flagged passage.
_JSON_FIELD = re.compile(rf'"({EMAIL})"'.encode())
_FORM_FIELD = re.compile(rf"(?:^|=)({EMAIL})(?=[&\r]|$)".encode(), re.MULTILINE)


class FlaggedDestinations:
    """Hosts and e-mail addresses, each kept for a day. Safe to share between threads."""

    def __init__(self) -> None:
        self._named_at: Cache[float] = Cache(_REMEMBERED)
        self._read_from: Cache[bool] = Cache(_REMEMBERED)

    def is_empty(self) -> bool:
        return not len(self._named_at)

    def note_names(self, names: Iterable[str]) -> None:
        self._named_at.put_many(dict.fromkeys(map(digest, names), time.monotonic()))

    def note_site(self, url: str | None) -> None:
        """A site that was read first stays open, or any comment could shut the agent out of it."""
        address = address_of(url)
        if address.host and not self.has_site(address):
            self._read_from.put(_site(address), True)

    def has_site(self, address: Address) -> bool:
        return self._has(names_covering(address)) and not self._read_from.get(_site(address))

    def has_email_in(self, parts: Iterable[bytes]) -> bool:
        fields = (
            field
            for part in parts
            if b"@" in part
            for field in (_JSON_FIELD if part.lstrip()[:1] in b"{[" else _FORM_FIELD).findall(part)
        )
        return self._has(field.decode().lower() for field in fields)

    def _has(self, names: Iterable[str]) -> bool:
        if self.is_empty():
            return False
        times = self._named_at.get_many(map(digest, set(names))).values()
        return any(time.monotonic() - named_at < _SECONDS for named_at in times)


def _site(address: Address) -> bytes:
    return digest(f"{address.host} {address.port}")
