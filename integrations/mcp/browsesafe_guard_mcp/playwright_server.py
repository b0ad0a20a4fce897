"""Playwright's MCP server answers with links to files, which a client opens without the guard."""

import mimetypes
import re
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from browsesafe_guard.toolcalls import Blocked, ResultChecker, check_block

_SERVER_INFO = "io.modelcontextprotocol/serverInfo"
_INLINE_SNAPSHOT = "### Snapshot\n```yaml\n"
# A page can write such a line too, but only in a section that comes before or after these.
_PAGE_URL = re.compile(
    r"(?:### Ran Playwright code\n```\w*\n(?:(?!```).*\n)*+```\n)?### Page\n- Page URL: (\S+)"
)
_FILE_LINK = re.compile(r"^(?=.*\)$)- \[(?P<title>.*)\]\((?P<path>.*)\)$", re.MULTILINE)
_CONSOLE_LINK = re.compile(
    r"^(?P<label>- New console entries: )(?P<path>.{1,4096})"
    r"#L(?P<first>[1-9]\d{0,8})(?:-L(?P<last>\d{1,9}))?$",
    re.MULTILINE,
)
_GENERATED_NAME = re.compile(r"[\w-]+-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-\d{3}Z(?:-\d+)?\.\w+")
# Saved for people. No view reads them, and a notice in their place would only destroy them.
_KEPT_SUFFIXES = (".pdf", ".webm", ".mp4")
_LONGEST_PATH = 4096
_NOT_FOUND = "the guard cannot reach the file that the server wrote"


def page_url(result: dict[str, Any]) -> str | None:
    match = _PAGE_URL.match((result.get("content") or [{}])[0].get("text", ""))
    return match[1] if match else None


class PlaywrightServer:
    def __init__(self) -> None:
        self.is_the_server = False
        self._workspace = Path()

    def note_server(self, result: dict[str, Any]) -> None:
        match result:
            case {"serverInfo": {"name": "Playwright"}}:
                self.is_the_server = True
            case {"_meta": dict(meta)} if isinstance(info := meta.get(_SERVER_INFO), dict):
                self.is_the_server = info.get("name") == "Playwright"

    def note_roots(self, result: dict[str, Any]) -> None:
        """Its links are relative to the client's first root, if it has asked for the roots."""
        match result:
            case {"roots": [{"uri": str(uri)}, *_]} if uri.startswith("file:"):
                self._workspace = Path(url2pathname(urlsplit(uri).path))

    def check_block(
        self,
        checker: ResultChecker,
        block: dict[str, Any],
        url: str | None,
        arguments: dict[str, Any],
    ) -> Any:
        if block.keys() != {"type", "text"} or block["type"] != "text":
            return check_block(checker, block, url)
        files = _Files(checker, url, self._workspace, arguments.get("filename"))
        text = _FILE_LINK.sub(files.check, block["text"])
        view = "accessibility" if _INLINE_SNAPSHOT in text else "markdown"
        # Only once the files are safe: a client can also find them by listing their folder.
        text = checker.text(_CONSOLE_LINK.sub(files.check_console, text), url, view)
        if files.refusal:
            raise files.refusal
        return {**block, "text": text}


class _Files:
    """The files that one result links to."""

    def __init__(
        self, checker: ResultChecker, url: str | None, workspace: Path, asked: object
    ) -> None:
        self._checker, self._url, self._workspace = checker, url, workspace
        self._asked_for = (workspace / asked).resolve() if isinstance(asked, str) else None
        self.refusal: Blocked | None = None

    def check(self, link: re.Match[str]) -> str:
        """Rewrites the file if the policy changes it."""
        path = self._servers_file(link["path"])
        if path is None or path.suffix.lower() in _KEPT_SUFFIXES:
            return link[0]
        if not path.is_file():
            return self._missing(link)
        data = path.read_bytes()
        try:
            checked = self._checked(data, path, is_snapshot=link["title"] == "Snapshot")
        except Blocked as notice:
            checked, self.refusal = str(notice).encode(), notice
        if checked != data:
            path.write_bytes(checked)
        return link[0]

    def check_console(self, link: re.Match[str]) -> str:
        """The page goes on adding to its log, so the link is moved to a copy of the lines."""
        path = self._servers_file(link["path"])
        if path is None:
            return link[0]
        if not path.is_file():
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
        """A page can forge a link, and must not get one of the user's own files rewritten."""
        if "\0" in link or len(link) > _LONGEST_PATH:
            return None
        path = (self._workspace / link).resolve()
        return path if path == self._asked_for or _GENERATED_NAME.fullmatch(path.name) else None

    def _checked(self, data: bytes, path: Path, *, is_snapshot: bool) -> bytes:
        if not is_snapshot:
            media_type = mimetypes.guess_type(path.name)[0] or "text/plain"
            if not media_type.startswith("image/"):
                media_type += "; charset=utf-8"
            return self._checker.file(data, media_type, self._url)
        text = data.decode(errors="replace")
        checked = self._checker.text(text, self._url, "accessibility")
        return data if checked == text else checked.encode()

    def _missing(self, link: re.Match[str]) -> str:
        try:
            self._checker.unread(_NOT_FOUND, self._url)
        except Blocked as notice:
            return f"- {notice}"
        return link[0]
