"""Check each message that comes from the origin of a WebSocket."""

from weakref import WeakKeyDictionary

from mitmproxy import http

from browsesafe_guard.audit.records import WEBSOCKET
from browsesafe_guard.mitm.bodies import check_runs
from browsesafe_guard.mitm.exchange import Services
from browsesafe_guard.mitm.flows import is_exempt, origin_of
from browsesafe_guard.mitm.media import prose_runs
from browsesafe_guard.mitm.messages import Conversation


class WebSockets:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._conversations: WeakKeyDictionary[http.HTTPFlow, Conversation] = WeakKeyDictionary()

    async def check(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        messages = flow.websocket.messages
        message = messages[-1]
        del messages[:-1]  # mitmproxy would keep them all
        if message.from_client or message.dropped:
            return
        message.dropped = True  # if anything below raises, it stays so
        if is_exempt(self._services.guard(), flow):
            self._services.admit("exempt", origin_of(flow))
        else:
            if flow not in self._conversations:
                self._conversations[flow] = Conversation(self._services, origin_of(flow, WEBSOCKET))
            run = self._services.capacity.run
            message.content = await run(self._checked, self._conversations[flow], message.content)
        message.dropped = False

    def _checked(self, conversation: Conversation, content: bytes) -> bytes:
        """The origin picks the frame's type, so text in a binary frame is read like any other."""
        try:
            return conversation.check(content.decode())[0].encode()
        except UnicodeDecodeError:
            guard, origin = self._services.guard(), conversation.origin
        verdict = self._services.admit("binary", origin)
        if verdict is None and (runs := prose_runs(content)):
            verdict = self._services.record(guard, check_runs(guard, runs, origin))
        if verdict is not None and verdict.action == "block":
            return str(verdict.content).encode()
        return content
