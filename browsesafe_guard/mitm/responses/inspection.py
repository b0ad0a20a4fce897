"""Choose what becomes of a response: passed unscanned, streamed, or held and scanned whole."""

import re

from mitmproxy import http

from browsesafe_guard.engine.responses import Body
from browsesafe_guard.errors import Unreadable, too_large
from browsesafe_guard.mitm import replies, uses
from browsesafe_guard.mitm.responses.exchange import Exchange
from browsesafe_guard.mitm.responses.git import is_allowed_pack
from browsesafe_guard.mitm.responses.steps import Answer, KeepTrailers, Steps
from browsesafe_guard.mitm.responses.streams import stream_events, stream_media
from browsesafe_guard.mitm.state import ProxyState
from browsesafe_guard.serving.capacity import Overloaded
from browsesafe_guard.support.codings import coding_of
from browsesafe_guard.support.content_types import JSON_LINES

_RANGE = re.compile(r"\s*bytes\s+(\d{1,18})-(\d{1,18})/(\d{1,18}|\*)\s*", re.IGNORECASE)


def inspect(
    state: ProxyState, flow: http.HTTPFlow, response: http.Response, has_body: bool
) -> Steps[None]:
    exchange = Exchange(state, flow, response)
    try:
        replies.drop_forged_headers(response.headers)
        # HTTP/2 may end even these with a frame of data, which is then not passed on.
        has_body &= flow.request.method != "HEAD" and response.status_code not in (204, 304)
        yield from _inspect(exchange, has_body)
    finally:
        exchange.reserve(0)


def _inspect(exchange: Exchange, has_body: bool) -> Steps[None]:
    response, is_exempt = exchange.response, exchange.check.is_exempt()
    try:
        if not is_exempt:
            yield from exchange.check_head()
        if not has_body:
            if response.status_code == 101 and "sec-websocket-extensions" in response.headers:
                raise Unreadable("a compressed WebSocket, which the client did not ask for")
        elif is_exempt:
            yield from exchange.admit("exempt")
            yield KeepTrailers()
        elif kind := uses.unscanned_kind(exchange.flow.request):
            # Else a page could load itself as an image, and then be opened from the cache.
            response.headers.add("vary", "Sec-Fetch-Dest")
            yield from exchange.admit(kind)
        else:
            return (yield from _scan(exchange))
    except Unreadable as error:
        yield from exchange.give_up(str(error))
    except Overloaded:
        exchange.state.metrics.overloads.inc()
        if exchange.check.is_enforced() and exchange.may_be_repeated:
            yield from exchange.stop_with(replies.unavailable("is overloaded"))
        yield from exchange.give_up("the proxy is overloaded")
    if has_body:
        yield from exchange.relay()
    else:
        yield Answer(response, b"")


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
    if coding is None and (yield from is_allowed_pack(exchange)):
        return (yield from stream_media(exchange, "binary"))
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
    response, check, limit = exchange.response, exchange.check, exchange.limits.max_bytes
    use = uses.use_of(exchange.flow.request, response)
    length = response.headers.get("content-length", "")[:18]
    is_too_large = length.isdecimal() and int(length) > limit
    if not is_too_large:
        yield from exchange.hold(limit + 1)
    if is_too_large or len(exchange.held) > limit:
        if coding or not (check.allows_binary(use) and check.is_binary(bytes(exchange.held))):
            raise too_large(limit)
        return (yield from stream_media(exchange, "binary"))
    body = Body(bytes(exchange.held), coding, use)
    assessed = check.recall(body) or (yield from exchange.assess(body))
    verdict = check.record(assessed)
    if verdict is not None and assessed.edited is not None:
        replies.rewrite(response, assessed.edited)
        replies.mark(response, verdict)
        yield Answer(response, assessed.edited)
    yield from exchange.apply(verdict)
    if assessed.media_kind:
        yield from exchange.admit(assessed.media_kind)
    if assessed.is_pdf:
        response.headers.pop("accept-ranges", None)  # or a viewer would ask for parts
    yield Answer(response, body.raw)
