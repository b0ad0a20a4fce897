"""Loop over many small things, and stop on time."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from browsesafe_guard.support.pacing import checkpoint

_Item = TypeVar("_Item")
_SLICE = 100


def in_slices(items: Iterable[_Item]) -> Iterator[_Item]:
    """The same items, with a checkpoint now and then. One for each would cost too much."""
    rest = iter(items)

    def next_slice() -> list[_Item]:
        checkpoint()
        return list(islice(rest, _SLICE))

    return chain.from_iterable(iter(next_slice, []))
