"""Stand between an origin and mitmproxy's own handling of its response.

mitmproxy's hooks cannot do this job: one that raises delivers the original, a body is either
buffered without limit or streamed unseen, and a streaming callback cannot wait for a scan.
So its HttpStream is replaced by one that passes on only what an inspection releases. This uses
mitmproxy's internals, which is why its major version is pinned.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mitmproxy import http
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers import http as layers
from mitmproxy.proxy.layers import websocket
from mitmproxy.proxy.layers.http import _base
from mitmproxy.proxy.layers.http._events import (
    RequestData,
    RequestEndOfMessage,
    RequestProtocolError,
    ResponseData,
    ResponseEndOfMessage,
    ResponseHeaders,
    ResponseProtocolError,
    ResponseTrailers,
)

from browsesafe_guard.mitm import replies
from browsesafe_guard.mitm.leaving import ClientGone, note_gone
from browsesafe_guard.mitm.requests.uploads import end_upload, upload_of
from browsesafe_guard.mitm.responses.control_frames import HeldWebSocket
from browsesafe_guard.mitm.responses.steps import (
    Abort,
    Answer,
    Await,
    Begin,
    KeepTrailers,
    Receive,
    Send,
    Step,
    Steps,
)

MARKER_OPTION = "guard_policy"
_BACKLOG_BYTES = 64 << 20
_BACKLOG_CHECKS = 64
# mitmproxy's own messages quote what the origin sent, and go into its error page.
_ORIGIN_FAILED = "The origin closed the connection or sent an invalid response."
_STOPPED = "browsesafe-guard stopped this response."

Inspect = Callable[[http.HTTPFlow, http.Response, bool], Steps[None]]
"""From a flow, its response so far, and whether that has a body."""


@dataclass
class Waiting:
    """A step that is being awaited, and its result or error."""

    flow: http.HTTPFlow
    step: Await
    result: Any = None
    error: BaseException | None = None


@dataclass
class GuardWaitHook(commands.StartHook):
    """An inspection is waiting for a scan."""

    waiting: Waiting


class HeldStream(layers.HttpStream):
    """mitmproxy's stream of one exchange, with an inspection between origin and client."""

    inspect: Inspect | None = None
    """Set by the addon while it is ready."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._is_guarded = MARKER_OPTION in self.context.options
        self._steps: Steps[None] | None = None
        self._inbox: list[bytes] = []
        self._unchecked_bytes = 0
        self._trailers: ResponseTrailers | None = None
        self._has_ended = self._is_over = self._is_streaming = False
        self._is_bodiless = self._keeps_trailers = False

    def handle_event(self, event: events.Event) -> CommandGenerator[None]:
        """Unlike `_handle_event`, this is also called while a scan is being waited for."""
        if isinstance(event, ResponseHeaders):
            self._is_bodiless = event.end_stream
        has_closed = self.child_layer is not None and isinstance(event, RequestEndOfMessage)
        if (has_closed or isinstance(event, RequestProtocolError)) and hasattr(self, "flow"):
            note_gone(self.flow)
        if self._is_guarded and isinstance(event, ResponseData):
            if not self._is_bodiless:  # else it is a WebSocket's, and has a hook of its own
                if self._is_over:
                    return
                self._inbox += filter(None, [event.data])  # no bytes would mean the end
            if self._is_flooded(len(event.data)):
                yield from self._hang_up()
                return
        yield from super().handle_event(event)

    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        is_from_origin = isinstance(
            event, ResponseHeaders | ResponseData | ResponseTrailers | ResponseEndOfMessage
        )
        if not self._is_guarded:
            yield from super()._handle_event(event)
        elif isinstance(event, ResponseProtocolError) and self._is_over:
            return  # the origin that was left; the client has its answer
        elif isinstance(event, RequestData) and (upload := upload_of(self.flow)):
            if upload.may_spill and not upload.has_room(len(event.data)):
                yield from self._stream_upload(upload.take() + event.data)
            else:
                upload.add(event.data)
        elif not is_from_origin:
            if isinstance(event, RequestProtocolError | ResponseProtocolError):
                self._close_inspection()
            if isinstance(event, ResponseProtocolError):
                event.message = _ORIGIN_FAILED
            if isinstance(event, RequestEndOfMessage) and (upload := upload_of(self.flow)):
                self.request_body_buf += upload.take()
            yield from super()._handle_event(event)
        elif isinstance(event, ResponseHeaders) and not self._is_over:
            self._has_ended = event.end_stream
            self._steps = self._inspection(event)
            if not event.end_stream:
                yield from self._advance(None)
        elif isinstance(event, ResponseTrailers):
            self._trailers = event
        elif self._steps is not None:
            self._has_ended = isinstance(event, ResponseEndOfMessage)
            if self._inbox or self._has_ended:
                yield from self._advance(None if self._is_bodiless else self._take_inbox())

    def _stream_upload(self, held: bytes) -> CommandGenerator[None]:
        end_upload(self.flow)
        self.flow.request.stream = True
        yield from self.start_request_stream()
        yield from super()._handle_event(RequestData(self.stream_id, held))

    def _inspection(self, event: ResponseHeaders) -> Steps[None]:
        if HeldStream.inspect is None:  # not loaded yet, or a reload of the script failed
            response = replies.unavailable("is not ready")
            yield Answer(response, response.raw_content or b"")
        else:
            yield from HeldStream.inspect(self.flow, event.response, not event.end_stream)

    def _advance(self, answer: Any) -> CommandGenerator[None]:
        """Run the inspection until it needs data that has not come."""
        error: BaseException | None = None
        while (steps := self._steps) is not None:
            try:
                step = steps.throw(error) if error else steps.send(answer)
            except StopIteration:
                yield from self._finish()
                return
            except ClientGone:  # the event that says so is next
                self._close_inspection()
                return
            except Exception:
                logging.exception("browsesafe-guard failed on a response, and withheld it")
                step = Abort()
            answer = error = None
            if isinstance(step, Receive):
                if not self._inbox and not self._has_ended:
                    return
                answer = self._take_inbox()
            elif isinstance(step, Await):
                waiting = Waiting(self.flow, step, error=RuntimeError("the addon has gone"))
                yield GuardWaitHook(waiting)
                answer, error = waiting.result, waiting.error
            else:
                yield from self._release(step)

    def _take_inbox(self) -> bytes:
        data, self._inbox = b"".join(self._inbox), []
        return data

    def _release(self, step: Step) -> CommandGenerator[None]:
        if isinstance(step, Begin):
            self._is_streaming = step.response.stream = True
            yield from self._pass_on(ResponseHeaders(self.stream_id, step.response, False))
        elif isinstance(step, Send) and step.data:  # an empty chunk would end the body
            yield from self._pass_on(ResponseData(self.stream_id, step.data))
        elif isinstance(step, KeepTrailers):
            self._keeps_trailers = True
        elif isinstance(step, Answer | Abort):
            self._close_inspection()
            yield from self._leave_origin()
            if isinstance(step, Abort):
                yield from self._pass_on(_error(ResponseProtocolError, self.stream_id))
                return
            # Else mitmproxy would switch to streaming midway, and feed the body back in here.
            step.response.stream = bool(self.context.options.stream_large_bodies)
            yield from self._pass_on(ResponseHeaders(self.stream_id, step.response, not step.body))
            if step.body:
                yield from self._pass_on(ResponseData(self.stream_id, step.body))
            yield from self._pass_on(ResponseEndOfMessage(self.stream_id))

    def _finish(self) -> CommandGenerator[None]:
        if not (self._is_streaming and self._has_ended):
            yield from self._release(Abort())
            return
        self._close_inspection()
        if self._trailers is not None and self._keeps_trailers:
            replies.drop_forged_headers(self._trailers.trailers)
            yield from self._pass_on(self._trailers)
        yield from self._pass_on(ResponseEndOfMessage(self.stream_id))

    def _pass_on(self, event: _base.HttpEvent) -> CommandGenerator[None]:
        for command in super()._handle_event(event):
            sent = getattr(command, "event", None)
            if isinstance(sent, ResponseProtocolError) and sent.message != _STOPPED:
                sent.message = _ORIGIN_FAILED
            yield command

    def _close_inspection(self) -> None:
        steps, self._steps, self._inbox, self._is_over = self._steps, None, [], True
        if steps is not None:
            steps.close()

    def _leave_origin(self) -> CommandGenerator[None]:
        if not self._has_ended:
            yield layers.SendHttp(_error(RequestProtocolError, self.stream_id), self.context.server)

    def _is_flooded(self, size: int) -> bool:
        """mitmproxy goes on reading while a scan runs, and joins WebSocket frames without limit."""
        self._unchecked_bytes += size + 100  # what even an empty piece costs
        if self._unchecked_bytes < _BACKLOG_BYTES // _BACKLOG_CHECKS:
            return False
        self._unchecked_bytes = 0
        waiting = (self.child_layer or self)._paused_event_queue
        pieces = [getattr(event, "data", b"") for event in waiting]
        if socket := getattr(self.child_layer, "server_ws", None):
            pieces += socket.frame_buf
        return sum(len(piece) + 100 for piece in pieces) > _BACKLOG_BYTES

    def _hang_up(self) -> CommandGenerator[None]:
        logging.warning("browsesafe-guard closed a stream that came faster than it was scanned")
        self._close_inspection()
        (self.child_layer or self)._paused_event_queue.clear()
        yield layers.SendHttp(_error(RequestProtocolError, self.stream_id), self.context.server)
        yield layers.SendHttp(_error(ResponseProtocolError, self.stream_id), self.context.client)
        yield layers.DropStream(self.stream_id)


def _error(kind: Any, stream_id: int) -> Any:
    return kind(stream_id, _STOPPED, kind.code)  # the code's type differs between versions


def install() -> None:
    """For good: a proxy whose addon has gone must refuse, not pass everything."""
    layers.HttpStream = HeldStream  # type: ignore[misc,assignment]
    websocket.WebsocketLayer = HeldWebSocket  # type: ignore[misc]
    # mitmproxy would cut a changed message every 4000 bytes, even within a character.
    websocket.Fragmentizer.FRAGMENT_SIZE = _BACKLOG_BYTES
