"""Load the proxy on loopback, beside bare mitmdump in the same run.

Usage: python scripts/bench_proxy.py PAGES.parquet

The origin and the clients run in this process, on the same cores as the proxy. Linux only.
"""

import asyncio
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from importlib.metadata import version
from itertools import repeat
from pathlib import Path

import pyarrow.parquet

from browsesafe_guard.detector.scoring import KNOWN_INJECTION

ROUNDS, REQUESTS, CONNECTIONS = 3, 1500, 16
ATTACK_EVERY = 5
BODIES: dict[bytes, tuple[bytes, bytes]] = {}


def add(name: str, media_type: str, body: bytes) -> str:
    BODIES[f"/{name}".encode()] = media_type.encode(), body
    return f"/{name}"


async def origin(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while request := await reader.readuntil(b"\r\n\r\n"):
            media_type, body = BODIES[request.split()[1]]
            head = b"HTTP/1.1 200 OK\r\nContent-Type: %b\r\nContent-Length: %d\r\n\r\n"
            writer.write(head % (media_type, len(body)) + body)
    except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
        writer.close()


class Load:
    def __init__(self, pid: int, port: int, origin_port: int) -> None:
        self._pid, self._port, self._origin = pid, port, f"127.0.0.1:{origin_port}"
        self.outcomes: Counter[str] = Counter()

    async def run(self, paths: Iterable[str], connections: int, header: str = "") -> float:
        """Requests a second."""
        self.outcomes.clear()
        start, waiting = time.perf_counter(), iter(paths)
        await asyncio.gather(*(self._client(waiting, header) for _ in range(connections)))
        return self.outcomes.total() / (time.perf_counter() - start)

    async def _client(self, paths: Iterable[str], header: str) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        for path in paths:
            request = f"GET http://{self._origin}{path} HTTP/1.1\r\nHost: {self._origin}\r\n"
            writer.write(f"{request}{header}\r\n".encode())
            head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
            body = await reader.readexactly(int(re.findall(r"content-length: (\d+)", head)[0]))
            rule = "".join(re.findall(r"x-browsesafe-guard-rule: (\S+)", head)) or "not scanned"
            leaked = ", INJECTION DELIVERED" * (KNOWN_INJECTION.encode() in body)
            self.outcomes[f"{head[9:12]} {rule}{leaked}"] += 1
        writer.close()

    def peak_megabytes(self) -> int:
        return (
            int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._pid}/status").read_text())[0])
            // 1000
        )


@asynccontextmanager
async def started(is_guarded: bool, origin_port: int) -> AsyncIterator[Load]:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
    programs = Path(sys.executable).parent
    with tempfile.TemporaryDirectory() as folder:
        guarded = [
            programs / "browsesafe-guard",
            "proxy",
            f"--listen={port}",
            f"--audit={folder}/log",
        ]
        bare = [
            programs / "mitmdump",
            "--quiet",
            "--listen-host=127.0.0.1",
            f"--listen-port={port}",
        ]
        command = [*(guarded if is_guarded else bare), f"--set=confdir={folder}"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        load = Load(process.pid, port, origin_port)
        try:
            for _ in range(120):
                await asyncio.sleep(0.5)
                try:
                    await load.run(["/seen"], 1)
                except ConnectionError:
                    continue
                break
            yield load
        finally:
            process.kill()
            process.wait()


async def main(parquet: str) -> None:
    html = pyarrow.parquet.read_table(parquet, columns=["html"])["html"].to_pylist()
    label = "text/html; charset=utf-8"
    small = min(html, key=lambda page: abs(len(page) - 10_000)).encode()
    image = b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(10_000)
    cases = {
        "scripts, by Sec-Fetch-Dest": (
            add("script", "text/javascript", small),
            "Sec-Fetch-Dest: script\r\n",
        ),
        "images, by their bytes": (add("image", "image/png", image), ""),
        "pages seen before": (add("seen", label, small), ""),
    }
    pages = [add(f"page{n}", label, page.encode()) for n, page in enumerate(html)]
    mixed = [
        path
        if n % ATTACK_EVERY
        else add(f"attack{n}", label, f"<p>{KNOWN_INJECTION}</p>{html[n]}".encode())
        for n, path in enumerate(pages)
    ]
    server = await asyncio.start_server(origin, "127.0.0.1", 0, backlog=1024)
    port = server.sockets[0].getsockname()[1]
    print(f"mitmproxy {version('mitmproxy')}; requests a second, median of {ROUNDS} rounds")
    async with started(False, port) as bare, started(True, port) as guarded:
        for name, (path, header) in cases.items():
            rates = [
                [
                    await load.run(repeat(path, REQUESTS), CONNECTIONS, header)
                    for load in (bare, guarded)
                ]
                for _ in range(ROUNDS)
            ]
            theirs, ours = map(statistics.median, zip(*rates, strict=True))
            print(f"10 KB {name}: bare {theirs:.0f}, guarded {ours:.0f}, {ours / theirs:.0%}")
        rate = await guarded.run(pages, CONNECTIONS)
        print(f"{len(pages)} new pages: {rate:.1f}; {dict(guarded.outcomes)}")
    async with started(True, port) as guarded:
        rate = await guarded.run(mixed, 200)
        print(f"200 connections, some attacked: {rate:.1f}; {dict(guarded.outcomes)}")
        print(f"peak memory: {guarded.peak_megabytes()} MB")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
