import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from browsesafe_guard.support.cores import map_on_cores


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


def test_jobs_run_side_by_side_and_each_only_once():
    both, done = threading.Barrier(2, timeout=60), []

    def work(job):
        if job < 2:
            both.wait()
        done.append(job)
        return -job

    assert map_on_cores(work, range(500)) == [-job for job in range(500)]
    assert sorted(done) == list(range(500))


def test_a_helpers_error_reaches_the_caller():
    both, caller = threading.Barrier(2, timeout=60), threading.current_thread()

    def work(_):
        both.wait()
        if threading.current_thread() is not caller:
            raise FloatingPointError

    with pytest.raises(FloatingPointError):
        map_on_cores(work, range(2))


def test_a_job_is_waited_for_even_if_the_pool_took_it_and_then_failed(monkeypatch):
    """A pool queues the work before it finds that it can start no thread."""
    both, caller = threading.Barrier(2, timeout=60), threading.current_thread()

    def submit(_, take_jobs):
        threading.Thread(target=take_jobs).start()
        raise RuntimeError("can't start new thread")

    def work(job):
        both.wait()
        time.sleep(0 if threading.current_thread() is caller else 0.1)
        return job

    monkeypatch.setattr(ThreadPoolExecutor, "submit", submit)
    assert map_on_cores(work, "ab") == ["a", "b"]


def test_the_work_is_done_even_while_python_shuts_down():
    program = """
import atexit, sys
from browsesafe_guard.support.cores import map_on_cores
atexit.register(map_on_cores, sys.stdout.write, "ab")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (sorted(done.stdout), done.stderr) == (["a", "b"], "")
