"""Time the refusal of hostile containers, and workbooks and mailboxes of two sizes.

Usage: bench_documents.py. It needs the [dev] extra, and Linux for the figures of memory.
"""

import gzip
import io
import json
import random
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from email.message import EmailMessage
from pathlib import Path

from browsesafe_guard import Guard

WORDS = ("rye", "spelt", "flour", "oven", "ferry", "pier", "invoice", "order", "price", "loaf")


def zipped(members: dict[str, bytes], times: int = 1) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            with archive.open(name, "w") as member:
                for _ in range(times):
                    member.write(data)
    return file.getvalue()


def nested(levels: int, copies: int, data: bytes) -> bytes:
    for _ in range(levels):
        data = zipped({f"{n}.zip": data for n in range(copies)})
    return data


def mail_of_parts(parts: int) -> bytes:
    head = b"From: a@shop.test\nContent-Type: multipart/mixed; boundary=b\n\n"
    return head + b"--b\nContent-Type: text/plain\n\nRye\n" * parts


def sentences(count: int, words: int) -> Iterator[str]:
    """No two are alike, so that the cache of scores is of no help."""
    chance = random.Random(count)
    for _ in range(count):
        yield f"The {' '.join(chance.choices(WORDS, k=words))} came at {chance.randrange(9999)}."


def workbook(rows: int) -> bytes:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Orders")
    for number, sentence in enumerate(sentences(rows, 5)):
        sheet.append([number, WORDS[number % len(WORDS)], sentence, number * 0.25, f"=A{number}*2"])
    book.save(file := io.BytesIO())
    return file.getvalue()


def mailbox(mails: int) -> bytes:
    written = []
    for number, sentence in enumerate(sentences(mails, 40)):
        mail = EmailMessage()
        mail["From"], mail["Subject"] = f"buyer{number}@shop.test", f"Order {number}"
        mail.set_content(sentence, cte="base64")
        written.append(b"From shop Mon Jan  4 09:00:00 2027\n" + bytes(mail))
    return b"\n".join(written)


HOSTILE: dict[str, Callable[[], bytes]] = {
    "zip bomb of 500 MB": lambda: zipped({"a": bytes(10**6)}, 500),
    "zip bomb of 16 files on 5 levels": lambda: nested(5, 16, bytes(10**6)),
    "gzip bomb of 10 GB": lambda: gzip.compress(bytes(10**7)) * 1000,
    "zip nested 1,000 deep": lambda: nested(1000, 1, b"Rye"),
    "mail with 100,000 parts": lambda: mail_of_parts(100_000),
}
ORDINARY = {"workbook": (workbook, 1000, "rows"), "mailbox": (mailbox, 100, "mails")}


def scan(path: str) -> None:
    guard, data = Guard(device="cpu"), Path(path).read_bytes()
    guard.scan(zipped({"warm.txt": b"This loads the code that opens containers."}), "text")
    start, cpu = time.perf_counter(), time.process_time()
    verdict = guard.scan(data, content_type="application/octet-stream")
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(json.dumps([seconds, cpu, int(peak) / 1000, verdict.unscanned]))


def measured(data: bytes) -> tuple[float, float, float, list[str]]:
    """In a new process, whose peak memory is then this scan's, with the model's."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data)
        return tuple(json.loads(subprocess.check_output([sys.executable, __file__, file.name])))


def main() -> None:
    for name, make in HOSTILE.items():
        seconds, cpu, peak, unscanned = measured(make())
        print(f"{name}: {seconds:.2f} s ({cpu:.2f} s of CPU), {peak:.0f} MB: {unscanned}")
    for name, (make_of, size, unit) in ORDINARY.items():
        small, large = (measured(make_of(count)) for count in (size, 10 * size))
        if small[3] or large[3]:
            sys.exit(f"a {name} was not read whole")
        print(
            f"{name} of {size} {unit}: {small[0]:.2f} s; of {10 * size}: {large[0]:.2f} s;"
            f" {large[0] / small[0]:.1f} times the time, {large[1] / small[1]:.1f} times the CPU"
        )


if __name__ == "__main__":
    scan(sys.argv[1]) if sys.argv[1:] else main()
