"""Choose what becomes of a response: passed unscanned, streamed, or held and scanned whole."""

import re

from mitmproxy import http

from browsesafe_guard.errors import Unreadable, too_large
from browsesafe_guard.mitm import replies
from browsesafe_guard.mitm.responses.exchange import Exchange
from browsesafe_guard.mitm.responses.steps import Answer, KeepTrailers, Steps
from browsesafe_guard.mitm.responses.streams import stream_events, stream_media
from browsesafe_guard.mitm.state import ProxyState
from browsesafe_guard.serving.capacity import Overloaded
from browsesafe_guard.support.codings import coding_of
from browsesafe_guard.support.content_types import JSON_LINES

_RANGE = re.compile(r"\s*bytes\s+(\d{1,18})-(\d{1,18})/(\d{1,18}|\*)\s*", re.IGNORECASE)
# From Sec-Fetch-Dest, which the browser sets and no page can, to what passes unscanned.
_BY_DESTINATION = {
    **dict.fromkeys(("script", "worker", "sharedworker", "serviceworker"), "script"),
    **dict.fromkeys(("audioworklet", "paintworklet"), "script"),
    **dict.fromkeys(("audio", "video"), "media"),
    **{name: name for name in ("style", "image", "font")},
}


def inspect(
    state: ProxyState, flow: http.HTTPFlow, response: http.Response, has_body: bool
) -> Steps[None]:
    exchange = Exchange(state, flow, response)
    try:
        replies.drop_forged_headers(response.headers)
        # HTTP/2 may end even these with a frame of data, which is then not passed on.
        has_body &= flow.request.method != "HEAD" and response.status_code not in (204, 304)
        yield from _with_body(exchange) if has_body else _without_body(exchange)
    finally:
        exchange.reserve(0)


def _without_body(exchange: Exchange) -> Steps[None]:
    headers = exchange.response.headers
    is_upgrade = exchange.response.status_code == 101
    if is_upgrade and "sec-websocket-extensions" in headers:
        yield from exchange.give_up("a compressed WebSocket, which the client did not ask for")
    yield Answer(exchange.response, b"")


def _with_body(exchange: Exchange) -> Steps[None]:
    destination = exchange.flow.request.headers.get("sec-fetch-dest", "")
    if exchange.check.is_exempt():
        yield from exchange.admit("exempt")
        yield KeepTrailers()
    elif kind := _BY_DESTINATION.get(destination.strip().lower()):
        # Else a page could load itself as an image, and then be opened from the cache.
        exchange.response.headers.add("vary", "Sec-Fetch-Dest")
        yield from exchange.admit(kind)
    else:
        try:
            return (yield from _scan(exchange))
        except Unreadable as error:
            yield from exchange.give_up(str(error))
        except Overloaded:
            exchange.state.metrics.overloads.inc()
            if exchange.check.is_enforced():
                yield from exchange.stop_with(replies.unavailable("is overloaded"))
            yield from exchange.give_up("the proxy is overloaded")
    yield from exchange.relay()


def _scan(exchange: Exchange) -> Steps[None]:
    headers = exchange.response.headers
    coding = coding_of(list(headers.items(multi=True)))
    kept = "".join((exchange.content_type or "").lower().split())
    labels = ("".join(value.lower().split()) for value in headers.get_all("content-type"))
    if any(label not in (kept, exchange.label) for label in labels):
        raise Unreadable("several content types")
    is_from_start, is_whole = _range(exchange.response)
    is_live_json = exchange.label in JSON_LINES and "content-length" not in headers
    is_stream = exchange.label == "text/event-stream" or is_live_json
    if coding is None and not is_stream and exchange.check.may_be_media():
        yield from exchange.hold(exchange.check.head_bytes)
        if kind := exchange.check.media_kind(bytes(exchange.held), is_from_start=is_from_start):
            return (yield from stream_media(exchange, kind))
    if not is_whole:
        raise Unreadable("text that is split over ranges")
    if is_stream:
        return (yield from stream_events(exchange, coding))
    yield from _scan_whole(exchange, coding)


def _range(response: http.Response) -> tuple[bool, bool]:
    """Whether the body starts where the content does, and whether it is all of it."""
    if response.status_code != 206:
        return True, True
    given = _RANGE.fullmatch(response.headers.get("content-range", ""))
    if given is None:
        return True, False
    return int(given[1]) == 0, int(given[1]) == 0 and str(int(given[2]) + 1) == given[3]


def _scan_whole(exchange: Exchange, coding: str | None) -> Steps[None]:
    response, limit = exchange.response, exchange.limits.max_bytes
    length = response.headers.get("content-length", "")[:18]
    if length.isdecimal() and int(length) > limit:
        raise too_large(limit)
    yield from exchange.hold(limit + 1)
    if len(exchange.held) > limit:
        raise too_large(limit)
    body = bytes(exchange.held)
    if (verdict := exchange.check.recall(body, coding)) is None:
        verdict, kind, is_pdf = yield from exchange.in_thread(
            exchange.check.check_body, body, coding, may_refuse=True
        )
        yield from exchange.stop_if_blocked(verdict)
        if kind:
            yield from exchange.admit(kind)
        if is_pdf:
            response.headers.pop("accept-ranges", None)  # or a viewer would ask for parts
    if verdict is not None:
        if verdict.action != "allow":
            body = verdict.content  # type: ignore[assignment]
            replies.rewrite(response, body)
        replies.mark(response, verdict)
    yield Answer(response, body)
