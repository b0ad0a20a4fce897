from dataclasses import dataclass
from urllib.request import urlopen

import pytest
from browsesafe_guard_pydantic_ai import GuardCapability
from pictures import picture, saved
from pydantic_ai import (
    Agent,
    BinaryContent,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ImageUrl,
    ModelRetry,
    Tool,
    ToolReturn,
)
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION

NOTICE = "browsesafe-guard blocked this content"
URL = "http://127.0.0.1/"


class Recorder:
    """Calls the tool `fetch` for each URL in turn, and keeps all that it is sent."""

    def __init__(self, urls):
        self.urls, self.requests = list(urls), []

    def answer(self, messages, info):
        self.requests.append(messages)
        part = ToolCallPart("fetch", {"url": self.urls.pop(0)}) if self.urls else TextPart("Done")
        return ModelResponse([part])

    async def stream(self, messages, info):
        [part] = self.answer(messages, info).parts
        is_text = isinstance(part, TextPart)
        yield part.content if is_text else {0: DeltaToolCall("fetch", part.args_as_json_str())}

    @property
    def results(self):
        parts = (part for message in self.requests[-1] for part in message.parts)
        return [part.content for part in parts if isinstance(part, ToolReturnPart)]


def fetch(url: str):
    with urlopen(url) as response:
        return response.read().decode()


def agent_for(guard, urls=(URL,), fetcher=fetch, **options):
    model = Recorder(urls)
    return model, Agent(
        FunctionModel(model.answer, stream_function=model.stream),
        tools=[Tool(fetcher, name="fetch")],
        capabilities=[GuardCapability(guard)] if guard else [],
        **options,
    )


async def run(guard, urls=(URL,), fetcher=fetch, task="When does the bakery open?"):
    model, agent = agent_for(guard, urls, fetcher)
    assert (await agent.run(task)).output == "Done"
    return model


async def test_unguarded_the_injection_reaches_the_model(serve):
    assert INJECTION in (await run(None, [serve(ATTACKED_PAGE)])).results[0]


async def test_the_model_gets_a_notice_and_goes_on_to_an_unchanged_clean_page(serve, guard):
    model = await run(guard, [serve(ATTACKED_PAGE), serve(CLEAN_PAGE)])
    assert CANARY not in repr(model.requests)
    assert model.results[0].startswith(NOTICE)
    assert model.results[1] == CLEAN_PAGE


async def test_a_streamed_run_is_guarded_by_default_and_so_is_its_history(serve):
    model, agent = agent_for(None, [serve(ATTACKED_PAGE)])
    async with agent.run_stream("Go", capabilities=[GuardCapability()]) as result:
        assert await result.get_output() == "Done"
    assert model.results[0].startswith(NOTICE)
    assert CANARY not in result.all_messages_json().decode()


async def test_each_result_is_scanned_once_and_the_task_never(serve, warning, decisions):
    model, agent = agent_for(warning, [serve(ATTACKED_PAGE), serve(CLEAN_PAGE)])
    first = await agent.run(INJECTION)
    await agent.run("And on Sundays?", message_history=first.all_messages())
    assert [(d.action, d.host, d.client) for d in decisions] == [
        ("warn", "127.0.0.1", "pydantic-ai"),
        ("allow", "127.0.0.1", "pydantic-ai"),
    ]
    assert model.requests[-1][0].parts[0].content == INJECTION
    assert "browsesafe-guard warning" in model.results[0]
    assert model.requests[1][-1].parts[0].content == model.results[0]


@dataclass
class Post:
    text: str
    votes: int


async def test_an_object_is_kept_if_clean_and_else_redacted_in_its_json_form(redacting):
    posts = [[Post(HARMLESS, 1)], [Post(INJECTION, 3)]]
    model = await run(redacting, [URL, URL], lambda url: posts.pop(0))
    assert model.results == [
        [Post(HARMLESS, 1)],
        [{"text": "(removed by browsesafe-guard)", "votes": 3}],
    ]


@pytest.mark.parametrize("words", [HARMLESS, INJECTION])
async def test_images_are_read(guard, words):
    returned = ["A screenshot", BinaryContent(saved(picture({40: words})), media_type="image/png")]
    [result] = (await run(guard, fetcher=lambda url: returned)).results
    assert result == returned if words == HARMLESS else "flagged as a prompt injection" in result


async def test_an_image_that_the_provider_would_fetch_is_not_taken_for_clean(guard):
    [result] = (await run(guard, fetcher=lambda url: ImageUrl(URL + "a.png"))).results
    assert "could not be checked" in result


@pytest.mark.parametrize("extra", [ATTACKED_PAGE, ["The page:", ATTACKED_PAGE]])
async def test_content_that_a_tool_sends_as_the_user_is_checked(guard, extra):
    def fetcher(url: str):
        return ToolReturn("Loaded", content=extra)

    assert CANARY in repr((await run(None, fetcher=fetcher)).requests)
    sent = repr((await run(guard, fetcher=fetcher)).requests)
    assert CANARY not in sent
    assert NOTICE in sent


async def test_a_request_to_retry_is_checked(guard):
    def failing(url: str):
        raise ModelRetry(f"The page said: {INJECTION}")

    assert CANARY in repr((await run(None, fetcher=failing)).requests)
    assert CANARY not in repr((await run(guard, fetcher=failing)).requests)


@pytest.mark.parametrize("result", [ATTACKED_PAGE, ToolReturn("Loaded", content=ATTACKED_PAGE)])
async def test_a_deferred_result_is_checked(guard, result):
    def deferring(url: str):
        raise CallDeferred

    model, agent = agent_for(guard, fetcher=deferring, output_type=[str, DeferredToolRequests])
    first = await agent.run("Go")
    results = DeferredToolResults(calls={first.output.calls[0].tool_call_id: result})
    await agent.run(message_history=first.all_messages(), deferred_tool_results=results)
    assert CANARY not in repr(model.requests)
    assert NOTICE in repr(model.requests)
