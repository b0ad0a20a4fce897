"""What the model behind a real LiteLLM proxy receives, and what its client gets back."""

import base64
import json
import os

import pytest
from adapter_cases import CASES, POLICY
from fake_service import TOKEN, shared_service
from gateway import Model, gateway
from pictures import picture, saved
from quick_start import built, quick_start
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION, SECRET

from browsesafe_guard.toolcalls import REMOVED

GUARDRAILS = """
guardrails:
  - guardrail_name: usual
    litellm_params: {{policy: usual.yaml, audit: audit.jsonl, {common}}}
  - guardrail_name: table
    litellm_params: {{policy: table.yaml, {common}}}
"""
USUAL = "{version: 1, rules: [{tool: wary, thresholds: {warn: 2%}}]}"
SHAPES = ("chat/completions", "responses", "messages")
ROWS = [{"id": n, "text": f"Loaf number {n} was baked with care."} for n in range(20)]
HOSTILE_ROWS = json.dumps([*ROWS, {"id": 20, "text": INJECTION}])


@pytest.fixture(scope="module")
def model():
    return Model()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("gateway")


@pytest.fixture(scope="module")
def client(folder, model):
    for name, text in {"usual.yaml": USUAL, "table.yaml": POLICY, "token.txt": SECRET}.items():
        (folder / name).write_text(text)
    common = "guardrail: browsesafe_guard_litellm.Guardrail, mode: pre_call"
    guardrails = GUARDRAILS.format(common=f'{common}, guard_model: "{shared_service().url}"')
    with gateway(folder, model, guardrails, os.environ | {"BROWSESAFE_GUARD_TOKEN": TOKEN}) as it:
        yield it


def post(client, shape, items, **more):
    request = {"model": "openai", "input" if shape == "responses" else "messages": items, **more}
    if shape == "messages":
        request |= {"model": "anthropic", "max_tokens": 9}
    answer = client.post(f"/v1/{shape}", json=request)
    assert answer.is_success, answer.text
    return answer.text


@pytest.fixture
def sent(client, model):
    """The conversation as the model gets it."""

    def send(shape, items, guardrails=("usual",), **more):
        post(client, shape, items, guardrails=guardrails, **more)
        return model.received[-1]["input" if shape == "responses" else "messages"]

    return send


def turn(shape, result, tool="read", call="one"):
    """A call of a tool, and its result."""
    function = {"name": tool, "arguments": "{}"}
    if shape == "responses":
        return [
            {"type": "function_call", "call_id": call, **function},
            {"type": "function_call_output", "call_id": call, "output": result},
        ]
    if shape == "messages":
        use = {"type": "tool_use", "id": call, "name": tool, "input": {}}
        block = {"type": "tool_result", "tool_use_id": call, "content": result}
        return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [block]}]
    return [
        {
            "role": "assistant",
            "tool_calls": [{"id": call, "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": call, "content": result},
    ]


def conversation(shape, result, **call):
    return [{"role": "user", "content": "Read it."}, *turn(shape, result, **call)]


def result_in(items):
    last = items[-1].get("output") or items[-1]["content"]
    return last[0]["content"] if isinstance(last, list) and "tool_use_id" in last[0] else last


def text_block(shape, text):
    return {"type": "input_text" if shape == "responses" else "text", "text": text}


def attachment(shape, data, media_type):
    encoded, is_image = base64.b64encode(data).decode(), media_type.startswith("image")
    url = f"data:{media_type};base64,{encoded}"
    if shape == "messages":
        source = {"type": "base64", "media_type": media_type, "data": encoded}
        return {"type": "image" if is_image else "document", "source": source}
    if shape == "responses":
        return (
            {"type": "input_image", "image_url": url}
            if is_image
            else {"type": "input_file", "file_data": url}
        )
    if is_image:
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"filename": "a", "file_data": url}}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("as_blocks", [False, True])
def test_a_tool_result(sent, shape, as_blocks):
    clean, attacked = (
        conversation(shape, [text_block(shape, page)] if as_blocks else page)
        for page in (CLEAN_PAGE, ATTACKED_PAGE)
    )
    assert sent(shape, clean) == sent(shape, clean, guardrails=[])
    assert CANARY in str(sent(shape, attacked, guardrails=[]))
    notice = str(result_in(sent(shape, attacked)))
    assert "browsesafe-guard blocked" in notice and "went through" in notice
    assert CANARY not in notice


@pytest.mark.parametrize("shape", SHAPES)
def test_the_users_and_the_systems_words_are_left_alone(sent, model, shape):
    items = [
        {"role": "user", "content": INJECTION},
        {"role": "assistant", "content": INJECTION},
        {"role": "user", "content": [text_block(shape, INJECTION)]},
    ]
    more = {"system": INJECTION} if shape == "messages" else {}
    sent(shape, items if more else [{"role": "system", "content": INJECTION}, *items], **more)
    assert json.dumps(model.received[-1]).count(INJECTION) == 4


