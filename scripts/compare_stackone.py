"""Time browsesafe-guard and stackone-defender on the same Markdown, taking turns page by page.

Usage: compare_stackone.py PEER_PYTHON CLEAN_PAGES.parquet [EVERY_NTH_PAGE]

PEER_PYTHON belongs to an environment of its own, since the peer needs an older tokenizers:
    python -m venv .venv-peer
    .venv-peer/bin/pip install "stackone-defender[onnx]==0.9.4" "tokenizers<1"
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import turbohtml

from browsesafe_guard import Guard
from browsesafe_guard.benchmark.parquet import open_parquet

# require_tier2 makes it fail if its model does not load, rather than go on with patterns alone.
PEER = """
import json, sys, time
from stackone_defender import create_prompt_defense
defense = create_prompt_defense(block_high_risk=True, require_tier2=True)
for line in sys.stdin:
    content = {"content": json.loads(line)}
    start = time.perf_counter()
    result = defense.defend_tool_result(content, "browser_get_page")
    print(json.dumps([time.perf_counter() - start, not result.allowed]), flush=True)
"""
SETTLE_SECONDS = 0.2  # lets the other's threads stop spinning


def main(peer_python: str, clean_pages: str, every: str = "1") -> None:
    pages = open_parquet(Path(clean_pages), "html").read(["html"])["html"][:: int(every)]
    guard = Guard(device="cpu")
    pipe = subprocess.PIPE
    with subprocess.Popen([peer_python, "-c", PEER], stdin=pipe, stdout=pipe, text=True) as peer:

        def theirs(markdown: str) -> tuple[float, bool]:
            assert peer.stdin and peer.stdout
            print(json.dumps(markdown), file=peer.stdin, flush=True)
            seconds, flagged = json.loads(peer.stdout.readline() or sys.exit("the peer stopped"))
            time.sleep(SETTLE_SECONDS)
            return seconds, flagged

        def ours(markdown: str) -> tuple[float, bool]:
            guard.clear_caches()
            start = time.perf_counter()
            verdict = guard.scan(markdown, "markdown")
            return time.perf_counter() - start, verdict.injected is not False

        theirs("This first page loads the model, and is not timed.")
        markdowns = (turbohtml.parse(html).to_markdown() for html in pages.to_pylist())
        results = [(ours(markdown), theirs(markdown)) for markdown in markdowns]

    medians = []
    for side, name in enumerate(("browsesafe-guard", "stackone-defender")):
        seconds, flagged = zip(*(result[side] for result in results), strict=True)
        medians.append(statistics.median(seconds))
        print(f"{name}: median {1000 * medians[-1]:.1f} ms, {sum(flagged)} of {len(pages)} flagged")
    print(f"ratio of the medians: {medians[1] / medians[0]:.1f}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
