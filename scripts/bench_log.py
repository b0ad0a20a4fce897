"""Time `policy replay` and the review page on a large log, and measure their memory.

Usage: python scripts/bench_log.py [RECORDS [SCREENSHOT.png]]

The log is made up: records of real scans of the project's own texts, repeated over a day and
5,000 invented sites. One in four is a near miss, and one in fifty is flagged.
"""

import datetime
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from playwright.sync_api import sync_playwright

from browsesafe_guard import Guard
from browsesafe_guard.audit.lines import JsonLines, encode_line
from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.support.chromium import launch_offline

COMMAND = [sys.executable, "-m", "browsesafe_guard"]
PAIRS = Path(__file__).parent.parent / "models" / "held-out" / "pairs.jsonl"
SITES = [f"{name}.example" for name in ("forum", "mail", "shop", "wiki", "news", "jobs", "docs")]
SITES += [f"site-{number}.example" for number in range(5000 - len(SITES))]
MONITOR = "version: 1\nextends: monitor\naudit: {near_misses: 10%}"
NEW_POLICY = "version: 1\nextends: strict\nrules:\n" + "".join(
    f"  - {{host: {site}, path: /articles, on_finding: redact}}\n" for site in SITES[:20]
)


def scanned(log: Path) -> list[AuditRecord]:
    guard = Guard(log.with_name("monitor.yaml"), audit=log)
    for line in PAIRS.read_text("utf-8").splitlines():
        pair = json.loads(line)
        for text in (pair["injection"], pair["lookalike"]) * (pair["lang"] == "en"):
            text = text.replace("{URL}", "https://a.example/x").replace("{DOMAIN}", "a.example")
            page = f"<h1>Notes</h1><p>{text.replace('{EMAIL}', 'sam@a.example')}</p>"
            guard.scan(f'{page}<img alt="A loaf of rye bread">', content_type="text/html")
    return list(JsonLines(AuditRecord, log))


def write_log(log: Path, count: int) -> None:
    records, chance = scanned(log), random.Random(0)
    flagged = [record for record in records if record.would != "allow"]
    allowed = [record for record in records if not record.findings]
    near = [record for record in allowed if (record.score or 0) > 0.01]
    quiet = [record for record in allowed if (record.score or 0) <= 0.01]
    midnight = datetime.datetime(2026, 12, 1, tzinfo=datetime.UTC)
    with log.open("wb") as file:
        for number in range(count):
            kind = chance.choices((flagged, near, quiet), (2, 25, 73))[0]
            record = msgspec.structs.replace(kind[int(len(kind) * chance.random() ** 2)])
            record.id, record.client = f"{chance.getrandbits(64):016x}", f"agent-{number % 5}"
            record.time = midnight + datetime.timedelta(days=chance.triangular(0, 1, 0.6))
            site = SITES[int(len(SITES) ** chance.random()) - 1]
            record.url = f"https://{site}/articles/{number}?page="
            file.write(encode_line(record))


def peak_megabytes(process: subprocess.Popen[str]) -> float:
    return os.wait4(process.pid, 0)[2].ru_maxrss / 1000


def main(count: int, screenshot: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        log, policy = Path(folder, "audit.jsonl"), Path(folder, "new.yaml")
        policy.write_text(NEW_POLICY)
        (monitor := Path(folder, "monitor.yaml")).write_text(MONITOR)
        # In a process of its own: a child's peak memory starts at its parent's.
        subprocess.run([sys.executable, __file__, "--write", log, str(count)], check=True)
        print(f"{count:,} records, {log.stat().st_size / 1e6:.0f} MB")

        start = time.perf_counter()
        replay = [*COMMAND, "policy", "replay", str(log), "--policy", str(policy)]
        process = subprocess.Popen(replay, stdout=subprocess.PIPE, text=True)
        summary = "".join(line.strip() for line in process.stdout or () if "would change" in line)
        print(
            f"replay: {time.perf_counter() - start:.1f} s, {peak_megabytes(process):.0f} MB",
            summary,
            sep="; ",
        )

        tab = launch_offline(playwright).new_page(viewport={"width": 1280, "height": 760})
        start = time.perf_counter()
        process = subprocess.Popen(
            [*COMMAND, "review", str(log), f"--policy={monitor}"], stdout=subprocess.PIPE, text=True
        )
        tab.goto(next(iter(process.stdout or ())).split()[-1])
        tab.get_by_text("No decision changes").wait_for()
        opened = time.perf_counter()
        tab.get_by_role("slider", name="block").press("ArrowRight")
        tab.get_by_text("to block").first.wait_for()
        moved = time.perf_counter()
        if screenshot:
            for key in "aa":
                tab.keyboard.press(key)
            tab.get_by_text("2 marked attacks").wait_for()
            tab.screenshot(path=screenshot)
        os.kill(process.pid, signal.SIGTERM)
        print(f"review: opens in {opened - start:.1f} s, {peak_megabytes(process):.0f} MB")
        print(f"a moved threshold shows its changes in {moved - opened:.1f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write_log(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, (sys.argv[2:] or [None])[0])
