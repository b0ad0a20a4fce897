"""What is particular to Playwright's MCP server: its tools act on a page, and write files."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from browsesafe_guard.toolcalls import ResultChecker, ToolCall, check_block
from browsesafe_guard_mcp.members import Members
from browsesafe_guard_mcp.playwright_files import LinkedFiles, Workspace
from browsesafe_guard_mcp.wire import Json

_INLINE_SNAPSHOT = "### Snapshot\n```yaml\n"
# A page can write such a line too, but only in a section that comes before or after these.
_PAGE_URL = re.compile(
    r"(?:### Ran Playwright code\n```\w*\n(?:(?!```).*\n)*+```\n)?### Page\n- Page URL: (\S+)"
)
_MAY_HAVE_MOVED = ("### Page\n", "### Open tabs\n")


class PlaywrightServer:
    def __init__(self, *, shares_files: bool) -> None:
        self._workspace = Workspace(is_reachable=shares_files)
        self._page_url: str | None = None

    def for_another_client(self) -> "PlaywrightServer":
        return PlaywrightServer(shares_files=self._workspace.is_reachable)

    def note_roots(self, result: Any) -> None:
        """Its links are relative to the client's first root, if it has asked for the roots."""
        match result:
            case {"roots": [{"uri": str(uri)}, *_]} if uri.startswith("file:"):
                self._workspace.root = Path(url2pathname(urlsplit(uri).path))

    def check_arguments(self, call: ToolCall, params: Json) -> None:
        """Only typing is bound to the page. A script can send its text anywhere."""
        typed = _typed(params.get("name"), params.get("arguments"))
        call.check_arguments(self._page_url if typed else None, typed)

    def check_result(self, checker: ResultChecker, params: Json, result: Json) -> Json:
        # Its tools go on reading a page long after the call that named it.
        text = (result.get("content") or [{}])[0].get("text", "")
        url = match[1] if (match := _PAGE_URL.match(text)) else None
        if any(heading in text for heading in _MAY_HAVE_MOVED):
            self._page_url = url
        asked = (params.get("arguments") or {}).get("filename")

        def check(block: Json) -> Any:
            if block.keys() != {"type", "text"} or block["type"] != "text":
                return check_block(checker, block, url)
            files = LinkedFiles(checker, url, self._workspace, asked)
            # The files come first: a client can also find them by listing their folder.
            linking = files.check(block["text"])
            view = "accessibility" if _INLINE_SNAPSHOT in linking else "markdown"
            checked = checker.text(linking, url, view)
            if files.refusal:
                raise files.refusal
            return {**block, "text": checked}

        members = Members(checker, url)
        checked: Json = members.of(result, content=members.each(check))
        return checked


def _typed(tool: Any, arguments: Any) -> list[str]:
    match tool, arguments:
        case "browser_type" | "browser_press_sequentially", {"text": str(text)}:
            return [text]
        case "browser_handle_dialog", {"promptText": str(text)}:
            return [text]
        case "browser_press_key" | "browser_keydown", {"key": str(key)} if len(key) == 1:
            return [key]
        case "browser_fill_form", {"fields": list(fields)}:
            return [str(field.get("value")) for field in fields if isinstance(field, dict)]
    return []
