"""A real origin, with TLS, HTTP/2 and WebSockets, and the real proxy in a process of its own."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import trustme
from fake_service import TOKEN, shared_service
from hypercorn.asyncio import serve
from hypercorn.config import Config
from wsproto.frame_protocol import FrameProtocol

from browsesafe_guard.detector.remote import TOKEN_VARIABLE
from browsesafe_guard.mitm.operation.trust import certificate_in, key_pin
from browsesafe_guard.support.chromium import LOOPBACK_ONLY, find_chromium

ADDON = Path(__file__).parent.parent / "proxy" / "addon.py"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def wait_until(condition, seconds=120, pause=lambda: time.sleep(0.05)):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        pause()
    return result


def status_of(url):
    try:
        with DIRECT.open(url, timeout=20) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


class Origin:
    """A body is bytes, or a list of them to send one by one. An Event in it is waited for."""

    def __init__(self, folder):
        authority = trustme.CA()
        self.ca = folder / "origin-ca.pem"
        authority.cert_pem.write_to_path(self.ca)
        config = Config()
        config.certfile = config.keyfile = str(folder / "origin.pem")
        leaf = authority.issue_cert("127.0.0.1", "localhost")
        leaf.private_key_and_cert_chain_pem.write_to_path(config.certfile)
        self.port, self.plain_port = free_port(), free_port()
        config.bind = [f"127.0.0.1:{self.port}"]
        config.insecure_bind = [f"127.0.0.1:{self.plain_port}"]
        config.errorlog, config.graceful_timeout, config.backlog = None, 0, 1024
        self.responses, self.requested, self.received = {}, [], []
        self._stop = threading.Event()
        threading.Thread(target=asyncio.run, args=(self._serve(config),), daemon=True).start()
        wait_until(lambda: status_of(f"http://127.0.0.1:{self.plain_port}/"))

    def add(
        self,
        body,
        content_type="text/html; charset=utf-8",
        status=200,
        under="",
        at=None,
        **headers,
    ):
        path = at or f"{under}/{len(self.responses)}"
        fields = [(name.replace("_", "-"), value) for name, value in headers.items()]
        labels = content_type if isinstance(content_type, list) else [content_type]
        fields += [("content-type", label) for label in labels if label]
        if not isinstance(body, list):
            body = [body.encode() if isinstance(body, str) else body]
            fields.append(("content-length", len(body[0])))
        self.responses[path] = status, [(n.encode(), str(v).encode()) for n, v in fields], body
        return f"https://127.0.0.1:{self.port}{path}"

    def plain(self, url):
        return url.replace("https", "http").replace(str(self.port), str(self.plain_port))

    def close(self):
        self._stop.set()

    async def _serve(self, config):
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)  # the proxy hangs up
        await serve(self._app, config, shutdown_trigger=lambda: self._wait(self._stop), mode="asgi")

    async def _wait(self, event, seconds=None):
        async with asyncio.timeout(seconds):
            while not event.is_set():
                await asyncio.sleep(0.02)

    async def _app(self, scope, receive, send):
        if scope["type"] == "lifespan":
            return
        self.requested.append(scope["path"])
        status, headers, pieces = self.responses.get(scope["path"], (404, [], []))
        if scope["type"] == "websocket":
            await receive()
            await send({"type": "websocket.accept"})
            for piece in pieces:
                await send(
                    {"type": "websocket.send", "text" if isinstance(piece, str) else "bytes": piece}
                )
            if pieces:
                await send({"type": "websocket.close"})
            while not pieces and (text := (await receive()).get("text")):  # an echo
                self.received.append(text.encode())
                await send({"type": "websocket.send", "text": text})
            return
        body, part = bytearray(), {"more_body": True}
        while part.get("more_body"):
            body += (part := await receive()).get("body", b"")
        self.received.append(bytes(body))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        for piece in pieces:
            if isinstance(piece, threading.Event):
                await self._wait(piece, 120)
            else:
                data = piece.encode() if isinstance(piece, str) else piece
                await send({"type": "http.response.body", "body": data, "more_body": True})
        await send({"type": "http.response.body"})


class Got(NamedTuple):
    status: int
    headers: dict
    body: bytes
    version: str
    is_whole: bool


class Proxy:
    """Its model is the fake, unless `model` names another or is empty for the real one.

    In the values of `environment`, {url} stands for its own address.
    """

    def __init__(
        self,
        folder,
        origin,
        *arguments,
        policy="version: 1",
        by_mitmdump=False,
        model=None,
        environment=None,
    ):
        self.folder, self.port, self.monitoring = folder, free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.policy, self.log, self.output = (folder / n for n in ("p.yaml", "audit.jsonl", "out"))
        self.policy.write_text(policy)
        self.ca = certificate_in(folder)
        ours = {
            "policy": self.policy,
            "audit": self.log,
            "metrics": self.monitoring,
            "device": "cpu",
            "model": shared_service().url if model is None else model,
        }
        if by_mitmdump:
            command = [Path(sys.executable).with_name("mitmdump"), "-s", ADDON, "-p", self.port]
            command += [f"--set=guard_{name}={value}" for name, value in ours.items()]
        else:
            command = [sys.executable, "-m", "browsesafe_guard", "proxy", "--listen", self.port]
            command += [f"--{name}={value}" for name, value in ours.items()]
        command += [f"--set=confdir={folder}", f"--set=ssl_verify_upstream_trusted_ca={origin.ca}"]
        given = {name: value.format(url=self.url) for name, value in (environment or {}).items()}
        with self.output.open("wb") as output:
            command = list(map(str, [*command, *arguments]))
            self.process = subprocess.Popen(
                command,
                stdout=output,
                stderr=output,
                env={TOKEN_VARIABLE: TOKEN} | dict(os.environ) | given,
            )

    def __enter__(self):
        wait_until(lambda: self.process.poll() is not None or self.probe("healthz") == 200)
        assert self.process.poll() is None, self.output.read_text()
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        assert self.output.read_text().partition("Traceback")[2][:4000] == ""

    def probe(self, name):
        return status_of(f"http://127.0.0.1:{self.monitoring}/{name}")

    def metric(self, name):
        with DIRECT.open(f"http://127.0.0.1:{self.monitoring}/metrics") as response:
            found = re.search(
                f"\nbrowsesafe_guard_{re.escape(name)} (.*)", response.read().decode()
            )
        return float(found[1]) if found else 0

    def change_policy(self, text, result="loaded"):
        name = f'policy_reloads_total{{result="{result}"}}'
        before = self.metric(name)
        self.policy.write_text(text)
        wait_until(lambda: self.metric(name) > before)

    def records(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def curl_command(self, url, *arguments):
        through = ["--proxy", self.url, "--noproxy", "", "--cacert", self.ca]
        return ["curl", "-q", "--silent", "--max-time", "60", *through, *arguments, url]

    def curl(self, url, *arguments):
        facts = "%{stderr}%{http_code} %{http_version} %{header_json}"
        done = subprocess.run(self.curl_command(url, "-w", facts, *arguments), capture_output=True)
        status, version, headers = done.stderr.decode().split(" ", 2)
        fields = {name: ", ".join(values) for name, values in json.loads(headers).items()}
        return Got(int(status), fields, done.stdout, version, done.returncode == 0)

    def browser(self, playwright):
        trust = f"--ignore-certificate-errors-spki-list={key_pin(self.ca)}"
        # Only the test's own pages may go through the proxy, which would look up any other name.
        ours = [*LOOPBACK_ONLY, "--proxy-bypass-list=*.com;*.net;*.org;<-loopback>"]
        return playwright.chromium.launch(
            executable_path=find_chromium(playwright),
            args=[*ours, trust, f"--proxy-server={self.url}"],
        )


def raw_origin(reply, *, greets=False, stays=False, received=None):
    """A server that answers one connection with these bytes. Gives its port."""
    server = socket.create_server(("127.0.0.1", 0))

    def answer():
        with server, server.accept()[0] as connection, suppress(ConnectionError):
            if not greets:
                connection.recv(65536)
            connection.sendall(reply)
            while stays and (data := connection.recv(65536)):
                (bytearray() if received is None else received).extend(data)
            time.sleep(0.3)

    threading.Thread(target=answer, daemon=True).start()
    return server.getsockname()[1]


class RawWebSocket:
    """A client that sees each frame, to an origin that sends `frames` at once."""

    UPGRADE = b"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\r\n"

    def __init__(self, proxy, frames, path="/"):
        self.sent_to_origin = bytearray()
        reply = b"HTTP/1.1 101 Switching Protocols\r\n" + self.UPGRADE + frames
        port = raw_origin(reply, stays=True, received=self.sent_to_origin)
        self.protocol = FrameProtocol(True, [])
        self.socket = socket.create_connection(("127.0.0.1", proxy.port), timeout=60)
        self.socket.sendall(
            f"GET http://127.0.0.1:{port}{path} HTTP/1.1\r\n".encode() + self.UPGRADE
        )
        self._file = self.socket.makefile("rb")
        while self._file.readline().strip():
            pass

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._file.close()
        self.socket.close()

    def payload(self):
        """Of the next message or control frame."""
        pieces = []
        while not (pieces and pieces[-1].message_finished):
            if (piece := next(self.protocol.received_frames(), None)) is not None:
                pieces.append(piece)
            else:
                data = self._file.read1()
                assert data
                self.protocol.receive_bytes(data)
        first = pieces[0].payload
        return first if len(pieces) == 1 else first[:0].join(piece.payload for piece in pieces)
