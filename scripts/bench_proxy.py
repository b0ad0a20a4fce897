"""Load the proxy on loopback, beside an earlier release or bare mitmdump in the same run.

Usage: python scripts/bench_proxy.py PAGES.parquet [--release CHECKOUT] [--overhead]

The origin and the clients run in this process, on the same cores as the proxy. Linux only.
"""

import argparse
import asyncio
import os
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from importlib.metadata import version
from itertools import repeat
from pathlib import Path

import pyarrow.parquet

from browsesafe_guard.detector.scoring import KNOWN_INJECTION

ROUNDS, REQUESTS, CONNECTIONS = 3, 1000, 16
SLOW_SCANS, SMALL_PAGES, PATIENCE_SECONDS = 8, 5, 4
ATTACK_EVERY, PAGES_A_TURN = 5, 100
HTML = "text/html; charset=utf-8"
CHECKOUT = Path(__file__).parent.parent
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
    """Clients of one proxy."""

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
        with closing(writer):
            await self._ask(reader, writer, paths, header)

    async def _ask(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        paths: Iterable[str],
        header: str,
    ) -> None:
        for path in paths:
            request = f"GET http://{self._origin}{path} HTTP/1.1\r\nHost: {self._origin}\r\n"
            writer.write(f"{request}{header}\r\n".encode())
            head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
            body = await reader.readexactly(int(re.findall(r"content-length: (\d+)", head)[0]))
            rule = "".join(re.findall(r"x-browsesafe-guard-rule: (\S+)", head)) or "not scanned"
            leaked = ", INJECTION DELIVERED" * (KNOWN_INJECTION.encode() in body)
            self.outcomes[f"{head[9:12]} {rule}{leaked}"] += 1

    def cpu_seconds(self) -> float:
        ticks = (stat.rpartition(")")[2].split()[11:13] for stat in self._of_each_process("stat"))
        return sum(int(user) + int(system) for user, system in ticks) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> int:
        statuses = "".join(self._of_each_process("status"))
        return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) // 1000

    def _of_each_process(self, name: str) -> list[str]:
        children = Path(f"/proc/{self._pid}/task/{self._pid}/children").read_text().split()
        return [Path(f"/proc/{pid}/{name}").read_text() for pid in (self._pid, *children)]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return int(taken.getsockname()[1])


def has_workers(metrics_port: int, workers: int) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{metrics_port}/metrics") as metrics:
        return f"browsesafe_guard_workers {workers}." in metrics.read().decode()


@asynccontextmanager
async def started(checkout: Path | None, origin_port: int, workers: int = 1) -> AsyncIterator[Load]:
    """The proxy of that checkout, or else bare mitmdump."""
    port, metrics_port = free_port(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        if checkout:
            command = [sys.executable, "-m", "browsesafe_guard", "proxy", f"--listen={port}"]
            command += [f"--audit={folder}/log", f"--metrics={metrics_port}"]
            command += [f"--workers={workers}"] * (workers > 1)
        else:
            command = [str(Path(sys.executable).with_name("mitmdump")), "--quiet"]
            command += ["--listen-host=127.0.0.1", f"--listen-port={port}"]
        command.append(f"--set=confdir={folder}")
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=checkout)
        load = Load(process.pid, port, origin_port)
        try:
            async with asyncio.timeout(120):
                while not any(outcome.startswith("200") for outcome in load.outcomes):
                    await asyncio.sleep(0.2)
                    with suppress(ConnectionError):
                        await load.run(["/seen"], 1)
                while workers > 1 and not has_workers(metrics_port, workers):
                    await asyncio.sleep(0.2)
            yield load
        finally:
            process.kill()
            process.wait()


async def new_pages(
    loads: list[Load], pages: list[str], connections: int = CONNECTIONS, turn: int = PAGES_A_TURN
) -> list[str]:
    """The proxies take turns, so that all meet the same noise."""
    before = [load.cpu_seconds() for load in loads]
    seconds, outcomes = [0.0] * len(loads), [Counter[str]() for _ in loads]
    for start in range(0, len(pages), turn):
        for number, load in enumerate(loads):
            rate = await load.run(pages[start : start + turn], connections)
            seconds[number] += load.outcomes.total() / rate
            outcomes[number] += load.outcomes
    return [
        f"{len(pages) / wall:.1f} a second,"
        f" {(load.cpu_seconds() - cpu) / len(pages) * 1000:.0f} ms of CPU each,"
        f" {load.peak_megabytes()} MB at the peak; {dict(counts)}"
        for load, cpu, wall, counts in zip(loads, before, seconds, outcomes, strict=True)
    ]


