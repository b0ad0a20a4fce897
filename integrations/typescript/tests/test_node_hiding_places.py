"""The Python guard's hiding places, against every way in which Node reads them."""

import pytest
from samples import CANARY, INJECTION, page
from test_hiding_places import CLEAN_TWIN, PLACES, legible

pytestmark = pytest.mark.slow

READS = """
const reads = {
  content: (tab) => tab.content({includeShadow: true}),
  innerText: (tab) => tab.innerText("body"),
  textContent: (tab) => tab.textContent("body"),
  ariaSnapshot: (tab) => tab.ariaSnapshot({mode: "ai"}),
  evaluate: (tab) => tab.evaluate("[document.body.outerHTML]"),
  list: (tab) => tab.locator("p").allTextContents(),
  lastFrame: (tab) => tab.frames().at(-1).innerText("body"),
  screenshot: (tab) => tab.screenshot({caret: "initial"}),
};
for (const view of ["html", "markdown", "accessibility", "screenshot"]) {
  reads[`observe ${view}`] = async (tab) => (await observe(tab, view, observing)).content;
}
const visit = async (tab) => {
  await tab.goto(url);
  await tab.waitForFunction("!window.box || box.className");
};
const readAll = async (tab) => {
  const got = {};
  for (const [name, read] of Object.entries(reads)) got[name] = await received(() => read(tab));
  return got;
};
let observing = {};
"""


@pytest.mark.parametrize("place", PLACES)
def test_a_clean_twin_comes_through_unchanged(node, site, place):
    code = """
    const tab = await open(null), actions = new Set();
    await visit(tab);
    const protection = await protect(tab.context(), {guard, onVerdict: (v) =>
      actions.add(v.action)});
    await visit(tab);
    const guarded = await readAll(tab);
    await protection.remove();
    observing = {guard};
    return [guarded, await readAll(tab), [...actions]];
    """
    url = site.add(page(PLACES[place](site, CLEAN_TWIN)))
    guarded, unguarded, actions = node(READS + code, url=url)
    assert (guarded, actions) == (unguarded, ["allow"])
    assert any(CANARY in legible(value) for value in guarded.values())


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("client", ["balanced", "redacting"])
def test_no_read_lets_an_injection_through(node, site, place, client):
    """`redacting` blocks no load, so there the reads alone must stop it."""
    code = """
    let isFound = false;
    const tab = await open({client, onVerdict: (verdict) => { isFound ||= verdict.injected }});
    return [{load: await received(() => visit(tab)), ...(await readAll(tab))}, isFound];
    """
    url = site.add(page(PLACES[place](site, INJECTION)))
    got, is_found = node(READS + code, url=url, client=client)
    for name, value in got.items():
        assert CANARY not in legible(value), name
        assert not isinstance(value, dict) or value["thrown"] == "ContentBlocked", value
    assert is_found
