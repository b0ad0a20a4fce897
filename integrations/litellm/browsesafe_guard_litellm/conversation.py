"""Find the untrusted parts of a request: Chat Completions, Responses or Anthropic's Messages."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from browsesafe_guard.toolcalls import text_block

ATTACHMENT = "attachment"
"""The tool that rules see for a file, an image or a document outside a tool's result."""

_ATTACHED = (
    *("image_url", "file", "input_image", "input_file"),
    *("image", "document", "search_result"),
)
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "function_call", "custom_tool_call")
_RESULTS = ("tool_result", "mcp_tool_result")
_TAKE_BLOCKS = ("function_call_output", "custom_tool_call_output")
_BLANK = (  # one white pixel
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)


class Untrusted(NamedTuple):
    """A text or a list of blocks, with the call that it answers."""

    content: Any
    tool: str
    arguments: Any = None


class Checked(NamedTuple):
    """The content as the model may have it, or else a notice."""

    content: Any
    notice: str | None = None
    warnings: tuple[str, ...] = ()


class Conversation:
    """It never changes what it is given: a retry or a fallback may use that again."""

    def __init__(self, check: Callable[[Untrusted], Checked]) -> None:
        self._check = check
        self._calls: dict[str, tuple[str, Any]] = {}

    def checked(self, items: list[Any]) -> list[Any]:
        return [new for item in items for new in self._item(item)]

    def _item(self, item: Any) -> list[Any]:
        """A message, or a block in one. Words and kinds that are not named here are left alone."""
        if not isinstance(item, dict):
            return [item]
        kind, role = str(item.get("type")), item.get("role")
        self._note_calls(item)
        if role in ("tool", "function") or kind in _RESULTS:
            return [self._result(item, "content", takes_blocks=role != "function")]
        if kind == "computer_call_output":
            return self._screenshot(item)
        if kind == "shell_call_output" and isinstance(item.get("output"), list):
            return [item | {"output": [self._command(each, item) for each in item["output"]]}]
        if kind.endswith("_call_output") or kind == "mcp_call":
            return [self._result(item, "output", takes_blocks=kind in _TAKE_BLOCKS)]
        if kind in _ATTACHED:
            return self._attachment(item)
        if isinstance(item.get("content"), list):
            return [item | {"content": self.checked(item["content"])}]
        return [item]

    def _note_calls(self, item: dict[str, Any]) -> None:
        calls = item.get("tool_calls") or ([item] if item.get("type") in _CALLS else [])
        for call in calls if isinstance(calls, list) else ():
            if isinstance(call, dict):
                self._calls[str(call.get("call_id", call.get("id")))] = tool_and_arguments(call)

    def _command(self, output: Any, within: dict[str, Any]) -> Any:
        for stream in ("stdout", "stderr") if isinstance(output, dict) else ():
            output = self._result(output, stream, takes_blocks=False, within=within)
        return output

    def _result(
        self, item: dict[str, Any], key: str, *, takes_blocks: bool, within: Any = None
    ) -> dict[str, Any]:
        if not item.get(key):
            return item
        named = within or item
        call = named.get("tool_call_id") or named.get("tool_use_id") or named.get("call_id")
        source = self._calls.get(str(call)) or tool_and_arguments(named)
        content, notice, warnings = self._check(Untrusted(item[key], *source))
        if notice:
            return item | {key: notice}
        if warnings and not takes_blocks and isinstance(content, str):
            return item | {key: "\n\n".join([*warnings, content])}
        if warnings:
            content = [*warnings, *(content if isinstance(content, list) else [content])]
        if content is not item[key] and isinstance(content, list) and takes_blocks:
            content = [_as_block(block, is_responses=key == "output") for block in content]
        return item | {key: content}

    def _attachment(self, block: dict[str, Any]) -> list[Any]:
        content, notice, warnings = self._check(Untrusted([block], ATTACHMENT))
        blocks = [notice] if notice else [*warnings, *content]
        return [_as_block(new, is_responses=block["type"].startswith("input_")) for new in blocks]

    def _screenshot(self, item: dict[str, Any]) -> list[Any]:
        """This result can only be an image, so what is said of it follows in a message."""
        content, notice, warnings = self._check(Untrusted([item.get("output")], "computer"))
        image = {"type": "computer_screenshot", "image_url": _BLANK} if notice else content[0]
        said = [notice] if notice else warnings
        return [item | {"output": image}, *({"role": "user", "content": text} for text in said)]


def last_user_text(items: list[Any]) -> str | None:
    """The task, for a second opinion."""
    for item in reversed(items):
        match item:
            case {"role": "user", "content": str(text)}:
                return text
            case {
                "role": "user",
                "content": [{"type": "text" | "input_text", "text": str(text)}, *_],
            }:
                return text
    return None


def tool_and_arguments(call: dict[str, Any]) -> tuple[str, Any]:
    inner = call.get("function") or call.get("custom") or call
    arguments: Any = inner.get("arguments", inner.get("input"))
    with suppress(TypeError, ValueError, RecursionError):  # a custom tool takes any text
        arguments = json.loads(arguments)
    return str(inner.get("name") or call.get("type") or "tool"), arguments


def _as_block(block: Any, *, is_responses: bool) -> Any:
    if isinstance(block, dict) and block.get("type") != "text":
        return block
    block = block if isinstance(block, dict) else text_block(str(block))
    return block | {"type": "input_text"} if is_responses else block
