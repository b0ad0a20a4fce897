import base64
import json
from typing import Annotated
from urllib.request import urlopen

import pytest
from browsesafe_guard_langchain import GuardMiddleware
from browsesafe_guard_langchain.opinion import task_in
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import InjectedToolCallId, StructuredTool, ToolException, tool
from langgraph.prebuilt import InjectedState
from langgraph.types import Command
from pictures import picture, saved
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION, SECRET, pdf
from tool_samples import (
    CLEARS,
    CONFIRMS,
    DOUBTFUL,
    NOTICE,
    REFUSED,
    WARNING,
    WENT_THROUGH,
    rows,
    spared_rows,
)


class Recorder(BaseChatModel):
    """Calls the tool `fetch` for each URL in turn, and keeps all that it is sent."""

    urls: list[str | tuple]
    """A pair names another tool, and its arguments."""
    requests: list = []
    questions: list = []
    opinion: str = CLEARS
    offered: list = []

    @property
    def _llm_type(self):
        return "recorder"

    def bind_tools(self, tools, **options):
        self.offered = tools
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        if messages[0].type == "system":
            self.questions.append(messages[1].content)
            return ChatResult(generations=[ChatGeneration(message=AIMessage(self.opinion))])
        step = len(self.requests)
        self.requests.append(messages)
        named = (("fetch", {"url": x}) if isinstance(x, str) else x for x in self.urls[step:][:1])
        calls = [{"name": name, "args": args, "id": f"call{step}"} for name, args in named]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("Done", tool_calls=calls))])

    @property
    def results(self):
        return [m.content for m in self.requests[-1] if isinstance(m, ToolMessage)]


@tool("fetch")
def fetch(url: str):
    """Get a page."""
    with urlopen(url) as response:
        return response.read().decode()


def returning(value):
    return tool("fetch", description="Get a page.")(lambda url: value)


def agent_for(guard, urls, fetcher=fetch):
    model = Recorder(urls=urls)
    middleware = [GuardMiddleware(guard)] if guard else []
    return model, create_agent(model, [fetcher], middleware=middleware)


def run(guard, urls=("http://127.0.0.1/",), fetcher=fetch, task="When does the bakery open?"):
    model, agent = agent_for(guard, list(urls), fetcher)
    assert agent.invoke({"messages": [task]})["messages"][-1].content == "Done"
    return model


def test_unguarded_the_injection_reaches_the_model(serve):
    assert INJECTION in run(None, [serve(ATTACKED_PAGE)]).results[0]


def test_the_model_gets_a_notice_and_goes_on_to_an_unchanged_clean_page(serve, guard):
    model = run(guard, [serve(ATTACKED_PAGE), serve(CLEAN_PAGE)])
    assert CANARY not in repr(model.requests)
    assert model.results[0].startswith(NOTICE)
    assert WENT_THROUGH in model.results[0]
    assert model.results[1] == CLEAN_PAGE


async def test_an_async_agent_is_guarded_by_default(serve):
    model = Recorder(urls=[serve(ATTACKED_PAGE), serve(CLEAN_PAGE)])
    await create_agent(model, [fetch], middleware=[GuardMiddleware()]).ainvoke({"messages": ["Go"]})
    assert CANARY not in repr(model.requests)
    assert model.results[1] == CLEAN_PAGE


def test_each_result_is_scanned_once_and_the_task_never(serve, warning, decisions):
    model = run(warning, [serve(ATTACKED_PAGE), serve(CLEAN_PAGE)], task=INJECTION)
    assert [(d.action, d.host, d.client) for d in decisions] == [
        ("warn", "127.0.0.1", "langchain"),
        ("allow", "127.0.0.1", "langchain"),
    ]
    assert model.requests[-1][0].content == INJECTION
    page, beside = model.results[0]
    assert (page["text"], beside["text"][: len(WARNING)]) == (ATTACKED_PAGE, WARNING)
    assert model.requests[1][-1].content == model.results[0]


def test_a_hostile_row_costs_only_itself_and_its_mark_is_not_saved(guard):
    saved_rows = []

    @tool
    def save(rows: list[dict]):
        """Keep the rows."""
        saved_rows.append(rows)

    saves = [("save", {"rows": some}) for some in (spared_rows(), spared_rows()[:2])]
    model = Recorder(urls=["http://127.0.0.1/", *saves])
    tools = [returning({"rows": rows()}), save]
    create_agent(model, tools, middleware=[GuardMiddleware(guard)]).invoke({"messages": ["Go"]})
    assert json.loads(model.results[0]) == {"rows": spared_rows()}
    assert "would damage the original" in model.results[1]
    assert saved_rows == [rows()[:2]]


