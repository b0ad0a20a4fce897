"""A real Node program with the built package, Chromium, and a server with the fake detector."""

import base64
import json
import runpy
import select
import subprocess
import sys
from pathlib import Path

import pytest
from fake_service import TOKEN
from scan_service import ScanService

from browsesafe_guard.support.chromium import LOOPBACK_ONLY

HERE = Path(__file__).parent
SHARED = HERE.parents[2] / "tests"
sys.path.append(str(SHARED / "playwright"))  # for the Python guard's hiding places

POLICY = """
version: 1
rules:
  - {client: redacting, thresholds: {redact: 1%}}
  - {client: warning, thresholds: {warn: 2%}}
"""

site = pytest.fixture(runpy.run_path(str(SHARED / "conftest.py"))["serve_site"], name="site")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    (policy := tmp_path_factory.mktemp("service") / "policy.yaml").write_text(POLICY)
    with ScanService(policy=policy) as running:
        yield running


@pytest.fixture(scope="session")
def node(service, chromium):
    """Runs the body of an async function, with the names of agent.mjs and the keywords given."""
    launch = {"executablePath": chromium, "args": LOOPBACK_ONLY}
    setup = json.dumps({"url": service.url, "token": TOKEN, "launch": launch})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", HERE / "agent.mjs", setup], **pipes) as agent:

        def run(code, **given):
            print(json.dumps({"code": code, "given": given}), file=agent.stdin, flush=True)
            if not select.select([agent.stdout], [], [], 300)[0]:
                agent.kill()
            answer = json.loads(agent.stdout.readline(), object_hook=with_bytes)
            assert "error" not in answer, answer["error"]
            return answer["value"]

        yield run


def with_bytes(value):
    return base64.b64decode(value["base64"]) if value.keys() == {"base64"} else value
