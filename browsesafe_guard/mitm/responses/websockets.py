"""Check each message of a WebSocket: the origin's for injections, the client's as outbound."""

from collections import deque
from typing import Any
from weakref import WeakKeyDictionary

from mitmproxy import http
from mitmproxy.websocket import WebSocketMessage

from browsesafe_guard import Verdict
from browsesafe_guard.engine.notices import notice_json
from browsesafe_guard.engine.responses import ResponseCheck
from browsesafe_guard.engine.streams import MessageStream
from browsesafe_guard.mitm.flows import outgoing_of, url_of
from browsesafe_guard.mitm.requests.exposure import proxy_server
from browsesafe_guard.mitm.state import ProxyState
from browsesafe_guard.policy.outbound.rules import MESSAGE
from browsesafe_guard.support.content_types import WEBSOCKET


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
            run = self._state.capacity.run
            message.content = await run(
                session, self._checked, self._streams[flow], check, message.content
            )
        message.dropped = False

    def _is_own_notice(self, flow: http.HTTPFlow, message: WebSocketMessage) -> bool:
        """A notice comes back through the hook, where it must not become the origin's context.

        `injected` alone proves nothing: mitmproxy joins it to a message that is still unfinished.
        """
        sent = self._notices.get(flow)
        return bool(message.injected and sent and sent.popleft() == message.content)

    async def _check_outgoing(self, flow: http.HTTPFlow, message: WebSocketMessage) -> None:
        session = self._state.session_of(flow)
        if not session.policy.outbound.is_on:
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

    def _checked(self, stream: MessageStream, check: ResponseCheck, content: bytes) -> bytes:
        """The origin picks the frame's type, so text in a binary frame is read like any other."""
        try:
            return stream.check(content.decode()).content.encode()
        except UnicodeDecodeError:
            verdict = self._admit(check, "binary")
        if verdict is None:
            verdict = check.check_prose(check.prose_in(content)[0])
        if verdict is not None and verdict.action == "block":
            return str(verdict.content).encode()
        return content

    def _admit(self, check: ResponseCheck, kind: str) -> Verdict[Any] | None:
        self._state.metrics.unscanned.labels(kind).inc()
        return check.admit(kind)
