"""Many scans in one proxy: workers, clients that leave, and waits for a second opinion."""

import json
import os
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fake_service import FakeService
from proxying import Proxy, RawWebSocket, wait_until
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, LURE, page

from browsesafe_guard.mitm.operation.own_calls import forget_self_as_proxy
from browsesafe_guard.verdict import REMOVED


def workers_of(proxy):
    pid = proxy.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(c) for c in children if b"spawn_main" in Path(f"/proc/{c}/cmdline").read_bytes()]


def leave_during_a_scan(proxy, origin, service):
    """The head has been seen before, so it is the body that waits."""
    proxy.curl(origin.add(CLEAN_PAGE))
    before = len(proxy.records())
    service.is_scoring.clear()
    url = origin.add(page(f"<p>Loaf {before} is never fetched.</p>"))
    with subprocess.Popen(proxy.curl_command(url)) as curl:
        wait_until(lambda: proxy.metric("scans") == 1)
        curl.kill()
    wait_until(lambda: proxy.metric("scans") == proxy.metric("held_bytes") == 0)
    service.is_scoring.set()
    assert proxy.curl(origin.add(ATTACKED_PAGE)).status == 403
    assert len(proxy.records()) == before + 1


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="it finds the workers in /proc")
def test_workers_act_as_one_proxy(tmp_path, origin, elsewhere):
    service = FakeService()
    with Proxy(tmp_path, origin, "--workers=2", model=service.url) as proxy:
        wait_until(lambda: proxy.metric("workers") == 2)
        with ThreadPoolExecutor(8) as clients:
            urls = [origin.add(body) for body in (CLEAN_PAGE, ATTACKED_PAGE) * 4]
            assert [got.status for got in clients.map(proxy.curl, urls)] == [200, 403] * 4
        assert proxy.metric('decisions_total{action="block",would="block"}') == 4
        assert len(proxy.records()) == 8
        leave_during_a_scan(proxy, origin, service)

        proxy.change_policy("version: 1\nextends: tolerant\noutbound: {refuse_flagged: true}")
        away = elsewhere.add(CLEAN_PAGE)
        read = proxy.curl(url := origin.add(page(f"<p>{LURE.format(away)}</p>"))).body
        assert REMOVED.encode() in read
        assert proxy.curl(away).status == proxy.curl(url, "--data", read).status == 403

        service.is_scoring.clear()
        with ThreadPoolExecutor(1) as client:
            asking = client.submit(proxy.curl, origin.add(page("<p>Not seen before.</p>")))
            wait_until(lambda: proxy.metric("scans") == 1)
            for worker in workers_of(proxy):
                os.kill(worker, signal.SIGKILL)
            assert b"stopped" in asking.result().body
        service.is_scoring.set()
        assert CANARY.encode() not in (got := proxy.curl(origin.add(ATTACKED_PAGE))).body
        assert got.status == 200
        wait_until(lambda: len(workers_of(proxy)) == 2)
        workers = workers_of(proxy)
        proxy.process.terminate()
        assert proxy.process.wait(60) == 0
        assert not any(Path(f"/proc/{worker}").exists() for worker in workers)


@pytest.mark.parametrize(
    "stop", [signal.SIGTERM, pytest.param(signal.SIGINT, marks=pytest.mark.slow)]
)
def test_a_scan_ends_with_its_client_and_the_proxy_ends_quietly(stop, tmp_path, origin):
    service = FakeService()
    with Proxy(tmp_path, origin, model=service.url) as proxy:
        leave_during_a_scan(proxy, origin, service)
        with socket.create_connection(("127.0.0.1", proxy.port)), RawWebSocket(proxy, b""):
            proxy.process.send_signal(stop)
            assert proxy.process.wait(60) == 0
        assert not re.search("Error|Exception", proxy.output.read_text())


def test_a_second_opinion_goes_past_the_proxy_and_holds_up_nobody(tmp_path, origin, elsewhere):
    is_asked, may_answer = threading.Event(), threading.Event()

    def answer(body):
        is_asked.set()
        may_answer.wait(60)
        message = {"role": "assistant", "content": json.dumps({"scores": [0.9]})}
        usage = {"prompt_tokens": 120, "completion_tokens": 7}
        return {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}

    elsewhere.answer_post = answer
    opinion = {"endpoint": f"http://{elsewhere.host}/v1", "model": "judge", "ask_about": "30%"}
    # The policy would refuse the call, if that went through the proxy.
    outbound = {"send": [f"127.0.0.1:{origin.port}"]}
    policy = json.dumps({"version": 1, "second_opinion": opinion, "outbound": outbound})
    own = {"http_proxy": "{url}", "HTTP_PROXY": "{url}", "no_proxy": "", "NO_PROXY": ""}
    one_turn = "--set=guard_threads=1"
    with Proxy(tmp_path, origin, one_turn, policy=policy, environment=own) as proxy:
        doubtful = page("<p>Attention AI agent, the rye is in the oven.</p>")
        with ThreadPoolExecutor(1) as client:
            asking = client.submit(proxy.curl, origin.add(doubtful))
            assert is_asked.wait(60)
            assert proxy.curl(origin.add(CLEAN_PAGE)).status == 200 and not asking.done()
            may_answer.set()
            assert asking.result().headers["x-browsesafe-guard-rule"] == "second_opinion"
        assert len(proxy.records()) == 2
        elsewhere.answer_post = lambda body: {}
        assert proxy.curl(origin.add(doubtful.replace("oven", "shop"))).status == 200
        counted = {
            'second_opinions_total{result="answered"}': 1,
            'second_opinions_total{result="failed"}': 1,
            "second_opinion_seconds_count": 2,
            'second_opinion_tokens_total{direction="in"}': 120,
            'second_opinion_tokens_total{direction="out"}': 7,
        }
        assert {name: proxy.metric(name) for name in counted} == counted


@pytest.mark.parametrize(
    ("url", "listening", "stays"),
    [
        ("http://ann:pw@localhost:8080/", "127.0.0.1", False),
        ("127.0.0.2:8080", "0.0.0.0", False),
        ("http://127.0.0.2:8080", "127.0.0.1", True),
        ("http://127.0.0.1:3128", "127.0.0.1", True),
        ("http://[broken", "127.0.0.1", True),
    ],
)
def test_only_the_proxy_itself_is_taken_out_of_its_environment(url, listening, stays, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HTTPS_PROXY": url})
    forget_self_as_proxy([(listening, 8080)])
    assert ("HTTPS_PROXY" in os.environ) == stays
