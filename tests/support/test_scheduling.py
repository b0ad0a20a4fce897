"""Who gets the next turn. No test here depends on how fast the machine is."""

import threading
import time
from contextlib import closing

import pytest

from browsesafe_guard.errors import Unreadable
from browsesafe_guard.support.pacing import checkpoint, time_limit
from browsesafe_guard.support.scheduling import Scheduler, stepping_aside

WAIT = 30


@pytest.fixture
def scheduler():
    with closing(Scheduler(1)) as one_at_a_time:
        yield one_at_a_time


class Endless:
    def __init__(self):
        self.has_begun, self.has_ended, self.steps = threading.Event(), threading.Event(), 0

    def __call__(self):
        self.has_begun.set()
        try:
            while True:
                time.sleep(0.002)
                self.steps += 1
                checkpoint()
        finally:
            self.has_ended.set()


def test_a_short_scan_finishes_beside_eight_endless_ones_of_the_same_client(scheduler):
    for endless in [Endless() for _ in range(8)]:
        scheduler.submit("ann", endless)
    assert scheduler.submit("ann", lambda: "done").result(WAIT) == "done"


def test_a_client_gains_nothing_by_sending_more_scans(scheduler):
    many, one = [Endless() for _ in range(8)], Endless()
    for endless in many:
        scheduler.submit("ann", endless)
    scheduler.submit("bob", one)
    assert many[-1].has_begun.wait(WAIT)
    assert one.steps > 2 * max(endless.steps for endless in many[1:])


def test_a_small_input_goes_before_a_large_one(scheduler):
    go, order = threading.Event(), []
    scheduler.submit("ann", lambda: go.wait(WAIT))
    large = scheduler.submit("ann", lambda: order.append("large"), size=10**7)
    scheduler.submit("ann", lambda: order.append("small"), size=10)
    go.set()
    large.result(WAIT)
    assert order == ["small", "large"]


def test_a_cancelled_scan_ends_whether_it_runs_or_waits_or_has_not_begun(scheduler):
    waiting, never, go, is_holding = Endless(), Endless(), threading.Event(), threading.Event()
    paused = scheduler.submit("ann", waiting)
    holder = scheduler.submit("ann", lambda: (is_holding.set(), go.wait(WAIT)))
    assert is_holding.wait(WAIT)
    assert scheduler.submit("ann", never).cancel() and paused.cancel()
    assert waiting.has_ended.wait(WAIT) and not holder.done()
    go.set()
    future = scheduler.submit("ann", running := Endless())
    assert running.has_begun.wait(WAIT) and future.cancel() and running.has_ended.wait(WAIT)
    assert not never.has_begun.is_set()


def test_a_scan_that_waits_for_an_answer_holds_up_no_other(scheduler):
    answer = threading.Event()

    def ask():
        with stepping_aside():
            checkpoint()
            return answer.wait(WAIT)

    asking = scheduler.submit("ann", ask)
    scheduler.submit("bob", answer.set)
    assert asking.result(WAIT)


def test_a_scan_says_that_time_is_up_without_waiting_for_a_turn(scheduler):
    def limited():
        with time_limit(time.monotonic() + 0.2):
            Endless()()

    go = threading.Event()
    late = scheduler.submit("ann", limited, patience=0.2)
    scheduler.submit("bob", lambda: go.wait(2 * WAIT))
    assert isinstance(late.exception(WAIT), Unreadable)
    go.set()
