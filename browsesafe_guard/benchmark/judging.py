"""Put a stream of pages to one detector, in order, a bounded number at a time."""

import time
from collections import deque
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from browsesafe_guard.benchmark.journal import Journal, outcome_key
from browsesafe_guard.benchmark.outcome import Contender, Judge, Prediction
from browsesafe_guard.errors import InputError

Item = TypeVar("Item")
Contents = Mapping[str, str | Path]

_LONGEST_NOTE = 600


def judge_all(
    contender: Contender, view: str, items: Iterable[tuple[Item, Contents]], journal: Journal
) -> Generator[tuple[Item, dict[str, Prediction]], None, None]:
    """Each item comes with the contents of its pages by id, and leaves with their outcomes."""
    judge = contender.judge_for(view)
    ahead: deque[tuple[Item, dict[str, tuple[bytes, Prediction | Future[Prediction]]]]] = deque()

    def start(page_id: str, content: str | Path) -> tuple[bytes, Prediction | Future[Prediction]]:
        key = outcome_key(contender.identity, view, page_id, content)
        if known := journal.get(key):
            return key, known
        if contender.workers > 1:
            return key, pool.submit(_timed, judge, content)
        outcome = _timed(judge, content)  # here, for code that expects the main thread
        journal.put(key, outcome)
        return key, outcome

    def settle(key: bytes, started: Prediction | Future[Prediction]) -> Prediction:
        if isinstance(started, Prediction):
            return started
        journal.put(key, outcome := started.result())
        return outcome

    def finish() -> tuple[Item, dict[str, Prediction]]:
        outcomes = {page_id: settle(*started) for page_id, started in ahead[0][1].items()}
        return ahead.popleft()[0], outcomes

    pool = ThreadPoolExecutor(contender.workers)
    try:
        for item, contents in items:
            ahead.append((item, {id: start(id, content) for id, content in contents.items()}))
            if len(ahead) > 2 * (contender.workers - 1):
                yield finish()
        while ahead:
            yield finish()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for key, started in (each for _, pages in ahead for each in pages.values()):
            # A run that stops keeps the answers that it has paid for.
            if isinstance(started, Future) and started.done():
                with suppress(CancelledError, InputError):
                    settle(key, started)


def _timed(judge: Judge, content: str | Path) -> Prediction:
    start = time.perf_counter()
    outcome = judge(content)
    seconds = outcome.seconds or time.perf_counter() - start
    return outcome._replace(seconds=seconds, note=outcome.note[:_LONGEST_NOTE])
