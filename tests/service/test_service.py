"""The detector service, on a real local Ray."""

import dataclasses
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from proxying import Proxy, free_port, status_of, wait_until
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION, page, placements

from browsesafe_guard import Guard, Policy

TOKEN = "BROWSESAFE_GUARD_TOKEN"


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv(TOKEN, "secret")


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


@pytest.mark.slow
def test_the_life_of_a_service(real_guard, monkeypatch, tmp_path, origin):
    pytest.importorskip("ray", reason="needs the [fleet] extra")
    import psutil

    url = f"http://127.0.0.1:{free_port()}"
    remote = Guard(model=url)  # before the service is up
    command = [sys.executable, "-m", "browsesafe_guard", "serve", "--replicas=2", "--device=cpu"]
    service = subprocess.Popen([*command, "--listen", url[7:]], stdout=subprocess.PIPE, text=True)

    def replicas():
        children = psutil.Process(service.pid).children(recursive=True)
        return [child.pid for child in children if "ServeReplica" in " ".join(child.cmdline())]

    try:
        assert any("serving on" in line for line in service.stdout)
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
    finally:
        service.terminate()
        assert service.wait(60) == 0
    assert remote.scan("Never seen before.", "text").rule == "on_unscanned"
