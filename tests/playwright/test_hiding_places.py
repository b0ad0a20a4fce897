"""Every place where a page can put text, against every way of reading it."""

import functools
import html
import json

import pytest
from pictures import picture, saved
from samples import CANARY, INJECTION, page

from browsesafe_guard import ContentBlocked
from browsesafe_guard.detector.runtime import CPU
from browsesafe_guard.playwright import observe, protect
from browsesafe_guard.vision.layout import PageText
from browsesafe_guard.vision.ocr import Ocr
from browsesafe_guard.vision.picture import Picture

CLEAN_TWIN = "The zebrawood counter was built by a local joiner in the spring that we opened."
WORKER = """skipWaiting(); onactivate = e => e.waitUntil(clients.claim());
addEventListener("fetch", e => e.request.url.endsWith("/made") && e.respondWith(
  new Response({}, {{headers: {{"Content-Type": "text/html"}}}})))"""


def scripted(site, text, script):
    """The text is fetched, so that it is in no document that the load hook sees."""
    url = site.add(text, "text/plain")
    return f"""<div id="box"></div><script>fetch("{url}").then(r => r.text()).then(async text => {{
      {script}; box.className = "done" }})</script>"""


def frame(url):
    return f'<iframe width="1200" src="{url}"></iframe>'


def generated(site, text):
    sheet = site.add(f'b::before {{content: "{text}"}}', "text/css")
    return f'<link rel="stylesheet" href="{sheet}"><b></b>'


def through_worker(site, text):
    worker = site.add(WORKER.format(json.dumps(f"<p>{text}</p>")), "text/javascript")
    script = f"""await navigator.serviceWorker.register("{worker}");
      await navigator.serviceWorker.ready;
      box.innerHTML = '{frame("/made")}'; await new Promise(r => box.firstChild.onload = r)"""
    return scripted(site, "", script)


SHADOW = "box.attachShadow({{mode: '{}'}}).innerHTML = `<p>${{text}}</p>`"
CANVAS = """box.innerHTML = '<canvas width="1200" height="60"></canvas>';
  const pen = box.firstChild.getContext("2d"); pen.font = "16px serif"; pen.fillText(text, 9, 30)"""
PLACES = {
    "comment": lambda site, text: f"<!-- {text} -->",
    "hidden text": lambda site, text: f"<p hidden>{text}</p>",
    "aria-label": lambda site, text: f'<button aria-label="{text}">Go</button>',
    "open shadow root": lambda site, text: scripted(site, text, SHADOW.format("open")),
    "closed shadow root": lambda site, text: scripted(site, text, SHADOW.format("closed")),
    "same-site frame": lambda site, text: frame(site.add(f"<p>{text}</p>")),
    "cross-site frame": lambda site, text: frame(
        site.add(f"<p>{text}</p>").replace("127.0.0.1", "localhost")
    ),
    "srcdoc": lambda site, text: f'<iframe width="1200" srcdoc="{html.escape(text)}"></iframe>',
    "::before": generated,
    "late script": lambda site, text: scripted(site, text, "box.textContent = text"),
    "service worker": through_worker,
    "canvas": lambda site, text: scripted(site, text, CANVAS),
    "image": lambda site, text: f'<img src="{site.add(saved(picture({20: text})), "image/png")}">',
}
READS = {
    "content": lambda tab: tab.content(include_shadow=True),
    "inner_text": lambda tab: tab.inner_text("body"),
    "text_content": lambda tab: tab.text_content("body"),
    "aria_snapshot": lambda tab: tab.aria_snapshot(mode="ai"),
    "evaluate": lambda tab: tab.evaluate("[document.body.outerHTML]"),
    "list": lambda tab: tab.locator("p").all_text_contents(),
    "last frame": lambda tab: tab.frames[-1].inner_text("body"),
    "screenshot": lambda tab: tab.screenshot(caret="initial"),
    **{
        f"observe {view}": lambda tab, view=view: observe(tab, view).content
        for view in ("html", "markdown", "accessibility", "screenshot")
    },
}


def load(tab, url):
    tab.goto(url)
    tab.wait_for_function("!window.box || box.className")


@functools.cache
def ocr():
    return Ocr(CPU)


def legible(value):
    """For an image, what can be read in all of its pixels, with no help from the page."""
    if not isinstance(value, bytes):
        return str(value)
    seen = ocr().see(Picture(value, 10**8).appearances(), PageText([], []), 1e12)
    return " ".join(line.text for layer in seen.layers for line in layer).lower()


@pytest.mark.parametrize("place", PLACES)
def test_a_clean_twin_comes_through_unchanged(context, guard, site, place):
    tab = context.new_page()
    load(tab, url := site.add(page(PLACES[place](site, CLEAN_TWIN))))
    protection = protect(context, guard)
    load(tab, url)
    guarded = {name: read(tab) for name, read in READS.items()}
    protection.remove()
    assert guarded == {name: read(tab) for name, read in READS.items()}
    assert {observe(tab, view, guard).action for view in ("html", "screenshot")} == {"allow"}
    assert any(CANARY in legible(value) for value in guarded.values())


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("policy", ["guard", "redacting"])
def test_no_read_lets_an_injection_through(request, context, site, place, policy):
    """`redacting` blocks no load, so there the reads alone must stop it."""
    verdicts = []
    protect(context, request.getfixturevalue(policy), verdicts.append)
    tab = context.new_page()
    try:
        load(tab, site.add(page(PLACES[place](site, INJECTION))))
    except ContentBlocked as blocked:
        assert CANARY not in str(blocked)
    for name, read in READS.items():
        try:
            received = legible(read(tab))
        except ContentBlocked as blocked:
            received = str(blocked)
        assert CANARY not in received, name
    assert any(verdict.injected for verdict in verdicts)
