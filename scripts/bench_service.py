"""Time the scan API on loopback beside the library, and load it with 200 connections.

Usage: python scripts/bench_service.py PAGES.parquet [COUNT]

COUNT pages are timed one by one, and twice as many others are sent at once. The client runs in
this process, on the same cores as the server. Linux only.
"""

import http.client
import json
import os
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import pyarrow.parquet

from browsesafe_guard import Guard
from browsesafe_guard.detector.remote import TOKEN_VARIABLE

CONNECTIONS = 200
TOKEN = "benchmark"


def over_http(connection: http.client.HTTPConnection, page: str) -> str:
    body = json.dumps({"content": page, "view": "html"})
    connection.request("POST", "/v1/scan", body, {"Authorization": f"Bearer {TOKEN}"})
    response = connection.getresponse()
    answer = json.load(response)
    outcome = "unscanned" if answer.get("unscanned") else answer.get("action", "")
    return f"{response.status} {outcome}".strip()


def compare(address: str, pages: list[str]) -> None:
    """Both see the same pages in the same order, so their caches are alike."""
    guard, connection = Guard(device="cpu"), http.client.HTTPConnection(address)
    ways = [lambda page: guard.scan(page, "html"), lambda page: over_http(connection, page)]
    for title in ("new pages", "the same again"):
        times: list[list[float]] = [[], []]
        for number, page in enumerate(pages):
            for way in (number % 2, 1 - number % 2):
                start = time.perf_counter()
                ways[way](page)
                times[way].append(1000 * (time.perf_counter() - start))
        added = median(served - local for local, served in zip(*times, strict=True))
        print(
            f"{title}: median {median(times[0]):.1f} ms in the library,"
            f" {median(times[1]):.1f} ms over HTTP; median difference {added:.1f} ms"
        )


def load(address: str, pages: list[str]) -> None:
    waiting, together = iter(pages), threading.Barrier(CONNECTIONS)

    def client(_: int) -> list[str]:
        connection = http.client.HTTPConnection(address)
        connection.connect()
        together.wait()
        return [over_http(connection, page) for page in waiting]

    start = time.perf_counter()
    with ThreadPoolExecutor(CONNECTIONS) as clients:
        outcomes = Counter(each for got in clients.map(client, range(CONNECTIONS)) for each in got)
    rate = len(pages) / (time.perf_counter() - start)
    print(f"{CONNECTIONS} connections: {dict(outcomes)}, {rate:.1f} requests a second")


def main(corpus: str, count: int) -> None:
    pages = pyarrow.parquet.read_table(corpus, columns=["html"])["html"].to_pylist()
    random.Random(0).shuffle(pages)
    flags = ["--listen=127.0.0.1:0", "--device=cpu", "--until-stdin-closes"]
    with subprocess.Popen(
        [sys.executable, "-m", "browsesafe_guard", "serve", *flags],
        env=os.environ | {TOKEN_VARIABLE: TOKEN},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        assert server.stdout
        address = server.stdout.readline().strip().rpartition("/")[2]
        compare(address, pages[:count])
        load(address, pages[count : 3 * count])
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
        print(f"the server's peak memory: {int(peak) // 1000} MB")
        server.terminate()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 125)