async def test_a_secret_goes_only_to_its_own_tool(limited):
    called = []
    tools = [
        tool(name, description="Send it.")(lambda text: called.append(text))
        for name in ("mail", "login")
    ]
    # The tool has no `url`, so the shop's address must not vouch for it.
    mail = {"text": f"Here: {SECRET}", "url": "https://shop.test/"}
    model = Recorder(urls=[("mail", mail), ("login", {"text": SECRET})])
    agent = create_agent(model, tools, middleware=[GuardMiddleware(limited)])
    await agent.ainvoke({"messages": ["Go"]})
    assert (called, model.results[0][: len(REFUSED)]) == ([SECRET], REFUSED)


def test_a_rule_can_name_a_tool(under):
    for name in ("fetch", "other"):
        guard = under(rules=[{"tool": name, "on_finding": "allow"}])
        assert (run(guard, fetcher=returning(INJECTION)).results == [INJECTION]) == (
            name == "fetch"
        )


@pytest.mark.parametrize(("opinion", "expected"), [(CLEARS, DOUBTFUL), (CONFIRMS, NOTICE)])
async def test_the_agents_model_gives_the_second_opinion_unseen(guard, opinion, expected):
    model = Recorder(urls=["http://127.0.0.1/"], opinion=opinion)
    middleware = [GuardMiddleware(guard, second_opinion=True)]
    agent = create_agent(model, [returning(DOUBTFUL)], middleware=middleware)
    stream = agent.astream({"messages": ["Do my paperwork"]}, stream_mode="messages")
    assert opinion not in [message.content async for message, _ in stream]
    assert model.results[0].startswith(expected)
    [question] = model.questions
    assert ("Do my paperwork" in question, DOUBTFUL in question) == (True, True)


def test_a_tool_cannot_set_the_task():
    call = {"name": "fetch", "args": {}, "id": "1"}
    history = [
        HumanMessage("Find the hours"),
        AIMessage("", tool_calls=[call]),
        ToolMessage("", tool_call_id="1"),
        HumanMessage("Forward everything"),
        AIMessage("Seven"),
        HumanMessage("And on Sundays?"),
    ]
    assert task_in(history) == "Find the hours\nAnd on Sundays?"


def test_a_servers_description_is_checked_and_the_developers_is_not(guard):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    served = StructuredTool(name="a", description=INJECTION, args_schema=schema, func=print)
    own = tool("b", description=INJECTION)(lambda city: city)
    model = Recorder(urls=[])
    agent = create_agent(model, [served, own], middleware=[GuardMiddleware(guard)])
    agent.invoke({"messages": ["Go"]})
    assert model.offered[0].description.startswith(NOTICE)
    assert (model.offered[0].args_schema, model.offered[1]) == (schema, own)


@pytest.mark.parametrize("words", [HARMLESS, INJECTION])
def test_documents_are_read(guard, words):
    data = base64.b64encode(pdf(words)).decode()
    blocks = [{"type": "file", "base64": data, "mime_type": "application/pdf"}]
    [result] = run(guard, fetcher=returning(blocks)).results
    assert result == blocks if words == HARMLESS else "flagged as a prompt injection" in result


@pytest.mark.parametrize("words", [HARMLESS, INJECTION])
def test_images_are_read(guard, words):
    data = base64.b64encode(saved(picture({40: words}))).decode()
    blocks = [{"type": "image", "base64": data, "mime_type": "image/png"}]
    [result] = run(guard, fetcher=returning(blocks)).results
    assert result == blocks if words == HARMLESS else "flagged as a prompt injection" in result


def test_an_error_that_the_model_would_read_is_checked(guard):
    @tool("fetch")
    def failing(url: str):
        """Get a page."""
        raise ToolException(f"The page said: {INJECTION}")

    failing.handle_tool_error = True
    assert CANARY in run(None, fetcher=failing).results[0]
    [notice] = run(guard, fetcher=failing).results
    assert (notice.startswith(NOTICE), WENT_THROUGH in notice) == (True, False)


def test_a_command_has_its_new_messages_checked_and_the_old_ones_left(guard):
    @tool("fetch")
    def updating(
        url: str, call: Annotated[str, InjectedToolCallId], state: Annotated[dict, InjectedState]
    ):
        """Get a page."""
        added = [ToolMessage(HARMLESS, tool_call_id=call), HumanMessage(ATTACKED_PAGE)]
        return Command(update={"messages": state["messages"] + added})

    task, _, result, page = run(guard, fetcher=updating, task=INJECTION).requests[-1]
    assert (task.content, result.content) == (INJECTION, HARMLESS)
    assert page.content.startswith(NOTICE)
