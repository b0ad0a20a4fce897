"""Check a server's answer, by the method that it answers."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mcp.types import ErrorData, JSONRPCError, JSONRPCRequest, JSONRPCResponse

from browsesafe_guard import Guard
from browsesafe_guard.toolcalls import Blocked, ResultChecker, check_block, requested_url
from browsesafe_guard_mcp.playwright_server import PlaywrightServer, page_url

Json = dict[str, Any]

_LISTS = {
    "tools/list": "tools",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
# The client's own code reads these, and some must go back to the server as they came.
_PROTOCOL_KEYS = ("resultType", "requestState", "task", "isError", "ttlMs", "cacheScope")


class Answers:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self.playwright = PlaywrightServer()
        self._checks: dict[str, Callable[[ResultChecker, Json, Json], Json]] = {
            "tools/call": self._tool_result,
            "tasks/result": self._tool_result,
            "tasks/get": self._task,
            "resources/read": _resource,
        }

    def needs_check(
        self, request: JSONRPCRequest | None, answer: JSONRPCResponse | JSONRPCError
    ) -> bool:
        if request is None or isinstance(answer, JSONRPCError):
            return True
        return request.method in self._checks or request.method in _LISTS

    def check(
        self, request: JSONRPCRequest | None, answer: JSONRPCResponse | JSONRPCError
    ) -> JSONRPCResponse | JSONRPCError:
        checker = ResultChecker(self._guard.session("mcp"))
        params = (request.params if request else None) or {}
        if isinstance(answer, JSONRPCError):
            error = _error(checker, answer.error, requested_url(params.get("arguments")))
            return answer.model_copy(update={"error": error})
        assert request is not None  # the relay drops a result that answers nothing
        if key := _LISTS.get(request.method):
            # Under another name, so that a rule can tell them from results.
            checker = ResultChecker(self._guard.session("mcp-descriptions"))
            entries = (
                _entry(checker, entry, key == "tools") for entry in _items(answer.result, key)
            )
            result = {**answer.result, key: [entry for entry in entries if entry]}
        else:
            result = self._checks[request.method](checker, params, answer.result)
        return answer.model_copy(update={"result": result})

    def _tool_result(self, checker: ResultChecker, params: Json, result: Json) -> Json:
        try:
            if self.playwright.is_the_server:
                # Its tools go on reading a page long after the call that named it.
                url = page_url(result)
                content = [
                    self.playwright.check_block(checker, block, url, params.get("arguments") or {})
                    for block in _items(result, "content")
                ]
            else:
                url = requested_url(params.get("arguments"))
                content = [check_block(checker, block, url) for block in _items(result, "content")]
            return _with_checked(checker, result, "content", content, url)
        except Blocked as notice:
            # As an error, it need not fit the tool's output schema.
            refusal = {"content": [{"type": "text", "text": str(notice)}], "isError": True}
            return _protocol_part(result) | refusal

    def _task(self, checker: ResultChecker, params: Json, task: Json) -> Json:
        """A tool call that runs as a task may end with its outcome inside its status."""
        task = dict(task)
        if task.get("result"):
            task["result"] = self._tool_result(checker, params, task["result"])
        if task.get("error"):
            error = _error(checker, ErrorData.model_validate(task["error"]), None)
            task["error"] = error.model_dump(exclude_unset=True)
        return task


def _resource(checker: ResultChecker, params: Json, result: Json) -> Json:
    uri = params.get("uri")
    try:
        contents = [check_block(checker, item, uri) for item in _items(result, "contents")]
        return _with_checked(checker, result, "contents", contents, uri)
    except Blocked as notice:
        refusal = {"uri": uri, "mimeType": "text/plain", "text": str(notice)}
        return _protocol_part(result) | {"contents": [refusal]}


def _items(result: Json, key: str) -> list[Any]:
    if not isinstance(items := result.get(key, []), list):  # text would be read letter by letter
        raise TypeError(f"{key} is not a list")
    return items


def _with_checked(
    checker: ResultChecker, result: Json, key: str, checked: list[Any], url: str | None
) -> Json:
    """Structured content, and whatever else lies beside `key`, is read as JSON."""
    rest = {name: value for name, value in result.items() if name not in (key, *_PROTOCOL_KEYS)}
    blocks = {key: checked} if key in result else {}
    return {**_protocol_part(result), **checker.json(rest, url), **blocks}


def _protocol_part(result: Json) -> Json:
    return {key: result[key] for key in _PROTOCOL_KEYS if key in result}


def _entry(checker: ResultChecker, entry: Json, is_tool: bool) -> Any:
    """A blocked tool keeps what passes without its description, so that it may still be called."""
    try:
        return checker.json(entry, None)
    except Blocked as notice:
        if not is_tool:
            return None
        undescribed = {key: value for key, value in entry.items() if key != "description"}
        for rest in (undescribed, {"name": entry["name"], "inputSchema": {"type": "object"}}):
            with suppress(Blocked):
                if checker.json(rest, None) is rest:
                    return {**rest, "description": str(notice)}
    return None


def _error(checker: ResultChecker, error: ErrorData, url: str | None) -> ErrorData:
    try:
        checked = {"message": checker.text(error.message, url)}
        if error.data is not None:
            checked["data"] = checker.json(error.data, url)
    except Blocked as notice:
        return ErrorData(code=error.code, message=str(notice))
    return error.model_copy(update=checked)
