"""Hold WebSockets for the outbound policy. Chromium shows them to no hook, so they are routed."""

import functools
import re
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from browsesafe_guard import Outgoing
from browsesafe_guard.blocked import ContentBlocked
from browsesafe_guard.engine.notices import notice_json
from browsesafe_guard.playwright.either_api import resolved, ungated
from browsesafe_guard.playwright.scope import checker_for
from browsesafe_guard.playwright.sending.refusals import raise_at_once
from browsesafe_guard.policy.outbound.rules import MESSAGE

_POLICY_VIOLATION = 1008
_routed: WeakSet[object] = WeakSet()


async def route_sockets(context: Any) -> None:
    """It lasts as long as the context, since Playwright cannot take such a route away."""
    if context in _routed:
        return
    _routed.add(context)
    routes = context._impl_obj._web_socket_routes
    known = list(routes)
    await resolved(ungated(context, "route_web_socket")(re.compile(""), _connect))
    routes.sort(key=lambda route: route not in known)  # the program's own routes keep their turn


def _connect(page_side: Any) -> Any:
    try:
        page_side.connect_to_server()
    except ContentBlocked as refused:
        reason = f"blocked by browsesafe-guard, reference {refused.verdict.id}"
        return page_side.close(code=_POLICY_VIOLATION, reason=reason)
    return None


def _connecting(connect: Callable[..., Any]) -> Callable[..., Any]:
    def connect_to_server(page_side: Any) -> Any:
        checker = checker_for(page_side)
        if checker is None:
            return connect(page_side)
        protocols = [("sec-websocket-protocol", name) for name in ungated(page_side, "protocols")]
        raise_at_once(checker, Outgoing(_http_url(page_side), headers=protocols))
        server_side = connect(page_side)
        if page_side._impl_obj._on_page_message is None:  # Playwright would pass them on unseen
            ungated(page_side, "on_message")(functools.partial(_pass_on, page_side, server_side))
        return server_side

    return connect_to_server


def _pass_on(page_side: Any, server_side: Any, message: str | bytes) -> None:
    try:
        server_side.send(message)
    except ContentBlocked as refused:
        ungated(page_side, "send")(notice_json(refused.verdict))


def _sending(send: Callable[..., Any]) -> Callable[..., Any]:
    def checked_send(side: Any, message: str | bytes) -> Any:
        checker = checker_for(side)
        if checker is not None and checker.session.watches_requests:
            body = message.encode(errors="replace") if isinstance(message, str) else message
            outgoing = Outgoing(_http_url(side), MESSAGE, body=body)
            # What goes to the page is mostly the server's own answer, which no list forbids.
            is_to_page = hasattr(side._impl_obj, "_on_page_message")
            if not is_to_page or checker.session.secret_in(outgoing):
                raise_at_once(checker, outgoing)
        return send(side, message)

    return checked_send


def _http_url(side: Any) -> str:
    """A policy names a socket's site as it names that of its handshake."""
    return re.sub("^ws", "http", ungated(side, "url"))


WRAPPERS = {"WebSocketRoute.connect_to_server": _connecting, "WebSocketRoute.send": _sending}
"""These do not wait for the browser, so even the async API cannot await them."""
