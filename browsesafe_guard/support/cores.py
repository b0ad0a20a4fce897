"""Share out work that releases the GIL between the cores that this process may use."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import TypeVar

_Job = TypeVar("_Job")
_MOST_CORES = 4  # one scan gains little from more


def usable_cores() -> int:
    if (share := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():  # Ray sets it for a replica
        cores = int(share)
    else:
        affinity = getattr(os, "sched_getaffinity", None)
        cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return max(1, min(cores, _MOST_CORES))


def on_all_cores(work: Callable[[_Job], None], jobs: Sequence[_Job]) -> None:
    """The caller takes jobs too, so it never waits for a helper that is busy with another's."""
    waiting, helpers = iter(jobs), []

    def take_jobs() -> None:
        for job in waiting:
            work(job)

    with suppress(RuntimeError):  # Python is shutting down, or can start no thread
        for _ in range(min(usable_cores(), len(jobs)) - 1):
            helpers.append(_helpers().submit(take_jobs))
    try:
        take_jobs()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, usable_cores() - 1), "browsesafe-guard-core")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)  # a fork copies no thread
