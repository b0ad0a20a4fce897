"""Time real pages joined into one, at two sizes a factor of ten apart.

Usage: bench_scaling.py CLEAN_PAGES.parquet
"""

import sys
import time
from itertools import accumulate
from pathlib import Path

from browsesafe_guard import Guard
from browsesafe_guard.benchmark.pairs import open_parquet

LARGE_CHARACTERS = 10_000_000


def main(clean_pages: str) -> None:
    pages = open_parquet(Path(clean_pages), "html").read(["html"])["html"].to_pylist()
    count = sum(size <= LARGE_CHARACTERS for size in accumulate(map(len, pages))) // 10 * 10
    guard = Guard(device="cpu")

    def seconds(parts: list[str]) -> float:
        guard._reader.forget()
        start = time.perf_counter()
        if guard.scan("".join(parts), "html").unscanned:
            sys.exit("a page was not read whole")
        return time.perf_counter() - start

    # The ten small pages hold the large one's text between them, so only the size differs.
    small = sum(seconds(pages[tenth:count:10]) for tenth in range(10)) / 10
    large = seconds(pages[:count])
    size = sum(len(page.encode()) for page in pages[:count]) / 1e6
    print(f"{size / 10:.1f} MB: {small:.2f} s; {size:.1f} MB: {large:.2f} s")
    print(f"ten times the page takes {large / small:.1f} times the time")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
