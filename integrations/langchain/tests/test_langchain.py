import base64
import json
from typing import Annotated
from urllib.request import urlopen

import pytest
from browsesafe_guard_langchain import GuardMiddleware
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import InjectedToolCallId, ToolException, tool
from langgraph.prebuilt import InjectedState
from langgraph.types import Command
from pictures import picture, saved
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION

NOTICE = "browsesafe-guard blocked this content"


class Recorder(BaseChatModel):
    """Calls the tool `fetch` for each URL in turn, and keeps all that it is sent."""

    urls: list[str]
    requests: list = []

    @property
    def _llm_type(self):
        return "recorder"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        step = len(self.requests)
        self.requests.append(messages)
        urls = self.urls[step : step + 1]
        calls = [{"name": "fetch", "args": {"url": url}, "id": f"call{step}"} for url in urls]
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
    assert "browsesafe-guard warning" in model.results[0]
    assert model.requests[1][-1].content == model.results[0]


def test_a_structured_result_is_redacted_and_stays_json(redacting):
    posts = {"posts": [{"text": INJECTION, "votes": 3}]}
    result = json.loads(run(redacting, fetcher=returning(posts)).results[0])
    assert result == {"posts": [{"text": "(removed by browsesafe-guard)", "votes": 3}]}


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
    assert run(guard, fetcher=failing).results[0].startswith(NOTICE)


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