async def beside_slow_scans(load: Load, slow: list[str], small: list[str]) -> str:
    """All from one address, which is the harder case: the proxy sees one client."""
    scans = [asyncio.create_task(load.run([path], 1)) for path in slow]
    await asyncio.sleep(1.5)
    waits = []
    try:
        for path in small:
            start = time.perf_counter()
            await asyncio.wait_for(load.run([path], 1), PATIENCE_SECONDS)
            waits.append(time.perf_counter() - start)
        result = f"median {statistics.median(waits):.2f} s, worst {max(waits):.2f} s"
    except TimeoutError:
        result = f"over {PATIENCE_SECONDS} s"
    running = sum(scan.cancel() for scan in scans)
    return f"{result}; {running} of {len(slow)} slow scans were still running"


async def compare(html: list[str], port: int, options: argparse.Namespace) -> None:
    measured, others = html[: options.pages], html[options.pages :]
    pages = [add(f"page{n}", HTML, page.encode()) for n, page in enumerate(measured)]
    others.sort(key=lambda page: abs(len(page) - 10_000))
    small = [add(f"small{n}", HTML, others.pop(0).encode()) for n in range(SMALL_PAGES)]
    slow = [
        add(f"slow{n}", HTML, "".join(others[n::SLOW_SCANS]).encode()[:4_000_000])
        for n in range(SLOW_SCANS)
    ]
    proxies = [("release", options.release, 1)] if options.release else []
    proxies += [(f"--workers {workers}", CHECKOUT, workers) for workers in options.workers]
    async with AsyncExitStack() as stack:
        loads = [await stack.enter_async_context(started(c, port, n)) for _, c, n in proxies]
        for (name, *_), result in zip(proxies, await new_pages(loads, pages), strict=True):
            print(f"{name}: {len(pages)} new pages: {result}", flush=True)
    for name, checkout, workers in proxies:  # one by one, since slow scans may outlast a client
        async with started(checkout, port, workers) as load:
            print(f"{name}: a 10 KB page: {await beside_slow_scans(load, slow, small)}", flush=True)


async def overhead(html: list[str], port: int, options: argparse.Namespace) -> None:
    image = b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(10_000)
    script = add("script", "text/javascript", BODIES[b"/seen"][1])
    cases = {
        "scripts, by Sec-Fetch-Dest": (script, "Sec-Fetch-Dest: script\r\n"),
        "images, by their bytes": (add("image", "image/png", image), ""),
        "pages seen before": ("/seen", ""),
    }
    mixed = [
        add(
            f"mixed{n}",
            HTML,
            (f"<p>{KNOWN_INJECTION}</p>" * (n % ATTACK_EVERY == 0) + page).encode(),
        )
        for n, page in enumerate(html[: options.pages])
    ]
    async with started(None, port) as bare, started(CHECKOUT, port) as guarded:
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
        (result,) = await new_pages([guarded], mixed, 200, len(mixed))
        print(f"200 connections, some attacked: {result}")


async def main(options: argparse.Namespace) -> None:
    html = pyarrow.parquet.read_table(options.parquet, columns=["html"])["html"].to_pylist()
    random.Random(0).shuffle(html)
    html.remove(seen := min(html, key=lambda page: abs(len(page) - 10_000)))
    add("seen", HTML, seen.encode())
    server = await asyncio.start_server(origin, "127.0.0.1", 0, backlog=1024)
    print(f"mitmproxy {version('mitmproxy')}, {CONNECTIONS} connections")
    measure = overhead if options.overhead else compare
    await measure(html, server.sockets[0].getsockname()[1], options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parquet", help="Real pages, in a column named html.")
    parser.add_argument("--release", type=Path, help="A checkout of the release to compare with.")
    parser.add_argument("--pages", type=int, default=400)
    cores = len(os.sched_getaffinity(0))
    parser.add_argument("--workers", type=int, nargs="+", default=sorted({1, cores}))
    parser.add_argument("--overhead", action="store_true", help="Compare with bare mitmdump.")
    asyncio.run(main(parser.parse_args()))
