"""Check each message of a WebSocket: the origin's for injections, the client's as outbound."""

from collections import deque
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from mitmproxy import http
from mitmproxy.websocket import WebSocketMessage

from browsesafe_guard import Verdict
from browsesafe_guard.engine.notices import notice_json
from browsesafe_guard.engine.responses import ResponseCheck
from browsesafe_guard.engine.streams import MessageStream
from browsesafe_guard.mitm.flows import outgoing_of, url_of
from browsesafe_guard.mitm.leaving import ClientGone, while_wanted
from browsesafe_guard.mitm.requests.exposure import proxy_server
from browsesafe_guard.mitm.responses.control_frames import ControlFrame
from browsesafe_guard.mitm.state import ProxyState
from browsesafe_guard.policy.outbound.rules import MESSAGE
from browsesafe_guard.support.content_types import WEBSOCKET

_LONGEST_NONCE = 8  # most pings hold a counter or a few random bytes


class WebSockets:
    """The open WebSockets, each with its stream of messages."""

    def __init__(self, state: ProxyState) -> None:
        self._state = state
        self._streams: WeakKeyDictionary[http.HTTPFlow, MessageStream] = WeakKeyDictionary()
        self._notices: WeakKeyDictionary[http.HTTPFlow, deque[bytes]] = WeakKeyDictionary()

    async def check(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        messages = flow.websocket.messages
        message = messages[-1]
        del messages[:-1]  # mitmproxy would keep them all
        if self._is_own_notice(flow, message) or message.dropped:
            return
        if message.from_client:
            await self._check_outgoing(flow, message)
            return
        message.dropped = True  # if anything below raises, it stays so
        session, url = self._state.session_of(flow), url_of(flow.request)
        check = session.response(url, WEBSOCKET)
        if check.is_exempt():
            self._admit(check, "exempt")
        else:
            if flow not in self._streams:
                self._streams[flow] = session.stream(url, WEBSOCKET)
            scan = partial(self._checked, self._streams[flow], check, message)
            run = partial(self._state.capacity.run, session, scan, size=len(message.content))
            try:
                message.content = await while_wanted(flow, run)
            except ClientGone:
                return
        message.dropped = False

    async def check_control_frame(self, frame: ControlFrame) -> None:
        """Only a secret stops a client's: where data may not be sent, a socket must stay alive."""
        session, run = self._state.session_of(frame.flow), self._state.capacity.run
        check = session.response(url_of(frame.flow.request), WEBSOCKET)
        text, verdict = frame.text.decode(errors="replace"), None
        if frame.from_client:
            outgoing = outgoing_of(frame.flow)._replace(method=MESSAGE, body=frame.text)
            if session.secret_in(outgoing):
                verdict = session.check_request(outgoing)
        elif len(frame.text) > _LONGEST_NONCE and not check.is_exempt():
            verdict = await run(session, check.check_prose, text)
        frame.may_pass = verdict is None or verdict.action != "block"

    def _is_own_notice(self, flow: http.HTTPFlow, message: WebSocketMessage) -> bool:
        """A notice comes back through the hook, where it must not become the origin's context.

        `injected` alone proves nothing: mitmproxy joins it to a message that is still unfinished.
        """
        sent = self._notices.get(flow)
        return bool(message.injected and sent and sent.popleft() == message.content)

    async def _check_outgoing(self, flow: http.HTTPFlow, message: WebSocketMessage) -> None:
        session = self._state.session_of(flow)
        if not session.watches_requests:
            return
        message.dropped = True
        outgoing = outgoing_of(flow)._replace(method=MESSAGE, body=message.content)
        verdict = await self._state.capacity.run(session, session.check_request, outgoing)
        if verdict is None or verdict.action != "block":
            message.dropped = False
        elif flow.live:
            notice = notice_json(verdict).encode()
            self._notices.setdefault(flow, deque()).append(notice)
            proxy_server().inject_websocket(flow, True, notice)

    def _checked(
        self, stream: MessageStream, check: ResponseCheck, message: WebSocketMessage
    ) -> bytes:
        """The origin picks the frame's type, so text in a binary frame is read like any other."""
        content, verdict = message.content, None
        try:
            text = content.decode()
        except UnicodeDecodeError:
            text, verdict = None, self._admit(check, "binary")
        if verdict is None or verdict.action != "block":
            is_framed = not message.is_text and (text is None or "\0" in text)
            if is_framed and (framed := stream.check_framed(content)) is not None:
                return bytes(framed.content)  # type: ignore[arg-type]
            if text is not None:
                return stream.check(text).content.encode()
            verdict = check.check_prose(check.prose_in(content)[0])
        if verdict is not None and verdict.action == "block":
            return str(verdict.content).encode()
        return content

    def _admit(self, check: ResponseCheck, kind: str) -> Verdict[Any] | None:
        self._state.metrics.unscanned.labels(kind).inc()
        return check.admit(kind)
