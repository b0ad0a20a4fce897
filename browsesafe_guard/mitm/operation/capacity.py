"""The scanning threads, and the bounds on what waits for them."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from browsesafe_guard.mitm.operation.metrics import Metrics

Result = TypeVar("Result")

_ORDINARY_BODY = 1 << 20


class Overloaded(Exception):
    pass


class Capacity:
    """Used from the event loop only, so its counts need no lock."""

    def __init__(self, threads: int, most_scans: int, most_bytes: int, metrics: Metrics) -> None:
        self.scans = 0
        self.held_bytes = 0
        self._most_scans, self._most_bytes = most_scans, most_bytes
        self._threads = ThreadPoolExecutor(threads, "browsesafe-guard")
        self._metrics = metrics
        metrics.scans.set_function(lambda: self.scans)
        metrics.held_bytes.set_function(lambda: self.held_bytes)

    def hold(self, before: int, now: int) -> None:
        """Large bodies get only part of the room, so that a few stalled ones stop no page."""
        room = self._most_bytes if now <= _ORDINARY_BODY else self._most_bytes * 3 // 4
        if now > before and self.held_bytes + now - before > room:
            raise Overloaded
        self.held_bytes += now - before

    async def run(
        self, scan: Callable[..., Result], *arguments: Any, may_refuse: bool = False
    ) -> Result:
        """A stream's messages are never refused: it has one scan at a time, and can only wait."""
        if may_refuse and self.scans >= self._most_scans:
            raise Overloaded
        self.scans += 1
        start = time.perf_counter()
        try:
            return await asyncio.wrap_future(self._threads.submit(scan, *arguments))
        finally:
            self.scans -= 1
            self._metrics.seconds.observe(time.perf_counter() - start)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