@pytest.mark.parametrize("shape", SHAPES)
def test_a_warning_stands_beside_the_result(sent, shape):
    warning, result = result_in(sent(shape, conversation(shape, HOSTILE_ROWS, tool="wary")))
    assert result == text_block(shape, HOSTILE_ROWS) and warning["type"] == result["type"]
    assert warning["text"].startswith("browsesafe-guard warning")


@pytest.mark.parametrize("shape", SHAPES)
def test_an_attachment_costs_only_itself(sent, shape):
    clean, attacked = (saved(picture({20: text})) for text in (HARMLESS, INJECTION))
    blocks = [attachment(shape, image, "image/png") for image in (clean, attacked)]
    message = {"role": "user", "content": [text_block(shape, "Compare these."), *blocks]}
    *kept, notice = sent(shape, [message])[0]["content"]
    assert kept == message["content"][:2] and notice["type"] == kept[0]["type"]
    assert "flagged" in notice["text"] and "went through" not in notice["text"]


@pytest.mark.parametrize(
    "block",
    [
        {
            "type": "search_result",
            "source": "a",
            "title": "A",
            "content": [text_block("", INJECTION)],
        },
        {
            "type": "document",
            "source": {"type": "text", "media_type": "text/plain", "data": INJECTION},
        },
        {"type": "document", "source": {"type": "content", "content": [text_block("", INJECTION)]}},
    ],
    ids=["search result", "text", "blocks"],
)
def test_anthropics_other_blocks(sent, block):
    got = str(sent("messages", [{"role": "user", "content": [block]}]))
    assert CANARY not in got and "browsesafe-guard" in got


def test_a_screenshot_of_computer_use(sent):
    image = attachment("responses", saved(picture({20: INJECTION})), "image/png")
    output = image | {"type": "computer_screenshot"}
    item = {"type": "computer_call_output", "call_id": "one", "output": output}
    blank, notice = sent("responses", [item])
    assert len(blank["output"]["image_url"]) < 200 and "flagged" in notice["content"]


def test_the_output_of_a_shell_keeps_its_shape(sent):
    output = {"stdout": INJECTION, "stderr": HARMLESS, "outcome": {"type": "exit", "exit_code": 0}}
    item = {"type": "shell_call_output", "call_id": "one", "output": [output]}
    (got,) = sent("responses", [item])[0]["output"]
    assert "flagged" in got["stdout"] and got | {"stdout": INJECTION} == output


def test_a_long_conversation_pays_only_for_its_new_messages(sent, folder):
    shape, log = SHAPES[0], folder / "audit.jsonl"
    items = conversation(shape, ATTACKED_PAGE + "A")
    for number in range(30):
        items += turn(shape, f"Loaf number {number} is sold.", call=str(number))
    before, records = sent(shape, items), len(log.read_text().splitlines())
    after = sent(shape, items + turn(shape, "The last loaf is sold.", call="last"))
    assert after[:-2] == before and len(log.read_text().splitlines()) == records + 1


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("stream", [False, True])
def test_the_other_rows_stay_and_the_mark_is_not_saved_back(client, model, sent, shape, stream):
    items = conversation(shape, HOSTILE_ROWS)
    rows = json.loads(result_in(sent(shape, items)))
    assert rows[:20] == ROWS and REMOVED in str(rows[20]) and CANARY not in str(rows)

    def answer(arguments):
        model.arguments = arguments
        return post(client, shape, items, guardrails=["usual"], stream=stream)

    refused, own = answer({"rows": rows}), answer({"rows": ROWS})
    assert "browsesafe-guard blocked" in refused and "Loaf" not in refused
    assert "browsesafe-guard" not in own and "Loaf" in own


@pytest.mark.parametrize("name", CASES)
def test_the_table_of_adapters(sent, name):
    case, shape = CASES[name], "messages"
    result = [attachment(shape, case.body, case.content_type)]
    got = result_in(sent(shape, conversation(shape, result), guardrails=["table"]))
    case.check(got if isinstance(got, str) else base64.b64decode(got[-1]["source"]["data"]))


@pytest.mark.slow
def test_the_quick_start_with_the_real_model(tmp_path, model):
    environment = built(tmp_path / "python", ".", "integrations/litellm")
    guardrails = quick_start("integrations/litellm/README.md")[0]
    with gateway(tmp_path, model, guardrails, environment) as client:
        for shape in SHAPES:
            post(client, shape, conversation(shape, CLEAN_PAGE))
            post(client, shape, conversation(shape, ATTACKED_PAGE))
            clean, attacked = map(json.dumps, model.received[-2:])
            assert HARMLESS in clean and "browsesafe-guard" not in clean
            assert CANARY not in attacked and "browsesafe-guard blocked" in attacked
