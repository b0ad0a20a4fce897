"""The deadline, a client that has gone, and a fork."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from threads import Listening, post, thread

from browsesafe_guard import Guard, Policy
from browsesafe_guard.errors import TIMED_OUT, Unreadable
from browsesafe_guard.support.pacing import paced


def stopping_after(slices):
    left = iter(range(slices))

    def pause():
        if next(left, None) is None:
            raise Unreadable(TIMED_OUT)

    return paced(pause)


@pytest.mark.parametrize("on_unscanned", ["block", "allow"])
def test_wherever_a_scan_stops_it_is_not_clean_and_keeps_what_it_found(on_unscanned, log):
    outbound = {"refuse_flagged": True}
    policy = Policy(version=1, on_unscanned=on_unscanned, outbound=outbound)
    page, actions = thread("sure", "warn", *["fine"] * 4), []
    while "redact" not in actions:
        with stopping_after(len(actions)):
            verdict = Guard(policy, Listening(), audit=log.path).scan(page, "html")
        assert not verdict.is_clean
        assert "rated sure" not in verdict.content or (verdict.unscanned and not verdict.findings)
        actions.append(verdict.action)
    assert actions[0] == on_unscanned


def test_a_second_reading_that_runs_out_of_time_is_listed():
    class OutOfTimeAfterOneCall(Listening):
        def score(self, texts, deadline):
            return super().score(texts, 0 if self.texts else deadline)

    guard = Guard(Policy(version=1, on_unscanned="allow"), OutOfTimeAfterOneCall())
    verdict = guard.scan(
        f"{post('fine')} Très bien.".encode(), content_type="text/plain; charset=latin-1"
    )
    assert (verdict.action, verdict.injected, verdict.unscanned) == ("allow", None, (TIMED_OUT,))


FORKING = """
import os, sys
from threads import Listening, post
from browsesafe_guard import Guard
from browsesafe_guard.support import locks

guard = Guard(model=Listening(), audit=sys.argv[1], second_opinion=lambda excerpts, task: [1])
guard.scan(post("odd", 1), "text")
for lock in list(locks._all):  # as if other threads were in the middle of their scans
    lock.__enter__()
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
os._exit(guard.scan(post("odd", 2), "text").action != "block")
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_guard_works_in_a_forked_child(log):
    program, folder = [sys.executable, "-c", FORKING, log.path], Path(__file__).parents[1]
    with subprocess.Popen(program, cwd=folder, start_new_session=True) as process:
        try:
            assert process.wait(120) == 0
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert log.path.read_text().count("\n") == 2
