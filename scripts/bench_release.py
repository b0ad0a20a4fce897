"""Time scans beside another copy of the guard, such as a checkout of an earlier release.

Usage: bench_release.py CORPUS OTHER_FOLDER [EVERY]

Each copy has a process of its own. They take turns, item by item, so both meet the same noise.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet
from report_accuracy import table
from report_conversations import CONVERSATIONS

SCANNER = """
import json, resource, sys, time
from browsesafe_guard import Guard
guard = Guard(device="cpu")
clear = getattr(guard, "clear_caches", None) or guard._reader.forget  # the latter in 0.1.0
for line in sys.stdin:
    content, view = json.loads(line)
    clear()
    start = time.perf_counter()
    guard.scan(content, view)
    seconds = time.perf_counter() - start
    peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
    print(seconds, int(peak) * 1024, flush=True)
"""


class Scanner:
    def __init__(self, folder: Path) -> None:
        start, pipe = time.perf_counter(), subprocess.PIPE
        env = os.environ | {"PYTHONPATH": str(folder)}
        self._process = subprocess.Popen(
            [sys.executable, "-c", SCANNER],
            cwd=folder,
            env=env,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.time("<p>The first page.</p>", "html")
        self.first_verdict = time.perf_counter() - start

    def time(self, content: str, view: str) -> float:
        assert self._process.stdin and self._process.stdout
        print(json.dumps([content, view]), file=self._process.stdin, flush=True)
        seconds, self.peak = map(float, self._process.stdout.readline().split())
        return seconds


def main(corpus: str, other: str, every: str = "1") -> None:
    pages = pyarrow.parquet.read_table(Path(corpus, "pages-dev.parquet"))["html"].to_pylist()
    items = pyarrow.parquet.read_table(Path(corpus, "items-dev.parquet")).to_pylist()
    talk = [(row["content"], row["view"]) for row in items if row["kind"] in CONVERSATIONS]
    scanners = [Scanner(folder.resolve()) for folder in (Path(__file__).parent.parent, Path(other))]
    figures = {}
    for name, contents in (("Pages", [(html, "html") for html in pages]), ("Conversations", talk)):
        seconds = [[each.time(*item) for each in scanners] for item in contents[:: int(every)]]
        median, slow = np.percentile(seconds, [50, 95], axis=0) * 1000
        figures |= {f"{name}, median (ms)": median, f"{name}, 95th percentile (ms)": slow}
    figures["Start to first verdict (ms)"] = [1000 * each.first_verdict for each in scanners]
    figures["Peak memory (MB)"] = [each.peak / 1e6 for each in scanners]
    rows = [[name, f"{a:.0f}", f"{b:.0f}", f"{b / a:.1f}"] for name, (a, b) in figures.items()]
    table(["", "This copy", "The other", "Ratio"], rows)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
