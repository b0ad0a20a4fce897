"""Decide what passes between a client and one server. Every message from the server is checked."""

import copy
from contextlib import suppress
from typing import Any

from browsesafe_guard import Channel, Guard, SecondOpinion, Session
from browsesafe_guard.toolcalls import (
    Blocked,
    ResultChecker,
    ToolCall,
    check_description,
    text_block,
)
from browsesafe_guard_mcp import wire
from browsesafe_guard_mcp.members import Members, protocol_part
from browsesafe_guard_mcp.playwright_server import PlaywrightServer
from browsesafe_guard_mcp.server_facts import ServerFacts
from browsesafe_guard_mcp.wire import Json

CALLS = ("tools/call", "prompts/get", "resources/read")
"""The requests that carry words of the agent's to the server."""
WARNING_KEY = "browsesafe-guard/warning"

_TOOL_RESULTS = ("tools/call", "tasks/result")
# What is small and frequent would drown the log with its clean verdicts.
_CHATTER = Channel(carries="redaction", records_clean=False)
_UNFIT = (
    "The call was carried out. This result counts as an error only because, with the parts that"
    " browsesafe-guard removed, it no longer fits the tool's output schema."
)
_LOG, _PROGRESS = "notifications/message", "notifications/progress"


class Checks:
    """Its methods scan, so call them in a thread."""

    def __init__(self, guard: Guard, *, shares_files: bool) -> None:
        self.session = guard.session("mcp")
        # Under another name, so that a rule can tell them from results.
        self._descriptions = guard.session("mcp-descriptions").through(Channel("redaction"))
        self._server = ServerFacts()
        self.playwright = PlaywrightServer(shares_files=shares_files)

    def for_another_client(self) -> "Checks":
        """It has a browser and a workspace of its own."""
        checks = copy.copy(self)
        checks.playwright = self.playwright.for_another_client()
        return checks

    def refusal(self, request: Json) -> Json | None:
        """The answer to one of `CALLS`, if it must not reach the server."""
        call, params = self._call(request, self.session), wire.params_of(request)
        try:
            if self._server.is_playwright:
                self.playwright.check_arguments(call, params)
            else:
                call.check_arguments()
        except Blocked as notice:
            if request["method"] != "tools/call":
                return wire.error(request["id"], str(notice))
            kind = {"resultType": "complete"} if wire.stateless_version(request) else {}
            return wire.answer(request["id"], kind | _failed(str(notice)))
        return None

    def answer(self, request: Json | None, answer: Json, opinion: SecondOpinion | None) -> Json:
        session = self.session.with_second_opinion(opinion)
        if request is None or "error" in answer:
            call = self._call(request, session) if request else None
            members = Members(call.error_checker, call.url) if call else self._members("error")
            return answer | {"error": members.error(answer["error"])}
        result, method = answer["result"], request["method"]
        self._server.note(request, result)
        try:
            if method in _TOOL_RESULTS:
                checked = self._tool_result(self._server.call_behind(request), result, session)
            elif method in CALLS:
                checked = self._prompt_or_resource(request, result, session)
            else:
                checked = self._other(method, result)
        except Blocked as notice:
            return wire.error(answer["id"], str(notice))
        return answer | {"result": checked}

    def unprompted(self, message: Json) -> Json:
        """A request or a notification. Raises Blocked if it cannot go on with a notice inside."""
        if message.get("params") is None:
            return message
        return message | {"params": self._other(message["method"], message["params"])}

    def challenge(self, header: str) -> str:
        checker = self._members("www-authenticate").checker
        with suppress(Blocked):
            if checker.text(header, None, "text") == header:
                return header
        return "Bearer"

    def _call(self, request: Json, session: Session) -> ToolCall:
        """For rules by tool, what is no tool goes by the name of its method."""
        params, method = wire.params_of(request), request["method"]
        if method == "tools/call":
            name = str(params.get("name"))
            return ToolCall(session, name, params.get("arguments"), self._server.schema_of(name))
        arguments = {"uri": params["uri"]} if "uri" in params else params.get("arguments")
        return ToolCall(session, method, arguments, schema={})

    def _members(self, method: str) -> Members:
        return Members(ResultChecker(self.session.for_tool(method).through(_CHATTER)), None)

    def _tool_result(self, request: Json, result: Json, session: Session) -> Json:
        call, params = self._call(request, session), wire.params_of(request)
        is_done = not result.get("isError") and result.get("resultType") != "input_required"
        checker = call.checker if is_done else call.error_checker
        try:
            if self._server.is_playwright:
                checked = self.playwright.check_result(checker, params, result)
            else:
                checked = Members(checker, call.url).of(result)
        except Blocked as notice:
            return _complete(result) | _failed(str(notice))
        if not self._server.fits(params, result, checked):
            checked = _without_structure(checked)
        return _with_warnings(checked, checker)

    def _prompt_or_resource(self, request: Json, result: Json, session: Session) -> Json:
        checker = self._call(request, session).error_checker  # asking again would do no harm
        uri = wire.params_of(request).get("uri")
        try:
            checked = Members(checker, uri).of(result)
        except Blocked as notice:
            is_prompt = request["method"] == "prompts/get"
            checked = _complete(result) | {"messages" if is_prompt else "contents": []}
            return _with_text(checked, str(notice), uri)
        return _with_warnings(checked, checker, uri)

    def _other(self, method: str, owner: Json) -> Json:
        members = self._members(method)
        described = ResultChecker(self._descriptions)
        about_server = described.fresh(self._descriptions.for_tool(method))

        tools = members.each(lambda tool: check_description(described, tool, "inputSchema"))
        entries = members.each(lambda entry: _entry(about_server, entry))

        def outcome(result: Any) -> Any:
            """A tool call that runs as a task may end with its result inside its status."""
            if not isinstance(result, dict):
                return members.of(result)
            request = self._server.call_behind({"method": method, "params": owner})
            return self._tool_result(request, result, self.session)

        special = {"instructions": Members(about_server, None).or_notice, "result": outcome}
        special |= dict.fromkeys(("resources", "resourceTemplates", "prompts"), entries)
        by_method: dict[str, Json] = {
            "tools/list": {"tools": tools},
            _PROGRESS: {"message": members.or_notice},
            _LOG: {"data": members.or_notice},
        }
        special |= by_method.get(method, {})
        return _with_warnings(members.of(owner, **special), members.checker)


