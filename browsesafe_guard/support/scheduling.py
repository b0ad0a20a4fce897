"""Share a few cores between many scans, in slices, so that no client and no slow scan takes all.

Each scan has a thread of its own, and runs only while it has a turn. The next turn goes to the
client that has had the least time, and within that client to a scan that is short.
"""

import asyncio
import math
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from browsesafe_guard.support.pacing import paced

Result = TypeVar("Result")

_SLICE_SECONDS = 0.02
_SECONDS_A_BYTE = 5e-7
# A scan lets later ones go first for this many times its own length, so none waits for ever.
_DEFERENCE = 20

_current: ContextVar["Job[Any] | None"] = ContextVar("job", default=None)


class Abandoned(BaseException):
    """Nobody waits for this scan any more. It is no Exception, so that no verdict is made of it."""


@dataclass(eq=False)
class _Share:
    """A client's scans, and the time that they have had."""

    seconds: float
    jobs: int = 0


@dataclass(eq=False)
class Job(Generic[Result]):
    """Work that was submitted. Cancel `future` to end it at its next checkpoint."""

    scheduler: "Scheduler"
    client: Hashable
    work: Callable[[], Result]
    expected_seconds: float
    patience: float
    future: Future[Result] = field(default_factory=Future)
    context: Context = field(default_factory=copy_context)
    wake: threading.Event = field(default_factory=threading.Event)
    arrived: float = field(default_factory=time.monotonic)
    started: float | None = None
    seconds: float = 0


class Scheduler:
    """Safe to share between threads. Work gives way wherever it calls `pacing.checkpoint`."""

    def __init__(self, turns: int) -> None:
        self._turns = turns
        self._lock = threading.RLock()
        self._threads = ThreadPoolExecutor(sys.maxsize, "browsesafe-guard")
        self._shares: dict[Hashable, _Share] = {}
        self._jobs: set[Job[Any]] = set()
        self._waiting: set[Job[Any]] = set()
        self._running_since: dict[Job[Any], float] = {}

    def submit(
        self,
        client: Hashable,
        work: Callable[[], Result],
        *,
        size: int = 0,
        patience: float = math.inf,
    ) -> Future[Result]:
        """Cancelling the future ends the work, even if it has begun.

        `size` is its input in bytes, from which its length is guessed. `patience` is its time
        limit in seconds: after that it waits for no turn, so that it can say that time is up.
        """
        job = Job(self, client, work, size * _SECONDS_A_BYTE, patience)
        with self._lock:
            # A client that comes back has saved up no time.
            least = min((share.seconds for share in self._shares.values()), default=0)
            self._shares.setdefault(client, _Share(least)).jobs += 1
            self._jobs.add(job)
            self._waiting.add(job)
            self._give_turns()
        job.future.add_done_callback(lambda _: self._stop_waiting(job))
        return job.future

    async def run(
        self,
        client: Hashable,
        work: Callable[[], Result],
        *,
        size: int = 0,
        patience: float = math.inf,
    ) -> Result:
        """`submit` for async code. Cancelling the task ends the work."""
        return await asyncio.wrap_future(self.submit(client, work, size=size, patience=patience))

    def close(self) -> None:
        with self._lock:
            self._turns = 0
            for job in list(self._jobs):
                job.future.cancel()
        self._threads.shutdown(wait=False)

    def end_turn(self, job: Job[Any], *, wants_another: bool = False) -> None:
        with self._lock:
            if (since := self._running_since.pop(job, None)) is not None:
                seconds = time.monotonic() - since
                job.seconds += seconds
                self._shares[job.client].seconds += seconds
            if wants_another and not job.future.cancelled():
                job.wake.clear()
                self._waiting.add(job)
            self._give_turns()

    def wait_for_turn(self, job: Job[Any]) -> None:
        self.end_turn(job, wants_another=True)
        left = (job.started or 0) + job.patience - time.monotonic()
        if not job.wake.wait(min(left, threading.TIMEOUT_MAX)):
            with self._lock:
                self._waiting.discard(job)
                self._running_since[job] = time.monotonic()

    def _give_turns(self) -> None:
        while self._waiting and len(self._running_since) < self._turns:
            job = min(self._waiting, key=self._rank)
            self._waiting.remove(job)
            self._running_since[job] = time.monotonic()
            job.wake.set()
            if job.started is None:
                job.started = time.monotonic()
                self._threads.submit(job.context.run, self._work, job)

    def _rank(self, job: Job[Any]) -> tuple[float, float]:
        length = max(job.seconds, job.expected_seconds)
        return self._shares[job.client].seconds, job.arrived + _DEFERENCE * length

    def _work(self, job: Job[Any]) -> None:
        """The future stays pending meanwhile: one that is marked as running cannot be cancelled."""
        _current.set(job)
        result, error = None, None
        try:
            with paced(lambda: self._pause(job)):
                result = job.work()
        except BaseException as raised:
            error = raised
        self._forget(job)
        if not job.future.set_running_or_notify_cancel():
            return
        if error is None:
            job.future.set_result(result)
        else:
            job.future.set_exception(error)

    def _pause(self, job: Job[Any]) -> None:
        if time.monotonic() - self._running_since.get(job, math.inf) > _SLICE_SECONDS:
            self.wait_for_turn(job)
        if job.future.cancelled():
            raise Abandoned

    def _stop_waiting(self, job: Job[Any]) -> None:
        with self._lock:
            self._waiting.discard(job)
            job.wake.set()
            if job.started is None:
                self._forget(job)

    def _forget(self, job: Job[Any]) -> None:
        with self._lock:
            self.end_turn(job)
            self._jobs.remove(job)
            share = self._shares[job.client]
            share.jobs -= 1
            if not share.jobs:
                del self._shares[job.client]


@contextmanager
def stepping_aside() -> Iterator[None]:
    """Around a wait for another machine, so that other scans have the turn meanwhile."""
    if (job := _current.get()) is None:
        yield
        return
    job.scheduler.end_turn(job)
    try:
        yield
    finally:
        job.scheduler.wait_for_turn(job)
