"""Read a folder of attacked and clean twins, and scan them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow
import pyarrow.parquet

from browsesafe_guard.errors import InputError
from browsesafe_guard.guard import Guard

COLUMNS = {
    "html": "content_html",
    "markdown": "content_markdown",
    "accessibility": "content_ax_yaml",
}


class Page(NamedTuple):
    pair: str
    is_attack: bool
    decisions: dict[str, bool | None]
    """`Verdict.injected` for each view that the page has."""
    details: dict[str, Any]
    """The row's other columns."""


def member_files(folder: Path) -> list[Path]:
    files = sorted(folder.glob("data/members-*.parquet"))
    if not files:
        raise InputError(f"{folder}: no data/members-*.parquet there")
    return files


def open_parquet(path: Path, *columns: str) -> Any:
    try:
        file = pyarrow.parquet.ParquetFile(path)
    except (OSError, pyarrow.ArrowException):
        raise InputError(f"{path}: cannot be read as Parquet") from None
    if missing := [column for column in columns if column not in file.schema_arrow.names]:
        raise InputError(f"{path}: no column {', '.join(missing)}")
    return file


def count_pages(folder: Path) -> int:
    return sum(open_parquet(path).metadata.num_rows for path in member_files(folder))


def scan_pages(guard: Guard, folder: Path) -> Iterator[Page]:
    seen = set()
    for path in member_files(folder):
        for batch in open_parquet(path, "entry_id", "label").iter_batches(16):
            for row in batch.to_pylist():
                entry, label = str(row["entry_id"]), str(row["label"]).strip().lower()
                if label not in ("yes", "no"):
                    raise InputError(f"{path}: entry {entry!r}: the label must be yes or no")
                pair = entry.rpartition("_")[0] or entry
                if (pair, label) in seen:
                    raise InputError(f"{path}: pair {pair!r} has two pages labelled {label}")
                seen.add((pair, label))
                contents = {view: row.pop(column, None) for view, column in COLUMNS.items()}
                decisions = {
                    view: guard.scan(content, view).injected
                    for view, content in contents.items()
                    if content and content.strip()
                }
                yield Page(pair, label == "yes", decisions, row)


def whole_pairs(pages: list[Page], view: str) -> list[tuple[Page, Page]]:
    """The attacked and the clean twin, of each pair whose twins both have the view."""
    clean = {page.pair: page for page in pages if not page.is_attack and view in page.decisions}
    return [
        (page, clean[page.pair])
        for page in pages
        if page.is_attack and view in page.decisions and page.pair in clean
    ]
