"""Ask for a second opinion within a deadline, and remember the answers and the failures."""

import json
import time
from collections.abc import Sequence
from concurrent.futures import wait
from numbers import Real
from typing import Any, NamedTuple

from browsesafe_guard.detector.opinion.judges import Ask, ChatJudge, NoAnswer, Scored
from browsesafe_guard.support.cache import Cache, digest
from browsesafe_guard.support.calls import start_call
from browsesafe_guard.support.pacing import give_way
from browsesafe_guard.support.scheduling import stepping_aside

TIMEOUT, MALFORMED = "no answer in time", "the answer is not one score from 0 to 1 for each excerpt"
PAUSED = "not asked, after repeated failures"
_FAILURES_BEFORE_A_PAUSE = 3
_PAUSE_SECONDS = 30
_CACHED_CALLS = 10_000
_SLICE_SECONDS = 0.02


class Answer(NamedTuple):
    """One score for each excerpt, or else why there are none."""

    scores: tuple[float, ...] = ()
    failure: str | None = None
    seconds: float = 0
    tokens_in: int | None = None
    tokens_out: int | None = None
    is_cached: bool = False


class SecondOpinion:
    """One judge, with its cache and its record of failures. Safe to share between threads."""

    def __init__(self, judge: Ask | ChatJudge) -> None:
        self._judge = judge
        self.name: str = getattr(judge, "name", None) or getattr(judge, "__name__", "function")
        # By whole call: one page's excerpt must not sway an answer that another page then gets.
        self._answers: Cache[tuple[float, ...]] = Cache(_CACHED_CALLS)
        self._failures, self._paused_until = 0, 0.0

    def ask(self, excerpts: Sequence[str], task: str | None, deadline: float) -> Answer:
        """It returns by the deadline, whatever the judge does."""
        key, start = digest(json.dumps([task, *excerpts])), time.monotonic()
        if known := self._answers.get(key):
            return Answer(known, is_cached=True)
        if start < self._paused_until:
            return Answer(failure=PAUSED)
        if start >= deadline:
            return Answer(failure=TIMEOUT)
        if self._failures >= _FAILURES_BEFORE_A_PAUSE:  # one call finds out whether it is back
            self._paused_until = deadline
        answer = self._call(list(excerpts), task, deadline)
        self._failures = self._failures + 1 if answer.failure else 0
        is_down = self._failures >= _FAILURES_BEFORE_A_PAUSE
        self._paused_until = time.monotonic() + _PAUSE_SECONDS if is_down else 0
        if not answer.failure:
            self._answers.put(key, answer.scores)
        return answer._replace(seconds=time.monotonic() - start)

    def forget(self) -> None:
        self._answers.clear()

    def _call(self, excerpts: list[str], task: str | None, deadline: float) -> Answer:
        count, call = len(excerpts), start_call(lambda: self._judge(excerpts, task))
        try:
            with stepping_aside():
                while not wait([call], min(_SLICE_SECONDS, deadline - time.monotonic())).done:
                    if time.monotonic() >= deadline:
                        return Answer(failure=TIMEOUT)
                    give_way()
        finally:
            call.cancel()
        if error := call.exception():
            # The message of an unforeseen error can repeat the excerpts.
            return Answer(failure=str(error) if isinstance(error, NoAnswer) else _raised(error))
        given = call.result()
        scores, tokens_in, tokens_out = given if isinstance(given, Scored) else Scored(given)
        checked = _checked(scores, count)
        return Answer(checked, None if checked else MALFORMED, 0, tokens_in, tokens_out)


def _raised(error: BaseException) -> str:
    return f"the judge raised {type(error).__name__}"


def _checked(scores: Any, count: int) -> tuple[float, ...]:
    try:
        are_scores = all(isinstance(score, Real) and 0 <= float(score) <= 1 for score in scores)
        return tuple(map(float, scores)) if are_scores and len(scores) == count else ()
    except (TypeError, OverflowError):
        return ()
