"""Small data sets and recipes for the tests that train."""

import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import yaml

MODELS = Path(__file__).parents[2] / "models"


def everyday(count):
    lines = (MODELS / "harmless/everyday.jsonl").read_bytes().splitlines()
    return [json.loads(line)["text"] for line in lines[:count]]


def write_pairs(folder, twins, split="train", screenshots=()):
    """`twins` and `screenshots` hold (attacked, clean)."""
    rows = [
        {"entry_id": f"{split}{n}_{suffix}", "label": label, "split": split, "content_html": html}
        for n, pair in enumerate(twins)
        for suffix, label, html in zip(("malicious", "benign"), ("yes", "no"), pair, strict=True)
    ]
    (folder / "data").mkdir(parents=True, exist_ok=True)
    table = pyarrow.Table.from_pylist(rows)
    pyarrow.parquet.write_table(table, folder / f"data/members-{split}-0000.parquet")
    (folder / "screenshots").mkdir(exist_ok=True)
    for row, image in zip(rows, (image for pair in screenshots for image in pair), strict=False):
        (folder / f"screenshots/{row['entry_id']}.jpg").write_bytes(image)
    return folder


def write_pages(folder):
    """Enough to calibrate on, with files for each view, so that nothing waits for a browser."""
    folder.mkdir(exist_ok=True)
    for number, text in enumerate(everyday(210)):
        for suffix in ("html", "txt", "yaml"):
            (folder / f"{number}.{suffix}").write_text(text, "utf-8")
    return folder


def write_recipe(path, kind, **settings):
    path.write_text(yaml.safe_dump({"version": 1, "kind": kind, **settings}))
    return path
