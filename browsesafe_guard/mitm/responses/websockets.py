"""Check each message of a WebSocket: the origin's for injections, the client's as outbound."""

import json
from collections import deque
from weakref import WeakKeyDictionary

from mitmproxy import http
from mitmproxy.websocket import WebSocketMessage

from browsesafe_guard.audit.records import WEBSOCKET
from browsesafe_guard.documents.media import prose_runs
from browsesafe_guard.mitm.bodies import check_runs
from browsesafe_guard.mitm.flows import client_of, is_exempt, origin_of, outgoing_of
from browsesafe_guard.mitm.replies import notice_json
from browsesafe_guard.mitm.requests.exposure import proxy_server
from browsesafe_guard.mitm.responses.exchange import Services
from browsesafe_guard.mitm.responses.messages import Conversation
from browsesafe_guard.policy.outbound.rules import MESSAGE


class WebSockets:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._conversations: WeakKeyDictionary[http.HTTPFlow, Conversation] = WeakKeyDictionary()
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
        if is_exempt(self._services.guard(), flow):
            self._services.of(flow).admit("exempt", origin_of(flow))
        else:
            if flow not in self._conversations:
                self._conversations[flow] = Conversation(
                    self._services.of(flow), origin_of(flow, WEBSOCKET)
                )
            run = self._services.capacity.run
            message.content = await run(self._checked, self._conversations[flow], message.content)
        message.dropped = False

    def _is_own_notice(self, flow: http.HTTPFlow, message: WebSocketMessage) -> bool:
        """A notice comes back through the hook, where it must not become the origin's context.

        `injected` alone proves nothing: mitmproxy joins it to a message that is still unfinished.
        """
        sent = self._notices.get(flow)
        return bool(message.injected and sent and sent.popleft() == message.content)

    async def _check_outgoing(self, flow: http.HTTPFlow, message: WebSocketMessage) -> None:
        guard = self._services.guard()
        if not guard._outbound.is_on:
            return
        message.dropped = True
        services = self._services.of(flow)
        outgoing = outgoing_of(flow)._replace(method=MESSAGE, body=message.content)
        decided = await services.capacity.run(
            guard._decide_outgoing, outgoing, services.flagged, client_of(flow)
        )
        if decided is None or services.record(guard, decided).action != "block":
            message.dropped = False
        elif flow.live:
            notice = json.dumps(notice_json(decided.verdict)).encode()
            self._notices.setdefault(flow, deque()).append(notice)
            proxy_server().inject_websocket(flow, True, notice)

    def _checked(self, conversation: Conversation, content: bytes) -> bytes:
        """The origin picks the frame's type, so text in a binary frame is read like any other."""
        try:
            return conversation.check(content.decode())[0].encode()
        except UnicodeDecodeError:
            guard, origin = self._services.guard(), conversation.origin
        verdict = conversation.services.admit("binary", origin)
        if verdict is None and (runs := prose_runs(content)):
            verdict = conversation.services.record(guard, check_runs(guard, runs, origin))
        if verdict is not None and verdict.action == "block":
            return str(verdict.content).encode()
        return content
