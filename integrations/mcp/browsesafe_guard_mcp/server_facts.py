"""What a server's earlier answers have shown about it."""

from typing import Any

from jsonschema import Draft202012Validator
from referencing import Registry

from browsesafe_guard_mcp import wire
from browsesafe_guard_mcp.wire import Json

_SERVER_INFO = "io.modelcontextprotocol/serverInfo"
_REMEMBERED_TASKS = 4096


class ServerFacts:
    def __init__(self) -> None:
        self.is_playwright = False
        self._tools: dict[str, Json] = {}
        self._calls_of_tasks: dict[str, Json] = {}

    def note(self, request: Json, result: Json) -> None:
        match result:
            case {"serverInfo": {"name": name}}:
                self.is_playwright = name == "Playwright"
            case {"_meta": dict(meta)} if isinstance(info := meta.get(_SERVER_INFO), dict):
                self.is_playwright = info.get("name") == "Playwright"
        match request["method"], result:
            case "tools/list", {"tools": list(tools)}:
                self._tools |= {tool["name"]: tool for tool in tools}
            case "tools/call", {"task": {"taskId": str(task)}} | {"taskId": str(task)}:
                self._calls_of_tasks[task] = request
                if len(self._calls_of_tasks) > _REMEMBERED_TASKS:
                    del self._calls_of_tasks[next(iter(self._calls_of_tasks))]

    def schema_of(self, tool: str) -> Any:
        return self._tools.get(tool, {}).get("inputSchema")

    def call_behind(self, message: Json) -> Json:
        """The tool call that started the task which `message` is about, or else `message`."""
        if message["method"] == "tools/call":
            return message
        return self._calls_of_tasks.get(str(wire.params_of(message).get("taskId")), message)

    def fits(self, params: Json, given: Json, checked: Json) -> bool:
        """Whether a result's structured content, if it was redacted, fits the tool's schema."""
        structure = checked.get("structuredContent")
        schema = self._tools.get(str(params.get("name")), {}).get("outputSchema")
        if not schema or structure == given.get("structuredContent"):
            return True
        # With a registry of its own, it fetches nothing that the schema refers to.
        return bool(Draft202012Validator(schema, registry=Registry()).is_valid(structure))
