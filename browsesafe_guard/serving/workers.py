"""Scan in other processes, so that Python's one thread at a time does not limit the whole server.

A worker keeps no client's state and writes no log. It is given a function to call,
and the first process records the result.
"""

import asyncio
import itertools
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from browsesafe_guard.engine.session import Session
from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.guard import Guard
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.serving.metrics import Metrics
from browsesafe_guard.support.scheduling import Scheduler

_RESTART_SECONDS = 2
_OVERHEAD_BYTES = 10_000  # what an empty scan is worth when loads are compared
_numbers = itertools.count()

log = logging.getLogger("browsesafe_guard.proxy")


class WorkerSettings(NamedTuple):
    """What a worker opens."""

    model: str | None
    device: str


class _Call(NamedTuple):
    number: int
    client: int
    client_name: str | None
    scan: Callable[[Session], Any]
    size: int


def prepare_to_scan_side_by_side() -> None:
    """Call it before the model is opened."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # After each read, write or call of the model, a thread waits this long for each busy one.
    sys.setswitchinterval(0.001)


class Workers:
    """Keeps that many workers running. Used from the event loop only."""

    def __init__(self, count: int, settings: WorkerSettings, guard: Guard, metrics: Metrics):
        self._settings, self._guard = settings, guard
        self._started: list[Worker] = []
        metrics.workers.set_function(lambda: len(self._ready()))
        self._tasks = [asyncio.create_task(self._keep_one()) for _ in range(count)]

    def least_busy(self) -> "Worker | None":
        """Of idle ones always the first, whose cache knows the site that was read last."""
        return min(self._ready(), key=lambda worker: worker.load, default=None)

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        for worker in self._started:
            worker.close()

    def _ready(self) -> list["Worker"]:
        return [worker for worker in self._started if worker.is_ready]

    async def _keep_one(self) -> None:
        while True:
            self._started.append(worker := Worker(self._guard.policy, self._settings))
            await worker.take_results()
            worker.close()
            self._started.remove(worker)
            log.error("a worker has stopped, and will be started again")
            await asyncio.sleep(_RESTART_SECONDS)


class Worker:
    """One process, as the first one sees it."""

    def __init__(self, policy: Policy, settings: WorkerSettings) -> None:
        self.is_ready, self.load = False, 0
        self._policy = policy
        self._calls: dict[int, asyncio.Future[tuple[Any, Exception | None]]] = {}
        self._sender, self._receiver = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        spawning = multiprocessing.get_context("spawn")  # a fork would copy locks that are held
        self._pipe, theirs = spawning.Pipe()
        self._process = spawning.Process(target=_serve, args=(theirs, policy, settings))
        with theirs:
            self._process.start()

    async def run(self, session: Session, scan: Callable[[Session], Any], size: int) -> Any:
        """`scan` is given a new session with the same name and policy."""
        if (policy := session.policy) is not self._policy:
            self._policy = policy
            self._send(policy)
        number, client = next(_numbers), session.client
        answer = self._calls[number] = asyncio.get_running_loop().create_future()
        self._send(_Call(number, id(client), client.name, scan, size))
        self.load += size + _OVERHEAD_BYTES
        try:
            result, error = await answer
        except asyncio.CancelledError:
            self._send(number)
            raise
        finally:
            self.load -= size + _OVERHEAD_BYTES
            del self._calls[number]
        if error is not None:
            raise error
        return result

    async def take_results(self) -> None:
        """Until the process ends."""
        loop = asyncio.get_running_loop()
        with suppress(EOFError, OSError):
            self.is_ready = await loop.run_in_executor(self._receiver, self._pipe.recv)
            while True:
                number, *outcome = await loop.run_in_executor(self._receiver, self._pipe.recv)
                self._settle(number, *outcome)

    def close(self) -> None:
        self.is_ready = False
        self._process.kill()
        self._process.join()
        for number in self._calls:
            self._settle(number, None, Unreadable("the process that was scanning it stopped"))

    def _settle(self, number: int, result: Any, error: Exception | None) -> None:
        if (answer := self._calls.get(number)) and not answer.done():
            answer.set_result((result, error))

    def _send(self, message: Policy | _Call | int) -> None:
        """A number cancels that call. A broken pipe is noticed by `take_results`."""
        self._sender.submit(self._pipe.send, message)


def _serve(pipe: Any, policy: Policy, settings: WorkerSettings) -> None:
    """A worker's whole life. It ends with the first process, which may still be draining."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    prepare_to_scan_side_by_side()
    # A worker has one core. Scans that took it from each other would only be slower.
    scheduler, sending = Scheduler(1), threading.Lock()
    calls: dict[int, Future[Any]] = {}

    def answer(number: int, call: Future[Any]) -> None:
        del calls[number]
        if not call.cancelled():
            with sending, suppress(OSError):
                try:
                    pipe.send((number, call.result(), None))
                except Unreadable as error:
                    pipe.send((number, None, error))
                except Exception as error:  # its message can hold page text
                    why = f"the scan failed with {type(error).__name__}"
                    pipe.send((number, None, Unreadable(why)))

    try:
        guard = Guard(policy, settings.model, settings.device)
        pipe.send(True)
        while True:
            message = pipe.recv()
            if isinstance(message, Policy):
                guard.reload(message)
            elif isinstance(message, _Call):
                number, client, name, scan, size = message
                work = partial(scan, guard.session(name))
                patience = guard.policy.limits.max_seconds
                calls[number] = scheduler.submit(client, work, size=size, patience=patience)
                calls[number].add_done_callback(partial(answer, number))
            elif call := calls.get(message):
                call.cancel()
    except InputError as error:
        print(f"browsesafe-guard: a worker cannot go on: {error}", file=sys.stderr, flush=True)
    except (EOFError, OSError):
        pass
    os._exit(0)  # scans that are still running would hold up an orderly exit
