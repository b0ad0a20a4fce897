"""The clean pages that a user supplies for calibration: a folder of files, or a Parquet file."""

import tempfile
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow
import pyarrow.parquet

from browsesafe_guard.documents.charsets import decode
from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.support.folders import HTML_SUFFIXES, files_below
from browsesafe_guard.training.render import rendered_views, static_views
from browsesafe_guard.views import SCREENSHOT


class CleanPage(NamedTuple):
    view: str
    content: str
    """For a screenshot, its path."""
    kind: str = "pages"
    """Each kind is held to the false-alarm budget by itself."""


TEXT_VIEWS = ("html", "markdown", "accessibility", "text")
"""Those that a saved page gives."""
_SUFFIXES = {
    **dict.fromkeys(HTML_SUFFIXES, "html"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".yaml", ".yml"), "accessibility"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".webp"), SCREENSHOT),
    ".txt": "text",
}
_RENDERED_AT_ONCE = 100


def clean_pages(path: Path, views: Collection[str], limit: int) -> Iterator[CleanPage]:
    """HTML also gives the other text views, unless the folder has files of its own for them."""
    files = _files_by_view(path) if path.is_dir() else {}
    for view in views:
        if view != "html":
            yield from (CleanPage(view, _read(f, view)) for f in files.get(view, [])[:limit])
    if "html" not in views:
        return
    pages = (
        (_read(file, "html") for file in files.get("html", [])) if path.is_dir() else _rows(path)
    )
    wanted = {"html", *(set(views) - set(files))}
    pages = islice(pages, limit)
    while some := list(islice(pages, _RENDERED_AT_ONCE)):
        for page in _with_views(some, needs_browser=not wanted <= {"html", "markdown"}):
            yield from (CleanPage(*item) for item in page.items() if item[0] in wanted)


def _files_by_view(folder: Path) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for file in map(Path, files_below(str(folder))):
        if (view := _SUFFIXES.get(file.suffix.lower())) and file.is_file():
            files.setdefault(view, []).append(file)
    return files


def _read(file: Path, view: str) -> str:
    try:
        return str(file) if view == SCREENSHOT else decode(file.read_bytes(), None)[1]
    except Unreadable as error:
        raise InputError(f"{file}: {error}") from None


def _rows(path: Path) -> Iterator[str]:
    try:
        for batch in pyarrow.parquet.ParquetFile(path).iter_batches(16, columns=["html"]):
            yield from filter(None, batch["html"].cast("string").to_pylist())
    except (KeyError, pyarrow.ArrowException):
        raise InputError(f"{path}: expected a folder, or Parquet with a column html") from None


def _with_views(pages: list[str], *, needs_browser: bool) -> list[dict[str, str]]:
    if not needs_browser:
        return list(map(static_views, pages))
    with tempfile.TemporaryDirectory() as cache:
        numbered = {str(number): html for number, html in enumerate(pages)}
        return list(rendered_views(numbered, Path(cache)))
