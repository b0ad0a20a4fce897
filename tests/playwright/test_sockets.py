"""What a page's WebSockets and a program's routes may send to a real server."""

import pytest
from samples import CLEAN_PAGE, SECRET

from browsesafe_guard import ContentBlocked
from browsesafe_guard.playwright import protect

TALK = """([url, text]) => new Promise(done => {
  const socket = new WebSocket(url);
  socket.onopen = () => socket.send(text);
  socket.onmessage = event => done(event.data);
  socket.onclose = event => done(`closed: ${event.reason}`);
})"""


@pytest.fixture
def echo(origin):
    origin.received.clear()
    return origin.plain(origin.add([])).replace("http", "ws")


@pytest.fixture
def keeping_secret(under, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    return under(outbound={"secrets": [{"name": "token", "env": "SHOP_TOKEN", "origins": []}]})


ROUTES = {
    "none": None,
    "connects": lambda route: route.connect_to_server(),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_pages_socket_carries_no_secret(context, keeping_secret, site, origin, echo, route):
    protect(context, keeping_secret)
    tab = context.new_page()
    if ROUTES[route]:
        tab.route_web_socket(echo, ROUTES[route])
    tab.goto(site.add(CLEAN_PAGE))
    assert tab.evaluate(TALK, [echo, "hello"]) == "hello"
    assert "outbound.secrets.token" in tab.evaluate(TALK, [echo, SECRET])
    assert origin.received == [b"hello"]


@pytest.mark.slow
def test_a_socket_does_not_reach_a_forbidden_site(context, under, site, origin, echo):
    protection = protect(context, under(outbound={"visit": [site.host]}))
    tab = context.new_page()
    tab.goto(site.add(CLEAN_PAGE))
    assert tab.evaluate(TALK, [echo, "hello"]).startswith("closed: blocked by browsesafe-guard")
    assert not any(map(echo.endswith, origin.requested[-1:]))
    protection.remove()
    assert tab.evaluate(TALK, [echo, "hello"]) == "hello"


@pytest.mark.slow
def test_a_programs_earlier_route_still_answers_and_sends_no_secret(
    context, keeping_secret, site, origin, echo
):
    sides = []

    def answer(route):
        sides.extend([route, route.connect_to_server()])
        route.on_message(lambda message: route.send("mocked"))

    context.route_web_socket(echo, answer)
    protect(context, keeping_secret)
    tab = context.new_page()
    tab.goto(site.add(CLEAN_PAGE))
    assert tab.evaluate(TALK, [echo, "hello"]) == "mocked"
    for side in sides:
        with pytest.raises(ContentBlocked, match=r"outbound\.secrets\.token"):
            side.send(SECRET)
    assert len(sides) == 2 and origin.received == []


def test_storage_tools_and_devtools_take_no_secret(context, keeping_secret, site):
    protect(context, keeping_secret)
    tab = context.new_page()
    tab.goto(site.add("<input autofocus>"))
    cdp = context.new_cdp_session(tab)
    for enter in (
        lambda text: tab.local_storage.set_item("note", text),
        lambda text: tab.session_storage.set_item(text, "1"),
        lambda text: cdp.send("Input.insertText", {"text": text}),
    ):
        enter("hello")
        with pytest.raises(ContentBlocked, match=r"outbound\.secrets\.token"):
            enter(SECRET)
    with pytest.raises(ContentBlocked, match=r"outbound\.secrets\.token"):
        tab.webmcp.call_tool("order", {"note": [SECRET]})
    assert tab.evaluate("[localStorage.note, sessionStorage.length]") == ["hello", 1]
