"""A bounded cache keyed by digests, so that it holds no page text and no page can forge a key."""

import hashlib
from collections import OrderedDict
from collections.abc import Iterable
from typing import Generic, TypeVar

from browsesafe_guard.support.locks import Lock

Value = TypeVar("Value")


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()


class Cache(Generic[Value]):
    """Drops what was used least recently. Safe to share between threads."""

    def __init__(self, entries: int) -> None:
        self._limit = entries
        self._entries: OrderedDict[bytes, Value] = OrderedDict()
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: bytes) -> Value | None:
        return self.get_many([key]).get(key)

    def put(self, key: bytes, value: Value) -> None:
        self.put_many({key: value})

    def get_many(self, keys: Iterable[bytes]) -> dict[bytes, Value]:
        wanted = list(keys)  # they may be hashed on demand, which must not hold others up
        with self._lock:
            found = {key: self._entries[key] for key in wanted if key in self._entries}
            for key in found:
                self._entries.move_to_end(key)
        return found

    def put_many(self, entries: dict[bytes, Value]) -> None:
        with self._lock:
            self._entries.update(entries)
            while len(self._entries) > self._limit:
                self._entries.popitem(last=False)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
