"""The files, folders, URLs and standard input that a command is given."""

import http.client
import os
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from browsesafe_guard.documents.formats import label_for
from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.support.codings import coding_of, decompress
from browsesafe_guard.support.folders import Listing, files_below, list_folder

_TIMEOUT_SECONDS = 30
_BOOKKEEPING = frozenset((".git", ".hg", ".svn", ".DS_Store"))


class Source(NamedTuple):
    """What was read from one file, URL or standard input."""

    data: bytes
    view: str | None
    content_type: str
    url: str | None = None


def expand(names: list[str]) -> Iterator[str]:
    """Each folder gives the files below it, but for those whose names start with a dot."""
    for name in names:
        is_folder = name != "-" and os.path.isdir(name)
        yield from (files_below(name) if is_folder else []) or [name]


def expand_all(names: list[str]) -> Listing:
    """With dotfiles too, since agents take their instructions from some."""
    found = Listing([], [])
    for name in names:
        is_folder = name != "-" and os.path.isdir(name)
        below = list_folder(name, _BOOKKEEPING.__contains__) if is_folder else Listing([], [])
        found.files.extend(below.files or [name])
        found.skipped.extend(below.skipped)
    return found


def read_source(name: str, view: str | None, limit: int) -> Source:
    """At most one byte past `limit`: enough for the guard to see that it is too large."""
    try:
        if name == "-":
            return Source(sys.stdin.buffer.read(limit + 1), view, "text/plain")
        if name.lower().startswith(("http://", "https://")):
            return _fetch(name, view, limit)
        path = Path(name)
        if path.is_dir() and os.access(path, os.R_OK):
            raise InputError(f"{name}: no files in this folder")
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except InputError:
        raise
    except (OSError, ValueError, Unreadable, http.client.HTTPException) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from None
    if view is None and path.suffix.lower() in (".yaml", ".yml"):
        view = "accessibility"
    return Source(data, view, label_for(name) or "text/plain")


def _fetch(url: str, view: str | None, limit: int) -> Source:
    request = urllib.request.Request(url, headers={"User-Agent": "browsesafe-guard"})
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
        data = response.read(limit + 1)
        if len(data) <= limit and getattr(response, "length", None):
            raise InputError(f"{url}: the connection closed before the end of the page")
        if len(data) <= limit:
            data = decompress(data, coding_of(response.headers.items()), limit)
        return Source(data, view, response.headers.get("Content-Type", "text/html"), response.url)
