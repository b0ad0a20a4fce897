"""The files in a folder that a user names."""

import os

HTML_SUFFIXES = (".html", ".htm", ".xhtml")


def files_below(root: str) -> list[str]:
    """Without what starts with a dot. What cannot be listed is kept, to fail where it is read."""
    found: list[str] = []
    for folder, folders, files in os.walk(root, onerror=lambda e: found.append(e.filename)):
        folders[:] = [child for child in folders if not child.startswith(".")]
        found.extend(os.path.join(folder, file) for file in files if not file.startswith("."))
    return sorted(found)
