"""Share out work that releases the GIL between the cores that this process may use."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import TypeVar

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_MOST_CORES = 4  # one scan gains little from more


def usable_cores() -> int:
    if (share := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():  # Ray sets it for a replica
        cores = int(share)
    else:
        affinity = getattr(os, "sched_getaffinity", None)
        cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return max(1, min(cores, _MOST_CORES))


def map_on_cores(work: Callable[[_Job], _Result], jobs: Sequence[_Job]) -> list[_Result]:
    """The caller takes jobs too, so it never waits for a helper that is busy with another's."""
    results = [Future[_Result]() for _ in jobs]
    waiting = iter(list(zip(jobs, results, strict=True)))

    def take_jobs() -> None:
        for job, result in waiting:
            try:
                result.set_result(work(job))
            except Exception as error:
                result.set_exception(error)

    with suppress(RuntimeError):  # Python is shutting down, or can start no thread
        for _ in range(min(usable_cores(), len(jobs)) - 1):
            _helpers().submit(take_jobs)
    take_jobs()
    return [result.result() for result in results]


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, usable_cores() - 1), "browsesafe-guard-core")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)  # a fork copies no thread