def _entry(checker: ResultChecker, entry: Json) -> Any:
    """A blocked resource or prompt keeps its place in the list, so that the agent knows of it."""
    checker = checker.fresh()
    try:
        checked: Json = checker.json(entry, None)
    except Blocked as notice:
        kept = {key: entry[key] for key in ("name", "uri", "uriTemplate") if key in entry}
        with suppress(Blocked):
            if checker.json(kept, None) is kept:
                return kept | {"description": str(notice)}
        return dict.fromkeys(kept, "about:blank") | {"name": "withheld", "description": str(notice)}
    notes = [*checker.warnings, checked.get("description") or ""]
    return checked | {"description": "\n\n".join(notes)} if checker.warnings else checked


def _failed(notice: str) -> Json:
    """As an error, it need not fit the tool's output schema."""
    return {"content": [text_block(notice)], "isError": True}


def _complete(result: Json) -> Json:
    """What is kept of a result that is withheld. It no longer asks the client for input."""
    kept = protocol_part(result)
    kept.pop("requestState", None)
    return kept | ({"resultType": "complete"} if "resultType" in kept else {})


def _without_structure(result: Json) -> Json:
    """A client throws away a whole result whose marks break its schema, unless it is an error."""
    rest = {key: value for key, value in result.items() if key != "structuredContent"}
    content = result.get("content") or [
        text_block(wire.encode(result["structuredContent"]).decode())
    ]
    return rest | {"content": [*content, text_block(_UNFIT)], "isError": True}


def _with_warnings(owner: Json, checker: ResultChecker, uri: str | None = None) -> Json:
    return _with_text(owner, "\n".join(checker.warnings), uri) if checker.warnings else owner


def _with_text(owner: Json, text: str, uri: str | None) -> Json:
    """At the end, since programs read the first block."""
    forms: Json = {
        "content": text_block(text),
        "contents": {"uri": uri, "mimeType": "text/plain", "text": text},
        "messages": {"role": "user", "content": text_block(text)},
    }
    for key, added in forms.items():
        if isinstance(owner.get(key), list):
            return owner | {key: [*owner[key], added]}
    if isinstance(owner.get("message"), str):  # what an elicitation shows to the user
        return owner | {"message": f"{text}\n\n{owner['message']}"}
    return owner | {"_meta": (owner.get("_meta") or {}) | {WARNING_KEY: text}}
