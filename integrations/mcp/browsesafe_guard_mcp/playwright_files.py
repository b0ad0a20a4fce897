"""Playwright's MCP server answers with links to files, which a client opens without the guard."""

import mimetypes
import re
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

from browsesafe_guard.toolcalls import Blocked, ResultChecker

_FILE_LINK = re.compile(r"^(?=.*\)$)- \[(?P<title>.*)\]\((?P<path>.*)\)$", re.MULTILINE)
_DOWNLOAD = re.compile(r'^(?=.*"$)- Downloaded file .* to "(?P<path>[^"]*)"$', re.MULTILINE)
_CONSOLE_LINK = re.compile(
    r"^(?P<label>- New console entries: )(?P<path>.{1,4096})"
    r"#L(?P<first>[1-9]\d{0,8})(?:-L(?P<last>\d{1,9}))?$",
    re.MULTILINE,
)
_GENERATED_NAME = re.compile(r"[\w-]+-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-\d{3}Z(?:-\d+)?\.\w+")
# Saved for people. Nothing reads them, and a notice in their place would only destroy them.
_VIDEOS = (".webm", ".mp4")
_OWN_FOLDER = ".playwright-mcp"
_SETTLED_SECONDS = 1
_LONGEST_PATH = 4096
_NOT_FOUND = "the guard cannot reach the file that the server wrote"


class Workspace:
    """Where one client's server writes. A page can forge a link to any file, and must not get one
    of the user's own rewritten. So only what the server has evidently made is ever changed."""

    def __init__(self, *, is_reachable: bool) -> None:
        self.root, self.is_reachable = Path(), is_reachable
        self.output_folders: set[Path] = set()
        self._since = time.time() - _SETTLED_SECONDS  # the clock of files is coarse
        self._checked: dict[Path, int] = {}

    def resolve(self, link: object) -> Path | None:
        if not isinstance(link, str) or "\0" in link or len(link) > _LONGEST_PATH:
            return None
        return (self.root / link).resolve()

    def has(self, path: Path) -> bool:
        with suppress(OSError):
            return self.is_reachable and path.is_file()
        return False

    def is_download(self, path: Path) -> bool:
        is_in_place = path.parent in self.output_folders or path.parent.name == _OWN_FOLDER
        return is_in_place and path.stat().st_mtime > self._since

    def note_checked(self, path: Path) -> None:
        self._checked[path] = path.stat().st_mtime_ns

    def unreported(self) -> list[Path]:
        """The server forgets to mention a download if the tab moves on before the next result."""
        folder = self.resolve(_OWN_FOLDER)
        return [
            path
            for path in (folder.glob("*") if folder and self.is_reachable else ())
            if not _GENERATED_NAME.match(path.name) and path.suffix.lower() not in _VIDEOS
            if self.has(path) and not path.is_symlink()
            if self._since < path.stat().st_mtime < time.time() - _SETTLED_SECONDS
            if self._checked.get(path) != path.stat().st_mtime_ns
        ]


class LinkedFiles:
    """The files that one result links to."""

    def __init__(
        self, checker: ResultChecker, url: str | None, workspace: Workspace, asked: object
    ) -> None:
        self._checker, self._url, self._workspace = checker, url, workspace
        self._asked_for = workspace.resolve(asked)
        self.refusal: Blocked | None = None

    def check(self, text: str) -> str:
        """Leaves each file with what the agent may read, and gives the text with safe links."""
        text = _FILE_LINK.sub(self._check_link, text)
        text = _CONSOLE_LINK.sub(self._check_console, text)
        text = _DOWNLOAD.sub(self._check_download, text)
        for path in self._workspace.unreported():
            with suppress(Blocked):
                self._check_saved(path)
        return text

    def _check_link(self, link: re.Match[str]) -> str:
        path = self._servers_file(link["path"])
        if path is None or path.suffix.lower() in _VIDEOS:
            return link[0]
        if not self._workspace.has(path):
            return self._missing(link)
        if path != self._asked_for:
            self._workspace.output_folders.add(path.parent)
        try:
            if link["title"] == "Snapshot":
                self._check_snapshot(path)
            else:
                media_type = mimetypes.guess_type(path.name)[0] or "text/plain"
                is_text = not media_type.startswith(("image/", "application/pdf"))
                self._check_saved(path, self._url, media_type + "; charset=utf-8" * is_text)
        except Blocked as notice:
            self.refusal = notice
        return link[0]

    def _check_snapshot(self, path: Path) -> None:
        checked = text = path.read_bytes().decode(errors="replace")
        try:
            checked = self._checker.text(text, self._url, "accessibility")
        except Blocked as notice:
            checked = str(notice)
            raise
        finally:
            if checked != text:
                path.write_bytes(checked.encode())
            self._workspace.note_checked(path)

    def _check_saved(self, path: Path, url: str | None = None, label: str | None = None) -> None:
        try:
            self._checker.saved(path, url, label)
        finally:
            self._workspace.note_checked(path)

    def _check_download(self, line: re.Match[str]) -> str:
        """It costs the page nothing. It has no URL, since it may be from any site."""
        path = self._workspace.resolve(line["path"])
        if path is None or not self._workspace.has(path) or not self._workspace.is_download(path):
            return self._missing(line)
        try:
            self._check_saved(path)
        except Blocked as notice:
            return f"- A file was downloaded, and is withheld. {notice}"
        return line[0]

    def _check_console(self, link: re.Match[str]) -> str:
        """The page goes on adding to its log, so the link is moved to a copy of the lines."""
        path = self._servers_file(link["path"])
        if path is None:
            return link[0]
        if not self._workspace.has(path):
            return self._missing(link)
        first, last = int(link["first"]), int(link["last"] or link["first"])
        with path.open("rb") as log:
            lines = b"".join(islice(log, first - 1, last)).decode(errors="replace")
        try:
            lines = self._checker.text(lines, self._url, "text")
        except Blocked as notice:
            lines = str(notice)
        suffix = f".L{first}-L{last}.log"
        path.with_suffix(suffix).write_bytes(lines.encode())
        return link["label"] + link["path"].removesuffix(path.suffix) + suffix

    def _servers_file(self, link: str) -> Path | None:
        path = self._workspace.resolve(link)
        is_servers = path and (path == self._asked_for or _GENERATED_NAME.fullmatch(path.name))
        return path if is_servers else None

    def _missing(self, link: re.Match[str]) -> str:
        try:
            self._checker.unread(_NOT_FOUND, self._url)
        except Blocked as notice:
            return f"- {notice}"
        return link[0]
