"""The scanning threads, and the bounds on what waits for them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from browsesafe_guard.engine.session import Session
from browsesafe_guard.serving.metrics import Metrics
from browsesafe_guard.serving.workers import Workers
from browsesafe_guard.support.scheduling import Scheduler

Result = TypeVar("Result")

_ORDINARY_BODY = 1 << 20


class Overloaded(Exception):
    pass


class Capacity:
    """Used from the event loop only, so its counts need no lock."""

    def __init__(self, threads: int, most_scans: int, most_bytes: int, metrics: Metrics) -> None:
        self.scans = 0
        self.held_bytes = 0
        self.workers: Workers | None = None
        self._most_scans, self._most_bytes = most_scans, most_bytes
        self._scheduler = Scheduler(threads)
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
        self,
        session: Session,
        scan: Callable[..., Result],
        *arguments: Any,
        size: int = 0,
        may_refuse: bool = False,
    ) -> Result:
        """In that client's turns. `size` is the input's, in bytes. Cancelling ends the scan."""
        patience = session.policy.limits.max_seconds
        with self._counting(may_refuse=may_refuse):
            return await self._scheduler.run(
                session.client, lambda: scan(*arguments), size=size, patience=patience
            )

    async def run_anywhere(
        self, session: Session, scan: Callable[[Session], Result], *, size: int, may_refuse: bool
    ) -> Result:
        """In a worker if one is ready. So `scan` must be picklable, and must record nothing."""
        if not (worker := self.workers and self.workers.least_busy()):
            return await self.run(session, scan, session, size=size, may_refuse=may_refuse)
        with self._counting(may_refuse=may_refuse):
            result: Result = await worker.run(session, scan, size)
        return result

    @contextmanager
    def _counting(self, *, may_refuse: bool) -> Iterator[None]:
        """A stream's messages are never refused: it has one scan at a time, and can only wait."""
        if may_refuse and self.scans >= self._most_scans:
            raise Overloaded
        self.scans += 1
        try:
            with self._metrics.seconds.time():
                yield
        finally:
            self.scans -= 1

    def close(self) -> None:
        self._scheduler.close()
        if self.workers:
            self.workers.close()
