"""Let long work stop on time, and give way to other work. Every stage of a scan calls in here."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from browsesafe_guard.errors import TIMED_OUT, Unreadable

_Value = TypeVar("_Value")
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
_pause: ContextVar[Callable[[], None] | None] = ContextVar("pause", default=None)


@contextmanager
def _set(variable: ContextVar[_Value], value: _Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def time_limit(deadline: float) -> Iterator[None]:
    """Inside, `checkpoint` raises once `time.monotonic` has passed the deadline."""
    with _set(_deadline, min(deadline, _deadline.get())):
        yield


@contextmanager
def paced(pause: Callable[[], None]) -> Iterator[None]:
    """Inside, `pause` is called between slices of work. It may wait, or raise Unreadable."""
    with _set(_pause, pause):
        yield


def give_way() -> None:
    """For a stage that looks at the clock by itself, because it keeps what it has so far."""
    if pause := _pause.get():
        pause()


def checkpoint() -> None:
    """Call it every few milliseconds of work."""
    give_way()
    if time.monotonic() > _deadline.get():
        raise Unreadable(TIMED_OUT)
