"""The real `browsesafe-guard serve` in a process of its own, and a client of it."""

import base64
import functools
import http.client
import json
import os
import subprocess
import sys
from typing import NamedTuple

from fake_service import TOKEN, shared_service

from browsesafe_guard.detector.remote import TOKEN_VARIABLE

COMMAND = [sys.executable, "-m", "browsesafe_guard"]


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class ScanService:
    """It has the fake detector, unless `model` is given. An empty one is the real model."""

    def __init__(self, model=None, listen="127.0.0.1:0", **options):
        options |= {"model": shared_service().url if model is None else model, "listen": listen}
        flags = [f"--{name}={value}" for name, value in options.items() if value]
        self.process = subprocess.Popen(
            [*COMMAND, "serve", "--device=cpu", "--until-stdin-closes", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {TOKEN_VARIABLE: TOKEN},
        )

    @functools.cached_property  # noqa: TID251
    def url(self):
        line = next(line for line in self.process.stdout if line.startswith("serving on"))
        return line.split()[2].rstrip(";")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        assert self.process.wait(90) == 0

    def connect(self):
        return http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=120)

    def send(self, path, body=None, **headers):
        """Gives the connection, without waiting for the answer."""
        connection = self.connect()
        headers = {"authorization": f"Bearer {TOKEN}"} | headers
        connection.request(
            "GET" if body is None else "POST",
            path,
            json.dumps(body) if isinstance(body, dict) else body,
            {name.replace("_", "-"): value for name, value in headers.items()},
        )
        return connection

    def call(self, path, body=None, **headers):
        return answer_on(self.send(path, body, **headers))

    def scan(self, content, **fields):
        """The verdict's fields, with bytes as bytes."""
        if isinstance(content, bytes):
            fields["content_base64"] = base64.b64encode(content).decode()
        else:
            fields["content"] = content
        answer = self.call("/v1/scan", fields)
        assert answer.status == 200, answer.text
        if "content_base64" in (verdict := answer.json):
            verdict["content"] = base64.b64decode(verdict.pop("content_base64"))
        return verdict

    def metric(self, name):
        """The sum of the series that start so."""
        lines = self.call("/metrics").text.splitlines()
        prefix = f"browsesafe_guard_{name}"
        return sum(float(line.split()[-1]) for line in lines if line.startswith(prefix))


def answer_on(connection):
    response = connection.getresponse()
    answer = Answer(response.status, response.headers, response.read().decode())
    connection.close()
    return answer
