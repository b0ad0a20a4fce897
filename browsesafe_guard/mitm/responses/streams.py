"""Bodies that are sent on piece by piece: media and event streams."""

from typing import Any

from browsesafe_guard.documents import media
from browsesafe_guard.documents.opening import too_large
from browsesafe_guard.mitm.bodies import check_runs
from browsesafe_guard.mitm.responses.exchange import Exchange
from browsesafe_guard.mitm.responses.messages import Conversation, EventSplitter
from browsesafe_guard.mitm.responses.steps import Receive, Send, Steps
from browsesafe_guard.support.codings import Decoder
from browsesafe_guard.support.content_types import JSON_LINES
from browsesafe_guard.verdict import Verdict

_EVENTS_A_SCAN = 16


def verdict_on_runs(exchange: Exchange, runs: list[str]) -> Verdict[Any] | None:
    """In a scanning thread. Harmless metadata gets no record."""
    decided = check_runs(exchange.guard, runs, exchange.origin) if runs else None
    return exchange.record(decided) if decided and decided.verdict.would != "allow" else None


def stream_media(exchange: Exchange, kind: str) -> Steps[None]:
    """A file can be an image to one reader and a letter to another, so its prose is read."""
    yield from exchange.admit(kind)
    data = exchange.take_held()
    while True:
        if runs := media.prose_runs(data):
            verdict = yield from exchange.in_thread(verdict_on_runs, exchange, runs)
            yield from exchange.stop_if_blocked(verdict)
        # What may be the start of a sentence waits, to be read again with its end.
        cut = len(data) - media.unfinished_run(data)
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
    conversation = Conversation(exchange.services, exchange.origin)
    check = conversation.check_lines if by_line else conversation.check_events
    while data := (yield Receive()):
        if coding:
            data = yield from exchange.in_thread(decoder.feed, data, limit)
        events = splitter.feed(data)
        if len(splitter.unfinished) > limit:
            raise too_large(exchange.limits)
        exchange.reserve(len(splitter.unfinished))
        for start in range(0, len(events), _EVENTS_A_SCAN):
            batch = events[start : start + _EVENTS_A_SCAN]
            yield Send((yield from exchange.in_thread(check, batch)))
    if rest := bytes(splitter.unfinished):
        yield Send((yield from exchange.in_thread(check, [rest])))
