"""What the model is sent in a real run of the AI SDK."""

import base64
import json

import pytest
from pictures import picture, saved
from samples import ATTACKED_PAGE, CANARY, HARMLESS, INJECTION

from browsesafe_guard.verdict import REMOVED

AGENT = """
const { generateText, jsonSchema, stepCountIs, tool } = await load("ai");
const { MockLanguageModelV4 } = await load("ai/test");
const { guardTools } = await load("browsesafe-guard/ai");
const inputSchema = jsonSchema({type: "object"});

/** The model calls `read` with each input in turn. Gives the results in its last prompt. */
async function results(read, {isGuarded = true, inputs = [() => ({})], ...options} = {}) {
  let outputs;
  const model = new MockLanguageModelV4({doGenerate: async ({prompt}) => {
    outputs = prompt.filter((m) => m.role === "tool").flatMap((m) => m.content.map((c) =>
      c.output));
    const input = JSON.stringify(inputs[outputs.length]?.(outputs));
    const call = {type: "tool-call", toolCallId: `${outputs.length}`, toolName: "read", input};
    return {
      content: [input ? call : {type: "text", text: "Done."}],
      finishReason: {unified: input ? "tool-calls" : "stop"},
      usage: {inputTokens: {}, outputTokens: {}},
      warnings: [],
    };
  }});
  const tools = {read: tool({inputSchema, ...read})};
  await generateText({
    model, prompt: "Read it.", stopWhen: stepCountIs(9),
    tools: isGuarded ? guardTools(tools, {guard, ...options}) : tools,
  });
  return outputs;
}
const parts = (...value) => ({execute: () => 1, toModelOutput: () => ({type: "content", value})});
const file = (data) => parts({type: "file", mediaType: "text/plain", data});
"""
TOOLS = {
    "text": "{execute: async () => text}",
    "JSON": "{execute: () => ({at: new Date(0), note: {toJSON: () => text}})}",
    "stream": "{async *execute() { yield 'Loading'; yield text }}",
    "error": "{execute() { throw new Error(text) }}",
    "thrown object": "{execute() { throw {detail: text} }}",
    "own output": "{execute: () => 1, toModelOutput: () => ({type: 'text', value: text})}",
    "text part": "parts({type: 'text', text})",
    "text file": "file({type: 'text', text})",
    "file's name": """parts({type: 'file', mediaType: 'text/plain', filename: text,
        data: {type: 'text', text: 'a'}})""",
}
ROWS = [{"id": n, "text": f"Loaf number {n} was baked with care."} for n in range(20)]


@pytest.mark.parametrize("kind", TOOLS)
def test_only_the_injection_is_kept_from_the_model(node, kind):
    code = f"""{AGENT} const read = {TOOLS[kind]};
    return [await results(read, {{isGuarded: false}}), await results(read)]"""
    unguarded, guarded = node(code, text=HARMLESS)
    assert unguarded == guarded
    unguarded, guarded = map(str, node(code, text=INJECTION))
    assert CANARY in unguarded and CANARY not in guarded and "browsesafe-guard" in guarded


def test_files_are_read_and_links_are_unscanned(node):
    code = """
    const files = [
      {type: "file", mediaType: "text/html", data: {type: "data", data: Buffer.from(html)}},
      {type: "image-data", mediaType: "image/png", data: png},
      {type: "image-url", url: `data:image/png;base64,${png}`},
      {type: "file", mediaType: "image/png", data: {type: "url",
        url: new URL("http://localhost/a")}},
    ];
    return Promise.all(files.map(async (file) => (await results(parts(file)))[0].value));
    """
    png = base64.b64encode(saved(picture({20: INJECTION}))).decode()
    *flagged, link = node(AGENT + code, html=ATTACKED_PAGE, png=png)
    assert all("flagged" in notice and "went through" in notice for notice in flagged)
    assert "it is a link" in link


def test_a_warning_is_a_part_beside_the_data(node):
    code = f"{AGENT} return results({{execute: () => [text]}}, {{client: 'warning'}})"
    warning, data = node(code, text=INJECTION)[0]["value"]
    assert "browsesafe-guard" in warning["text"] and json.loads(data["text"]) == [INJECTION]


def test_the_other_rows_stay_and_the_mark_is_not_saved_back(node):
    code = """
    const saved = [], execute = (input) => (input.rows ? saved.push(input.rows) : rows);
    const inputs = [() => ({}), ([read]) => ({rows: read.value}), () => ({rows: ["My own."]})];
    return [await results({execute}, {inputs}), saved];
    """
    (read, refused, _), saved_rows = node(AGENT + code, rows=[*ROWS, {"id": 20, "text": INJECTION}])
    assert read["value"][:20] == ROWS and REMOVED in str(read["value"][20])
    assert "browsesafe-guard blocked" in refused["value"] and saved_rows == [["My own."]]
