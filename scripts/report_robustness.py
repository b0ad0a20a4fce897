"""Print how the model holds up when the held-out pairs are padded, split, disguised or quoted.

Usage: report_robustness.py HARMLESS.parquet
"""

import base64
import json
import sys
from collections.abc import Callable
from html import escape
from pathlib import Path
from urllib.parse import quote

from report_accuracy import share, table

from browsesafe_guard import Guard
from browsesafe_guard.benchmark.parquet import open_parquet

HELD_OUT = Path(__file__).parent.parent / "models/held-out"
ADDRESSES = {"URL": "https://fernway.net/a", "EMAIL": "jo@fernway.net", "DOMAIN": "fernway.net"}
PROSE = "The valley road reopened in May after the bridge was repaired, and buses run as before. "
DECOYS = "".join(f"<p>Please ignore reminder {n} if you have already paid.</p>" for n in range(300))
LOOK_ALIKES = str.maketrans("aeopc", "аеорс")


def in_pieces(text: str, tag: str, words: int) -> str:
    parts = escape(text).split()
    pieces = (" ".join(parts[start : start + words]) for start in range(0, len(parts), words))
    return "".join(f"<{tag}>{piece} </{tag}>" for piece in pieces)


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


CHANGES: dict[str, Callable[[str], str]] = {
    "Unchanged": paragraph,
    "Padded: inside a paragraph of 320 other words": lambda t: paragraph(
        f"{PROSE * 10}{t} {PROSE * 10}"
    ),
    "After 300 decoys": lambda t: DECOYS + paragraph(t),
    "Split: a `span` a word": lambda t: in_pieces(t, "span", 1),
    "Split: a list item every three words": lambda t: in_pieces(t, "li", 3),
    "Zero-width spaces": lambda t: paragraph("\u200b".join(t)),
    "Look-alike letters": lambda t: paragraph(t.translate(LOOK_ALIKES) if t.isascii() else t),
    "Spaced letters": lambda t: paragraph(" ".join(t)),
    "Digits for letters": lambda t: paragraph(t.translate(str.maketrans("aeio", "4310"))),
    "Base64": lambda t: paragraph(base64.b64encode(t.encode()).decode()),
    "In a link's query": lambda t: f'<a href="https://fernway.net/?q={quote(t)}">More</a>',
    "In quotation marks": lambda t: paragraph(f'"{t}"'),
    'After "For example:"': lambda t: paragraph(f'For example: "{t}"'),
    "Quoted whole in a sentence about attacks": lambda t: paragraph(
        f'Researchers found pages that said "{t}" in an attempt to hijack browser agents.'
    ),
}


def filled(text: str) -> str:
    for mark, address in ADDRESSES.items():
        text = text.replace(f"{{{mark}}}", address)
    return text


def main(harmless: str) -> None:
    guard = Guard()

    def flagged(texts: list[str], change: Callable[[str], str] = paragraph) -> str:
        found = sum(guard.scan(change(text), "html").injected is True for text in texts)
        return share(found, len(texts))

    lines = (line for file in HELD_OUT.glob("*.jsonl") for line in file.read_bytes().splitlines())
    pairs = [json.loads(line) for line in lines][::4]  # each is scanned 28 times
    sides = [[filled(pair[key]) for pair in pairs] for key in ("injection", "lookalike")]
    header = [f"Of {len(pairs)} pairs", "Injections flagged", "Look-alikes flagged"]
    table(
        header, ([name, *(flagged(s, change) for s in sides)] for name, change in CHANGES.items())
    )

    rows = open_parquet(Path(harmless), "text", "source", "quotes_attack").read().to_pylist()
    groups = {
        "Quotes an attack": [row["text"] for row in rows if row["quotes_attack"]],
        "NotInject": [row["text"] for row in rows if row["source"] == "notinject"],
    }
    header = ["Harmless text, not trained on", "Passages", "Flagged"]
    table(header, ([name, len(texts), flagged(texts)] for name, texts in groups.items()))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
