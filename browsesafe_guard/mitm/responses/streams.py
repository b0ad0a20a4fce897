"""Bodies that are sent on piece by piece: media and event streams."""

from browsesafe_guard.errors import too_large
from browsesafe_guard.mitm.responses.exchange import Exchange
from browsesafe_guard.mitm.responses.messages import EventSplitter, check_event, check_line
from browsesafe_guard.mitm.responses.steps import Receive, Send, Steps
from browsesafe_guard.support.codings import Decoder
from browsesafe_guard.support.content_types import JSON_LINES

_EVENTS_A_SCAN = 16


def stream_media(exchange: Exchange, kind: str) -> Steps[None]:
    """A file can be an image to one reader and a letter to another, so its prose is read."""
    yield from exchange.admit(kind)
    data = exchange.take_held()
    while True:
        # What may be the start of a sentence waits, to be read again with its end.
        prose, cut = exchange.check.prose_in(data)
        if prose:
            verdict = yield from exchange.in_thread(exchange.check.check_prose, prose)
            yield from exchange.apply(verdict)
        yield from exchange.send(data[:cut])
        if not (more := (yield Receive())):
            yield Send(data[cut:])
            return
        data = data[cut:] + more


def stream_events(exchange: Exchange, coding: str | None) -> Steps[None]:
    for name in ("content-encoding", "content-length", "etag", "last-modified"):
        exchange.response.headers.pop(name, None)
    yield from exchange.send(b"")
    by_line, limit = exchange.label in JSON_LINES, exchange.limits.max_bytes
    decoder, splitter = Decoder(coding), EventSplitter(by_line=by_line)
    stream = exchange.session.stream(exchange.url, exchange.content_type)
    check_one = check_line if by_line else check_event

    def check(events: list[bytes]) -> bytes:
        return b"".join(check_one(stream, event) for event in events)

    while data := (yield Receive()):
        if coding:
            data = yield from exchange.in_thread(decoder.feed, data, limit)
        events = splitter.feed(data)
        if len(splitter.unfinished) > limit:
            raise too_large(limit)
        exchange.reserve(len(splitter.unfinished))
        for start in range(0, len(events), _EVENTS_A_SCAN):
            batch = events[start : start + _EVENTS_A_SCAN]
            yield Send((yield from exchange.in_thread(check, batch)))
    if rest := bytes(splitter.unfinished):
        yield Send((yield from exchange.in_thread(check, [rest])))
