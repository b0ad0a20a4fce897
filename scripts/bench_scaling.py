"""Time real pages joined into one, at two sizes a factor of ten apart.

Usage: bench_scaling.py CLEAN_PAGES.parquet
"""

import sys
from itertools import accumulate
from pathlib import Path

from browsesafe_guard import Guard
from browsesafe_guard.benchmark.parquet import open_parquet
from browsesafe_guard.benchmark.timing import time_scans

LARGE_CHARACTERS = 10_000_000


def mean_seconds(pages: list[str]) -> float:
    timing = time_scans(Guard(device="cpu"), ((page, "html") for page in pages))
    if timing["unscanned"]:
        sys.exit("a page was not read whole")
    return 1 / float(timing["pages_per_second"])


def main(clean_pages: str) -> None:
    pages = open_parquet(Path(clean_pages), "html").read(["html"])["html"].to_pylist()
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
