"""The service on a real local Ray, and the guards that use it as their model."""

import dataclasses
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import fake_service
import pytest
from proxying import Proxy, free_port, status_of, wait_until
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION, page, placements
from scan_service import COMMAND, ScanService

from browsesafe_guard import Guard, Policy

TOKEN = "BROWSESAFE_GUARD_TOKEN"


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv(TOKEN, fake_service.TOKEN)


def test_while_the_service_is_down_content_is_unscanned():
    url = f"http://127.0.0.1:{free_port()}"
    verdict = Guard(model=url).scan(HARMLESS, "text")
    assert (verdict.action, verdict.rule, verdict.injected) == ("block", "on_unscanned", None)
    lenient = Guard(Policy(version=1, on_unscanned="allow"), url).scan(HARMLESS, "text")
    assert (lenient.content, len(lenient.unscanned)) == (HARMLESS, 1)


def test_a_service_needs_a_token(monkeypatch):
    monkeypatch.delenv(TOKEN)
    with pytest.raises(ValueError, match=TOKEN):
        Guard(model=f"http://127.0.0.1:{free_port()}")


def check_scans_on_replicas(service, policy):
    """Whichever replica answers, it has the session, the policy, the log and all the metrics."""
    rows = [*(f"Loaf number {n} was baked with care." for n in range(9)), INJECTION]
    for session in map(str, range(12)):
        origin = {"url": "https://bakery.test/"}
        verdict = service.call("/v1/scan", {"content": rows, **origin}, x_session_id=session).json
        assert verdict["content"][:9] == rows[:9] and CANARY not in str(verdict)
        assert service.call("/v1/session", {}, x_session_id=session).json["watches_requests"]
    assert len(policy.with_suffix(".jsonl").read_text().splitlines()) == 12
    wait_until(lambda: service.metric("decisions_total") == 12)
    assert service.call("/v1/scan", {"content": 7}).json["field"] == "content"
    policy.write_text("version: 1\nenforce: false")
    wait_until(lambda: service.metric("policy_reloads_total") == 2)
    assert service.scan(ATTACKED_PAGE, view="html")["content"] == ATTACKED_PAGE


@pytest.mark.slow
def test_the_life_of_a_service(real_guard, monkeypatch, tmp_path, origin):
    pytest.importorskip("ray", reason="needs the [fleet] extra")
    import psutil

    url = f"http://127.0.0.1:{free_port()}"
    remote = Guard(model=url)  # before the service is up
    (policy := tmp_path / "served.yaml").write_text("version: 1")
    service = ScanService("", url[7:], replicas=2, policy=policy, audit=tmp_path / "served.jsonl")

    def replicas():
        children = psutil.Process(service.process.pid).children(recursive=True)
        return [child.pid for child in children if "ServeReplica" in " ".join(child.cmdline())]

    with service:
        assert service.url == url
        check_scans_on_replicas(service, policy)
        for text in (INJECTION, HARMLESS):
            for body in placements(text).values():
                local, served = real_guard.scan(page(body), "html"), remote.scan(page(body), "html")
                assert (served.action, served.injected) == (local.action, local.injected)
                assert served.score == pytest.approx(local.score, abs=1e-6)
                for ours, theirs in zip(local.findings, served.findings, strict=True):
                    assert dataclasses.replace(theirs, score=ours.score) == ours
        thorough = Policy(version=1, judge="everything")
        scores = [
            Guard(thorough, model, "cpu").scan(HARMLESS, "text").score for model in (None, url)
        ]
        assert scores[0] == pytest.approx(scores[1], abs=1e-6)

        with Proxy(tmp_path, origin, model=url) as proxy:
            assert proxy.curl(origin.add(CLEAN_PAGE)).body == CLEAN_PAGE.encode()
            assert (proxy.curl(origin.add(ATTACKED_PAGE)).status, proxy.probe("readyz")) == (
                403,
                200,
            )

        assert status_of(f"{url}/v1/manifest") == 401
        with monkeypatch.context() as patch, pytest.raises(ValueError, match="refused the token"):
            patch.setenv(TOKEN, "wrong")
            Guard(model=url)

        victim, _ = replicas()

        def scan(number):
            if number == 60:
                os.kill(victim, signal.SIGKILL)
            return remote.scan(f"Note {number}. {(HARMLESS, INJECTION)[number % 2]}", "text")

        with ThreadPoolExecutor(8) as clients:
            verdicts = list(clients.map(scan, range(300)))
        assert [verdict.injected for verdict in verdicts] == [False, True] * 150
        assert not any(CANARY in verdict.content for verdict in verdicts)
        wait_until(lambda: len(set(replicas()) - {victim}) == 2)
    assert remote.scan("Never seen before.", "text").rule == "on_unscanned"


# As the command does, this keeps Ray's dashboard process from starting.
CLUSTER = """
import sys, ray
from ray import serve
from browsesafe_guard.service.cluster import connect
connect(None)
serve.start(http_options={"host": "127.0.0.1", "port": int(sys.argv[1])})
print("cluster at", ray.get_runtime_context().gcs_address, flush=True)
sys.stdin.read()
"""


@pytest.mark.slow
def test_joining_a_cluster_that_has_a_token_and_runs_serve(monkeypatch):
    pytest.importorskip("ray", reason="needs the [fleet] extra")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", "the-clusters-own")
    port, pipes = free_port(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", CLUSTER, str(port)], text=True, **pipes
    ) as cluster:
        address = next(line for line in cluster.stdout if "cluster at" in line).split()[-1]
        with ScanService(listen=free_port(), cluster=address) as service:
            assert service.url == f"http://127.0.0.1:{port}"
            assert service.scan(ATTACKED_PAGE, view="html")["action"] == "block"
        monkeypatch.setenv("RAY_AUTH_TOKEN", "another")
        command = [*COMMAND, "serve", f"--cluster={address}"]
        refused = subprocess.run(command, capture_output=True, text=True, timeout=300)
        cluster.stdin.close()
    assert refused.returncode == 2
    assert "error: authentication with the Ray cluster failed" in refused.stderr
