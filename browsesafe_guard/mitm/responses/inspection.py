"""Choose what becomes of a response: passed unscanned, streamed, or held and scanned whole."""

import re
from typing import Any

from mitmproxy import http

from browsesafe_guard.documents import media
from browsesafe_guard.documents.opening import too_large
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.mitm import replies
from browsesafe_guard.mitm.bodies import check_body, is_pdf
from browsesafe_guard.mitm.flows import is_exempt
from browsesafe_guard.mitm.operation.capacity import Overloaded
from browsesafe_guard.mitm.responses.exchange import Exchange, Services
from browsesafe_guard.mitm.responses.steps import Answer, KeepTrailers, Steps
from browsesafe_guard.mitm.responses.streams import stream_events, stream_media, verdict_on_runs
from browsesafe_guard.support.codings import Decoder, coding_of
from browsesafe_guard.support.content_types import JSON_LINES
from browsesafe_guard.verdict import Verdict

_RANGE = re.compile(r"\s*bytes\s+(\d{1,18})-(\d{1,18})/(\d{1,18}|\*)\s*", re.IGNORECASE)


def inspect(
    services: Services, flow: http.HTTPFlow, response: http.Response, has_body: bool
) -> Steps[None]:
    exchange = Exchange(services, flow, response)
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
    if is_exempt(exchange.guard, exchange.flow):
        yield from exchange.admit("exempt")
        yield KeepTrailers()
    elif kind := media.kind_by_destination(destination):
        # Else a page could load itself as an image, and then be opened from the cache.
        exchange.response.headers.add("vary", "Sec-Fetch-Dest")
        yield from exchange.admit(kind)
    else:
        try:
            return (yield from _scan(exchange))
        except Unreadable as error:
            yield from exchange.give_up(str(error))
        except Overloaded:
            exchange.services.metrics.overloads.inc()
            if exchange.guard._rules.applicable(exchange.origin, "text").whole.enforce:
                yield from exchange.stop_with(replies.unavailable("is overloaded"))
            yield from exchange.give_up("the proxy is overloaded")
    yield from exchange.relay()


def _scan(exchange: Exchange) -> Steps[None]:
    headers = exchange.response.headers
    coding = coding_of(headers)
    kept = "".join((exchange.origin.content_type or "").lower().split())
    labels = ("".join(value.lower().split()) for value in headers.get_all("content-type"))
    if any(label not in (kept, exchange.label) for label in labels):
        raise Unreadable("several content types")
    is_from_start, is_whole = _range(exchange.response)
    is_live_json = exchange.label in JSON_LINES and "content-length" not in headers
    is_stream = exchange.label == "text/event-stream" or is_live_json
    if coding is None and not is_stream and media.may_be_media(exchange.label):
        yield from exchange.hold(media.HEAD_BYTES)
        head = bytes(exchange.held[: media.HEAD_BYTES])
        kind = media.apparent_kind(head, exchange.label, is_from_start=is_from_start)
        if kind and not media.reads_as_text(head):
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
        raise too_large(exchange.limits)
    yield from exchange.hold(limit + 1)
    if len(exchange.held) > limit:
        raise too_large(exchange.limits)
    body, seen = bytes(exchange.held), exchange.services.seen
    key = seen.key(exchange.guard, body, coding, exchange.origin)
    if earlier := seen.recall(key):
        replies.mark(response, exchange.record(earlier))
        yield Answer(response, body)
        return
    exchange.services.capacity.check_queue()
    verdict, kind = yield from exchange.in_thread(_check, exchange, body, coding, key)
    yield from exchange.stop_if_blocked(verdict)
    if kind:
        yield from exchange.admit(kind)
    if verdict is not None:
        if verdict.action != "allow":
            body = verdict.content  # type: ignore[assignment]
            replies.rewrite(response, body)
        replies.mark(response, verdict)
    yield Answer(response, body)


def _check(
    exchange: Exchange, raw: bytes, coding: str | None, key: bytes | None
) -> tuple[Verdict[Any] | None, str | None]:
    """In a scanning thread. Gives the kind too, if the body turns out to be media after all."""
    decoder = Decoder(coding)
    body = decoder.feed(raw, exchange.limits.max_bytes)
    decoder.finish()
    kind = media.apparent_kind(body[: media.HEAD_BYTES], exchange.label)
    if kind and not media.reads_as_text(body):
        return verdict_on_runs(exchange, media.prose_runs(body)), kind
    decided = check_body(exchange.guard, body, exchange.origin)
    if is_pdf(body, exchange.origin):
        exchange.response.headers.pop("accept-ranges", None)  # or a viewer would ask for parts
    else:
        exchange.services.seen.remember(key, decided)
    return exchange.record(decided), None
