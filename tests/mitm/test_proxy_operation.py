"""Running the proxy: reloads, overload, shutdown, authentication and where it may connect."""

import base64
import hashlib
import http.client
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_service import FakeService
from proxying import Proxy, free_port, wait_until
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, page

from browsesafe_guard.mitm.requests.destinations import is_internal

RULE = "version: 1\nrules: [{client: ann, on_finding: redact}]"


def test_mitmdump_reloads_the_policy_and_fails_closed(tmp_path, origin):
    with Proxy(tmp_path, origin, by_mitmdump=True) as proxy:
        url = origin.plain(origin.add(ATTACKED_PAGE))
        connection = http.client.HTTPConnection("127.0.0.1", proxy.port)

        def ask():
            connection.request("GET", url)
            response = connection.getresponse()
            assert CANARY.encode() not in response.read()
            return response.status, connection.sock

        status, socket = ask()
        assert (status, proxy.probe("readyz")) == (403, 200)
        proxy.change_policy("version: 1\nextends: tolerant")
        assert ask() == (200, socket)
        proxy.change_policy("version: 1\nenforse: false", "invalid")
        assert ask() == (200, socket)
        proxy.change_policy("version: 1\nlimits: {max_seconds: 1.0e-9}")
        late = proxy.curl(origin.add(page("<p>Not seen before.</p>")))
        assert (late.status, b"max_seconds" in late.body) == (403, True)
        assert proxy.metric('decisions_total{action="redact",would="redact"}') == 2


def test_a_model_that_cannot_be_reached_blocks(tmp_path, origin):
    with Proxy(tmp_path, origin, model=f"http://127.0.0.1:{free_port()}") as proxy:
        got = proxy.curl(origin.add(CLEAN_PAGE))
        assert (got.status, got.headers["x-browsesafe-guard-rule"]) == (403, "on_unscanned")
        assert proxy.probe("readyz") == 503


def test_overload_gets_503_and_sigterm_drains(tmp_path, origin):
    limits, service = ("--set=guard_queue=1", "--set=guard_held_megabytes=1"), FakeService()
    with Proxy(tmp_path, origin, *limits, model=service.url) as proxy:
        service.is_scoring.clear()
        with ThreadPoolExecutor(6) as clients:
            asking = clients.map(proxy.curl, [origin.add(ATTACKED_PAGE) for _ in range(6)])
            wait_until(lambda: proxy.metric("overloads_total") == 5)
            service.is_scoring.set()
            answers = list(asking)
        assert sorted(got.status for got in answers) == [403, *[503] * 5]
        assert all("retry-after" in got.headers for got in answers if got.status == 503)
        assert proxy.curl(origin.add(CLEAN_PAGE + " " * 2**20)).status == 503
        assert proxy.metric("held_bytes") == 0

        go = threading.Event()
        command = proxy.curl_command(origin.add([CLEAN_PAGE[:50], go, CLEAN_PAGE[50:]]))
        with subprocess.Popen(command, stdout=subprocess.PIPE) as curl:
            wait_until(lambda: proxy.metric("held_bytes"))
            proxy.process.terminate()
            wait_until(lambda: proxy.probe("readyz") == 503)
            go.set()
            assert curl.stdout.read().decode() == CLEAN_PAGE
        assert proxy.process.wait(20) == 0


def test_clients_have_names_and_an_exposed_proxy_keeps_out_of_its_own_network(tmp_path, origin):
    digest = base64.b64encode(hashlib.sha1(b"pw").digest()).decode()
    (users := tmp_path / "users").write_text(f"ann:{{SHA}}{digest}\nbob:{{SHA}}{digest}\n")
    url = origin.add(ATTACKED_PAGE)
    with Proxy(tmp_path, origin, f"--auth=@{users}", policy=RULE) as proxy:
        assert proxy.curl(origin.plain(url), "-U", "ann:wrong").status == 407
        assert proxy.curl(url, "-U", "ann:pw").status == 200
        assert proxy.curl(origin.plain(url), "-U", "bob:pw").status == 403
        assert [record["client"] for record in proxy.records()] == ["ann", "bob"]
    origin.requested.clear()
    with Proxy(tmp_path, origin, "--auth=ann:pw", "--set=listen_host=0.0.0.0") as proxy:
        for target in (url, url.replace("127.0.0.1", "localhost"), origin.plain(url)):
            assert proxy.curl(target, "-U", "ann:pw").status in (403, 0)  # 0: no tunnel
        assert [record["rule"] for record in proxy.records()[2:]] == ["private_address"] * 3
        assert origin.requested == []


@pytest.mark.parametrize("by_mitmdump", [False, True])
def test_it_will_not_listen_beyond_loopback_without_authentication(tmp_path, origin, by_mitmdump):
    proxy = Proxy(tmp_path, origin, "--set=listen_host=0.0.0.0", by_mitmdump=by_mitmdump)
    assert proxy.process.wait(90) == (1 if by_mitmdump else 2)
    assert "without authentication" in proxy.output.read_text()


def test_which_addresses_are_internal():
    internal = "127.0.0.2 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1"
    internal += " ::1 :: fe80::1%eth0 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    assert all(map(is_internal, internal.split()))
    assert not any(map(is_internal, ["93.184.216.34", "2606:2800::1", "::ffff:93.184.216.34"]))
