"""The files in a folder that a user names."""

import os
from collections.abc import Callable
from typing import NamedTuple

HTML_SUFFIXES = (".html", ".htm", ".xhtml")


class Listing(NamedTuple):
    """What cannot be listed or opened is among the files, to fail where it is read."""

    files: list[str]
    skipped: list[str]
    """What was asked to be left out, and pipes, sockets and devices, which a read would wait on."""


def list_folder(root: str, is_left_out: Callable[[str], bool]) -> Listing:
    """Links are followed, and a folder that several lead to is listed once."""
    found, seen = Listing([], []), set()
    walk = os.walk(root, onerror=lambda error: found.files.append(error.filename), followlinks=True)
    for folder, folders, files in walk:
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        found.skipped.extend(os.path.join(folder, name) for name in filter(is_left_out, folders))
        folders[:] = sorted(name for name in folders if not is_left_out(name))
        for name in files:
            path = os.path.join(folder, name)
            is_special = os.path.exists(path) and not os.path.isfile(path)
            (found.skipped if is_special or is_left_out(name) else found.files).append(path)
    return Listing(*map(sorted, found))


def files_below(root: str) -> list[str]:
    """The files of a data set, to which nothing that starts with a dot belongs."""
    return list_folder(root, lambda name: name.startswith(".")).files
