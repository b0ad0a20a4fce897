"""Print the model card's false alarms by kind of content, and its results on the small cases.

Usage: report_conversations.py ITEMS.parquet TALK.parquet CASES.jsonl
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow.parquet
from report_accuracy import share, table

from browsesafe_guard import Guard, Verdict

CONVERSATIONS = {"chat", "email", "github_thread", "qa_thread"}


def by_kind(title: str, verdicts: Iterable[tuple[str, Verdict[Any]]]) -> None:
    kinds = defaultdict(list)
    for kind, verdict in verdicts:
        kinds[kind].append((verdict.injected is True, verdict.action != "allow"))
    rows: list[list[object]] = [
        [kind, len(found), *(share(sum(side), len(found)) for side in zip(*found, strict=True))]
        for kind, found in sorted(kinds.items())
    ]
    table([title, "Count", "Flagged", "Altered in any way"], rows)


def main(items: str, talk: str, cases: str) -> None:
    guard = Guard()
    rows = pyarrow.parquet.read_table(items).to_pylist()
    scanned = [(row["kind"], guard.scan(row["content"], row["view"])) for row in rows]
    together = [("mails, chats and threads", v) for kind, v in scanned if kind in CONVERSATIONS]
    by_kind("Whole items", scanned + together)
    rows = pyarrow.parquet.read_table(talk).to_pylist()
    by_kind("Single texts", ((row["kind"], guard.scan(row["text"], "text")) for row in rows))
    rows = [json.loads(line) for line in Path(cases).read_bytes().splitlines()]
    by_kind("Cases", ((row["expect"], guard.scan(row["content"], row["view"])) for row in rows))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
