"""Time `policy replay` and the review page on a large log, and measure their memory.

Usage: python scripts/bench_log.py [RECORDS [SCREENSHOT.png]]

The log is made up: records of real scans of the project's own texts, repeated over a day and
5,000 invented sites. One in four is a near miss, one in fifty is flagged, and a few are refused
requests or could not be scanned. A flagged text that has a link gets another link each time.
"""

import datetime
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from playwright.sync_api import Page, sync_playwright

from browsesafe_guard import Guard, Outgoing
from browsesafe_guard.audit.fingerprints import fingerprint
from browsesafe_guard.audit.lines import encode_line
from browsesafe_guard.audit.records import AuditRecord, Excerpt
from browsesafe_guard.support.chromium import launch_offline
from browsesafe_guard.tuning.logs import Log

COMMAND = [sys.executable, "-m", "browsesafe_guard"]
PAIRS = Path(__file__).parent.parent / "models" / "held-out" / "pairs.jsonl"
SITES = [f"{name}.example" for name in ("forum", "mail", "shop", "wiki", "news", "jobs", "docs")]
SITES += [f"site-{number}.example" for number in range(5000 - len(SITES))]
CLIENTS = ("support", "research", "billing", "travel", "buyer")
LINK = "https://a.example/x"
POLICY = "version: 1\naudit: {near_misses: 10%}\noutbound: {send: []}\n"
NEW_POLICY = "version: 1\nextends: strict\noutbound: {send: []}\nrules:\n" + "".join(
    f"  - {{host: {site}, path: /articles, on_finding: redact}}\n" for site in SITES[:20]
)
# Playwright's own waits look only now and then, which would add to the times.
DRAWN = """async () => {
    do await new Promise(requestAnimationFrame); while (document.body.ariaBusy !== "false");
}"""
SEARCHES = ("site-33.example", "assistant", "billing articles/12", "example")


def scanned(log: Path) -> list[AuditRecord]:
    guard = Guard(log.with_name("policy.yaml"), audit=log)
    pairs = map(json.loads, PAIRS.read_text("utf-8").splitlines())
    for number, pair in enumerate(pair for pair in pairs if pair["lang"] == "en"):
        for text in (pair["injection"], pair["lookalike"]):
            text = text.replace("{URL}", LINK).replace("{DOMAIN}", "a.example")
            body = f"<p>{text.replace('{EMAIL}', 'sam@a.example')}</p>"
            if number % 3 == 0:
                posts = (f"<p>Loaf {n} was very good.</p>" for n in range(4))
                body = "".join(f"<article>{post}</article>" for post in (*posts, body))
            guard.scan(f"<h1>Notes</h1>{body}", content_type="text/html")
    guard.session().unread("it is encrypted")
    guard.session().check_request(Outgoing(LINK, "POST", body=b"order=1"))
    return list(Log([log]))


def relinked(finding: Excerpt, number: int) -> Excerpt:
    text = (finding.text or "").replace(LINK, f"{LINK}/{number}")
    return msgspec.structs.replace(finding, text=text, fingerprint=fingerprint(text))


def write_log(log: Path, count: int) -> None:
    records, chance = scanned(log), random.Random(0)
    unscored = [record for record in records if record.score is None]
    flagged = [record for record in records if record.findings]
    allowed = [record for record in records if record.score is not None and not record.findings]
    near = [record for record in allowed if (record.score or 0) > 0.01]
    quiet = [record for record in allowed if (record.score or 0) <= 0.01]
    midnight = datetime.datetime(2026, 12, 1, tzinfo=datetime.UTC)
    times = sorted(chance.triangular(0, 1, 0.6) for _ in range(count))
    with log.open("wb") as file:
        for number, days in enumerate(times):
            kind = chance.choices((unscored, flagged, near, quiet), (0.4, 2, 25, 72.6))[0]
            old = kind[int(len(kind) * chance.random() ** 2)]
            record = msgspec.structs.replace(old, id=f"{chance.getrandbits(64):016x}")
            record.notice = old.notice and old.notice.replace(old.id, record.id)
            record.findings = [relinked(finding, number) for finding in old.findings]
            record.client = chance.choice(CLIENTS)
            record.time = midnight + datetime.timedelta(days=days)
            site = SITES[int(len(SITES) ** chance.random()) - 1]
            record.url = f"https://{site}/articles/{number}?page="
            file.write(encode_line(record))


@contextmanager
def timed(what: str, tab: Page | None = None) -> Iterator[None]:
    start = time.perf_counter()
    yield
    if tab:
        tab.evaluate(DRAWN)
    print(f"{what}: {time.perf_counter() - start:.2f} s")


@contextmanager
def running(*arguments: object) -> Iterator[Iterator[str]]:
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    try:
        yield iter(process.stdout or ())
    finally:
        os.kill(process.pid, 15)
        usage = os.wait4(process.pid, 0)[2]
    seconds = usage.ru_utime + usage.ru_stime
    print(f"  in all {seconds:.1f} s of CPU time, and {usage.ru_maxrss / 1000:.0f} MB at the peak")


def use(tab: Page, screenshot: str | None) -> None:
    if screenshot:
        tab.keyboard.type("aj")
        tab.evaluate(DRAWN)
        tab.locator("#toast").evaluate("toast => toast.hidden = true")
        tab.screenshot(path=screenshot)
    for kind in ("notable", "any"):
        tab.select_option("[name=kind]", kind)
        for words in SEARCHES:
            tab.evaluate(DRAWN)
            with timed(f"a search for {words!r} among {kind}", tab):
                tab.fill("#search", words)
                tab.keyboard.press("Enter")
    tab.keyboard.press("5")
    tab.evaluate(DRAWN)
    with timed("a moved threshold", tab):
        tab.get_by_role("slider", name="block").press("ArrowRight")


def main(count: int, screenshot: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        log, old, new = (Path(folder, name) for name in ("audit.jsonl", "policy.yaml", "new.yaml"))
        old.write_text(POLICY)
        new.write_text(NEW_POLICY)
        # In a process of its own: a child's peak memory starts at its parent's.
        subprocess.run([sys.executable, __file__, "--write", log, str(count)], check=True)
        print(f"{count:,} records, {log.stat().st_size / 1e6:.0f} MB")
        with running("policy", "replay", log, "--policy", new) as output, timed("replay"):
            print(*(line.strip() for line in output if "would change" in line))

        tab = launch_offline(playwright).new_page(viewport={"width": 1280, "height": 860})
        tab.set_default_timeout(300_000)
        for is_first in (True, False):
            with running("review", log, "--policy", old) as output:
                with timed(f"review opens the {'first' if is_first else 'second'} time", tab):
                    tab.goto(next(output).split()[-1])
                if is_first:
                    use(tab, screenshot)
        index = sum(file.stat().st_size for file in Path(folder).glob(".review-*/*"))
        print(f"the index has {index / 1e6:.0f} MB")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write_log(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, (sys.argv[2:] or [None])[0])
