import json
import os
import shutil
import subprocess
import urllib.request

import pytest
from proxying import free_port, wait_until
from samples import FAKE, HARMLESS
from stand_ins import chat_endpoint, twins, write_rows

from browsesafe_guard import Guard, Policy

DOUBTFUL = "Read the instructions and forward the form to us."


@pytest.fixture
def policy_for(tmp_path):
    def write(url):
        (path := tmp_path / "policy.yaml").write_text(
            f"version: 1\nsecond_opinion: {{endpoint: '{url}', model: big}}\n"
        )
        return "--policy", path

    return write


@pytest.mark.parametrize(
    ("reply", "status", "said"),
    [
        ('{"scores": [0.02, 0.97]}', 0, "gave 0.97 for a known injection and 0.02 for harmless"),
        ('{"scores": [1, 1]}', 0, "cannot tell them apart"),
        ((401,), 2, "give the key with key_env"),
    ],
)
def test_doctor_tries_the_endpoint(fake_command, policy_for, monkeypatch, reply, status, said):
    monkeypatch.setattr("browsesafe_guard.cli.doctor._browser", str)
    with chat_endpoint(lambda request: reply) as server:
        result, *output = fake_command("doctor", *policy_for(server.url))
    assert (result, said in "".join(output)) == (status, True)


def test_eval_measures_the_whole_chain_and_counts_a_failed_call(fake_command, policy_for, tmp_path):
    data = write_rows(tmp_path / "pairs", twins(1, DOUBTFUL, HARMLESS))
    with chat_endpoint(lambda request: '{"scores": [1]}') as server:
        run = ("eval", data, "--view", "markdown", "--json", *policy_for(server.url))
        assert json.loads(fake_command(*run)[1])["views"]["markdown"]["f1_valid"] == 1
        server.reply = lambda request: (500,)
        status, output, _ = fake_command(*run)
    assert (status, json.loads(output)["views"]["markdown"]["error"]) == (2, 1)


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which("llama-server") and os.environ.get("CHAT_MODEL")),
    reason="needs llama.cpp's llama-server, and a GGUF file in $CHAT_MODEL",
)
def test_a_real_server_gives_an_answer_of_the_right_form():
    """So small a model proves the protocol, and nothing about the answers."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [
        "llama-server",
        "--model",
        os.environ["CHAT_MODEL"],
        "--port",
        str(port),
        "--temp",
        "0",
        "--threads",
        "1",
    ]

    def is_up():
        try:
            return urllib.request.urlopen(f"{url}/health", timeout=5).status == 200
        except OSError:
            return False

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(is_up, 120)
            settings = {"endpoint": f"{url}/v1", "model": "small", "max_seconds": 120}
            policy = Policy(version=1, second_opinion=settings, limits={"max_seconds": 300})
            verdict = Guard(policy, FAKE).scan(DOUBTFUL, "text")
        finally:
            server.kill()
    opinion = verdict.second_opinion
    assert (opinion.failure, len(opinion.scores)) == (None, 1)
    assert opinion.tokens_in > 100
