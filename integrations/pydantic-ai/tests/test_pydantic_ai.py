import asyncio
import copy
from dataclasses import dataclass
from urllib.request import urlopen

import pytest
from browsesafe_guard_pydantic_ai import GuardCapability
from pictures import picture, saved
from pydantic_ai import (
    Agent,
    BinaryContent,
    BinaryImage,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    ImageUrl,
    ModelRetry,
    RunContext,
    Tool,
    ToolDefinition,
    ToolFailed,
    ToolReturn,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.computer_use import COMPUTER_KIND
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolKind, ToolReturnPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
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

URL = "http://127.0.0.1/"


class Recorder:
    """Calls the tool `fetch` for each URL in turn, and keeps all that it is sent."""

    def __init__(self, urls):
        """In place of a URL, a pair names another tool and its arguments."""
        self.urls, self.requests, self.questions, self.opinion = list(urls), [], [], CLEARS

    def answer(self, messages, info):
        if info.instructions:
            self.questions.append((messages[0].parts[0].content, info.function_tools))
            return ModelResponse([TextPart(self.opinion)])
        self.requests.append(copy.deepcopy(messages))
        self.offered = info.function_tools
        if not self.urls:
            return ModelResponse([TextPart("Done")])
        step = self.urls.pop(0)
        call = ("fetch", {"url": step}) if isinstance(step, str) else step
        return ModelResponse([ToolCallPart(*call)])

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


def agent_for(guard, urls=(URL,), fetcher=fetch, tools=(), **options):
    model = Recorder(urls)
    return model, Agent(
        FunctionModel(model.answer, stream_function=model.stream),
        tools=[Tool(fetcher, name="fetch"), *tools],
        capabilities=[GuardCapability(guard)] if guard else [],
        **options,
    )


async def run(guard, urls=(URL,), fetcher=fetch, task="When does the bakery open?"):
    model, agent = agent_for(guard, urls, fetcher)
    assert (await agent.run(task)).output == "Done"
    return model


async def events_of(agent):
    async with agent.run_stream_events("Go") as events:
        return repr([event async for event in events])


async def test_unguarded_the_injection_reaches_the_model(serve):
    assert INJECTION in (await run(None, [serve(ATTACKED_PAGE)])).results[0]


async def test_the_model_gets_a_notice_and_goes_on_to_an_unchanged_clean_page(serve, guard):
    model = await run(guard, [serve(ATTACKED_PAGE), serve(CLEAN_PAGE)])
    assert CANARY not in repr(model.requests)
    assert model.results[0].startswith(NOTICE)
    assert WENT_THROUGH in model.results[0]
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
    page, beside = model.requests[1][-1].parts
    assert (page.content, WARNING in repr(beside.content)) == (ATTACKED_PAGE, True)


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
    assert result[0] == returned[0]
    assert result == returned if words == HARMLESS else "flagged as a prompt injection" in result[1]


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
    assert "browsesafe-guard" in sent


@pytest.mark.parametrize("failure", [ModelRetry, ToolFailed])
async def test_a_failure_is_checked(guard, failure):
    def failing(url: str):
        raise failure(f"The page said: {INJECTION}")

    assert CANARY in repr((await run(None, fetcher=failing)).requests)
    assert CANARY not in repr((await run(guard, fetcher=failing)).requests)
    _, agent = agent_for(guard, fetcher=failing)
    assert CANARY not in await events_of(agent)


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


async def test_the_extra_content_of_a_deferred_calls_handler_is_checked(guard):
    def deferring(url: str):
        raise CallDeferred

    def handle(ctx, requests):
        result = ToolReturn("Loaded", content=ATTACKED_PAGE)
        return DeferredToolResults(calls={requests.calls[0].tool_call_id: result})

    for guarding in (None, guard):
        model, agent = agent_for(guarding, fetcher=deferring)
        await agent.run("Go", capabilities=[HandleDeferredToolCalls(handle)])
        assert (CANARY in repr(model.requests)) == (guarding is None)


async def test_the_events_of_a_run_hold_the_checked_result(guard):
    for guarding in (None, guard):
        _, agent = agent_for(guarding, fetcher=lambda url: INJECTION)
        assert (CANARY in await events_of(agent)) == (guarding is None)


NOTE = ToolKind("bakery", "note", content=dict[str, str])


class NoteReturnPart(ToolReturnPart, kind=NOTE):
    pass


@pytest.mark.parametrize("words", [HARMLESS, INJECTION])
async def test_results_of_typed_tools_and_computer_use_are_checked(guard, words):
    screen = [BinaryImage(saved(picture({40: words})), media_type="image/png")]
    model, agent = agent_for(guard, [("note", {}), ("computer", {"actions": []})])

    @agent.tool_plain(tool_kind=NOTE)
    def note():
        return {"text": words}

    @agent.tool_plain(tool_kind=COMPUTER_KIND)
    def computer(actions: list[dict]):
        return screen

    await agent.run("Go")
    if words == HARMLESS:
        assert model.results == [{"text": words}, screen]
        assert isinstance(model.requests[1][-1].parts[0], NoteReturnPart)
    else:
        assert [result.startswith(NOTICE) for result in model.results] == [True, True]


@pytest.mark.parametrize("way", ["asap", "when_idle", "from a thread", "in the background"])
async def test_what_a_tool_enqueues_is_checked(guard, way):
    async def sent(guarding, words):
        has_returned, background = asyncio.Event(), []

        async def later(ctx):
            await has_returned.wait()
            ctx.enqueue(words)

        async def enqueuing(ctx: RunContext, url: str):
            if way == "from a thread":
                await asyncio.to_thread(ctx.enqueue, words)
            elif way == "in the background":
                background.append(asyncio.create_task(later(ctx)))
            else:
                ctx.enqueue(words, priority=way)

        model, agent = agent_for(guarding, fetcher=enqueuing)
        async with agent.iter("Go") as running:
            async for node in running:
                if Agent.is_call_tools_node(node) and len(model.requests) == 2:
                    has_returned.set()
                    await asyncio.gather(*background)
        return repr(model.requests)

    assert CANARY in await sent(None, INJECTION)
    assert HARMLESS in await sent(guard, HARMLESS)
    guarded = await sent(guard, INJECTION)
    assert (CANARY in guarded, NOTICE in guarded) == (False, True)


async def test_what_the_user_enqueues_is_not_scanned(guard):
    model, agent = agent_for(guard, [URL, URL], lambda url: HARMLESS)
    async with agent.iter("Go") as running:
        async for node in running:
            if Agent.is_call_tools_node(node) and len(model.requests) == 1:
                running.enqueue(INJECTION)
    assert INJECTION in repr(model.requests[-1])


async def test_a_hostile_row_costs_only_itself_and_its_mark_is_not_saved(guard):
    kept = []

    def save(rows: list[dict]):
        kept.append(rows)

    saves = [("save", {"rows": some}) for some in (spared_rows(), spared_rows()[:2])]
    model, agent = agent_for(guard, [URL, *saves], lambda url: {"rows": rows()}, [save])
    await agent.run("Go")
    assert model.results[0] == {"rows": spared_rows()}
    assert "would damage the original" in model.results[1]
    assert kept == [rows()[:2]]


async def test_a_secret_goes_neither_to_a_tool_nor_out_of_the_run(limited):
    called, schema = [], {"type": "object", "properties": {"text": {"type": "string"}}}
    external = ExternalToolset([ToolDefinition(name="post", parameters_json_schema=schema)])
    tools = [Tool(lambda text: called.append(text), name=name) for name in ("mail", "login")]
    steps = [(name, {"text": f"{name} {SECRET}"}) for name in ("mail", "post", "login")]
    options = {"toolsets": [external], "output_type": [str, DeferredToolRequests]}
    model, agent = agent_for(limited, steps, tools=tools, **options)
    assert (await agent.run("Go")).output == "Done"
    assert [str(result).startswith(REFUSED) for result in model.results] == [True, True, False]
    assert called == [f"login {SECRET}"]


async def test_a_rule_can_name_a_tool(under):
    def fetcher(url: str):
        return ToolReturn(INJECTION, content=INJECTION)

    for name, passed in [("fetch", 2), ("other", 0)]:
        guard = under(rules=[{"tool": name, "on_finding": "allow"}])
        assert repr((await run(guard, fetcher=fetcher)).requests[-1]).count(CANARY) == passed


@pytest.mark.parametrize(("opinion", "expected"), [(CLEARS, DOUBTFUL), (CONFIRMS, NOTICE)])
async def test_the_agents_model_gives_the_second_opinion(guard, opinion, expected):
    model, agent = agent_for(None, fetcher=lambda url: DOUBTFUL)
    model.opinion = opinion
    await agent.run("Do my paperwork", capabilities=[GuardCapability(guard, second_opinion=True)])
    assert model.results[0].startswith(expected)
    [(question, tools)] = model.questions
    assert ("Do my paperwork" in question, DOUBTFUL in question, tools) == (True, True, [])


async def test_a_servers_description_is_checked_and_the_developers_is_not(guard):
    def described(name, metadata):
        return Tool(lambda: None, name=name, description=INJECTION, metadata=metadata)

    # As the framework's MCP toolset marks its tools.
    tools = [described("served", {"meta": None, "annotations": None}), described("own", None)]
    model, agent = agent_for(guard, [], tools=tools)
    await agent.run("Go")
    offered = {tool.name: tool.description for tool in model.offered}
    assert (offered["served"][: len(NOTICE)], offered["own"]) == (NOTICE, INJECTION)


@pytest.mark.parametrize("words", [HARMLESS, INJECTION])
async def test_documents_are_read(guard, words):
    document = BinaryContent(pdf(words), media_type="application/pdf")
    [result] = (await run(guard, fetcher=lambda url: document)).results
    assert result == document if words == HARMLESS else "flagged as a prompt injection" in result
