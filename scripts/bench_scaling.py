"""Time the views: real pages, the same at two sizes, and odd input that runs past the deadline.

Usage: bench_scaling.py CLEAN_PAGES.parquet
"""

import sys
import time
from itertools import accumulate
from pathlib import Path
from statistics import median, quantiles

import turbohtml

from browsesafe_guard import Guard, Policy
from browsesafe_guard.benchmark.parquet import open_parquet
from browsesafe_guard.benchmark.timing import time_scans
from browsesafe_guard.views import extract_passages

LARGE_CHARACTERS = 10_000_000
MAX_SECONDS = 1
ODD_INPUT = {
    "one line of Chinese": ("text", "这是一个没有标点的很长的句子" * 200_000),
    "700,000 list items": ("html", "<li>a" * 700_000),
    "700,000 bullets": ("markdown", "- a\n" * 700_000),
    "700,000 strings": ("json", "[" + '"a b",' * 700_000 + "1]"),
    "one encoded run": ("text", "aGVsbG8gd29ybGQh" * 500_000),
}


def report_extraction(sources: list[str], view: str) -> None:
    times = []
    for source in sources:
        start = time.perf_counter()
        extract_passages(source, view)
        times.append(1000 * (time.perf_counter() - start))
    slow = quantiles(times, n=20)[-1]
    print(f"passages of {view}: median {median(times):.1f} ms, 95th percentile {slow:.1f} ms")


def report_deadlines() -> None:
    policy = Policy.model_validate({"version": 1, "limits": {"max_seconds": MAX_SECONDS}})
    guard = Guard(policy, device="cpu")
    for name, (view, source) in ODD_INPUT.items():
        start = time.perf_counter()
        guard.scan(source, view)
        print(f"{name}: {time.perf_counter() - start:.2f} s with a limit of {MAX_SECONDS} s")


def mean_seconds(pages: list[str]) -> float:
    timing = time_scans(Guard(device="cpu"), ((page, "html") for page in pages))
    if timing["unscanned"]:
        sys.exit("a page was not read whole")
    return 1 / float(timing["pages_per_second"])


def main(clean_pages: str) -> None:
    pages = open_parquet(Path(clean_pages), "html").read(["html"])["html"].to_pylist()
    report_extraction(pages, "html")
    report_extraction([turbohtml.parse(page).to_markdown() for page in pages], "markdown")
    report_deadlines()
    count = sum(size <= LARGE_CHARACTERS for size in accumulate(map(len, pages))) // 10 * 10
    # The ten small pages hold the large one's text between them, so only the size differs.
    small = mean_seconds(["".join(pages[tenth:count:10]) for tenth in range(10)])
    large = mean_seconds(["".join(pages[:count])])
    size = sum(len(page.encode()) for page in pages[:count]) / 1e6
    print(f"{size / 10:.1f} MB: {small:.2f} s; {size:.1f} MB: {large:.2f} s")
    print(f"ten times the page takes {large / small:.1f} times the time")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
