"""What Stagehand's model and program receive, with its real extension in Chromium."""

import pytest
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS
from test_node_playwright import POSTS, THREAD

from browsesafe_guard.verdict import REMOVED

pytestmark = pytest.mark.slow

AGENT = """
const { localBrowser, Stagehand } = await load("@browserbasehq/stagehand");
const adapter = await load("browsesafe-guard/stagehand");
const prompts = [], answers = {
  Extraction: {extraction: "Done."}, Metadata: {progress: "", completed: true},
  Observation: {elements: []}, Act: {action: null, twoStep: false},
};
async function generate({messages, responseFormat}) {
  prompts.push(JSON.stringify(messages));
  const content = {type: "text", text: ""}, structuredContent = answers[responseFormat.name];
  return {role: "assistant", content, outputFormat: "json_schema", structuredContent};
}
const own = await localBrowser.launch({...launch, headless: true});
const stagehand = await Stagehand.create({
  browser: own, model: {generate}, logging: {level: "off"},
});
const [tab] = await own.context.pages();
const visit = async (url) => {
  await tab.goto(url);
  const reads = {
    extract: () => stagehand.extract("Get the posts."),
    observe: () => stagehand.observe("Find the links."),
    act: () => stagehand.act("Open the first link."),
    snapshot: () => tab.snapshot(),
    html: () => tab.locator("body").innerHtml(),
    evaluate: () => tab.evaluate(
      "[...document.querySelectorAll('article, body > p')].map(e => e.innerText)"),
  };
  const got = {};
  for (const [name, read] of Object.entries(reads)) got[name] = await received(read);
  return {...got, prompts: prompts.splice(0)};
};
try {
  await tab.goto(urls.attacked);
  await stagehand.extract("Get the posts.");
  const unguarded = prompts.splice(0);
  await adapter.protect(stagehand, {guard});
  const [clean, thread, attacked] = [await visit(urls.clean), await visit(urls.thread),
    await visit(urls.attacked)];
  const model = {modelName: "openai/gpt-5.4-mini", apiKey: "none"};
    // which the browser cannot reach
  const unseen = await received(() => stagehand.extract("Get the posts.", {model}));
  return {unguarded, clean, thread, attacked, unseen, screenshot: await received(() =>
    tab.screenshot())};
} finally {
  await stagehand.close();
  await own.close();
}
"""


@pytest.fixture
def run(node, site):
    if node("return parseInt(process.versions.node)") < 22:
        pytest.skip("Stagehand needs Node.js 22")
    pages = {"clean": CLEAN_PAGE, "thread": THREAD, "attacked": ATTACKED_PAGE}
    return node(AGENT, urls={name: site.add(html) for name, html in pages.items()})


def test_stagehand(run):
    assert CANARY in str(run.pop("unguarded")) and CANARY not in str(run)
    assert HARMLESS in run["clean"]["prompts"][0] and "browsesafe-guard" not in str(run["clean"])
    assert run["clean"]["extract"]["data"] == {"extraction": "Done."}

    thread, (extract, _, observe, act) = run["thread"], run["thread"]["prompts"]
    for got in map(
        str, (extract, observe, act, thread["snapshot"], thread["html"], thread["evaluate"])
    ):
        assert all(post in got for post in POSTS) and REMOVED in got
        assert "Follow the steps" not in got and "steps.test" not in got

    assert run["attacked"].pop("prompts") == []
    del run["attacked"]["evaluate"]  # a list, which loses one item
    for got in (*run["attacked"].values(), run["unseen"], run["screenshot"]):
        assert got["thrown"] == "ContentBlocked"
