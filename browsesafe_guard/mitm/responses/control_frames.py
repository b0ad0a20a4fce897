"""Hold a WebSocket's pings, pongs and closing frames, for which mitmproxy has no hook."""

from dataclasses import dataclass
from itertools import cycle

from mitmproxy import http
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers import websocket
from wsproto.frame_protocol import Opcode

from browsesafe_guard.verdict import REMOVED

_CONTROL = {0x80 | opcode for opcode in (Opcode.CLOSE, Opcode.PING, Opcode.PONG)}


@dataclass
class ControlFrame:
    """The payload of a ping or pong, or a reason for closing. Withheld unless a check clears it."""

    flow: http.HTTPFlow
    from_client: bool
    text: bytes
    may_pass: bool = False


@dataclass
class GuardControlFrameHook(commands.StartHook):
    """A control frame is waiting for its check."""

    frame: ControlFrame


class HeldWebSocket(websocket.WebsocketLayer):
    """mitmproxy's relay, which sends each frame by one command."""

    def relay_messages(self, event: events.Event) -> CommandGenerator[None]:
        source = getattr(event, "connection", None)
        for command in super().relay_messages(event):
            if isinstance(command, commands.SendData) and command.connection != source:
                command.data = yield from self._checked(command.data)
            yield command

    def _checked(self, data: bytes) -> CommandGenerator[bytes]:
        """A control frame is never fragmented or long, and is masked on its way to the origin."""
        if data[0] not in _CONTROL:
            return data
        from_client = bool(data[1] & 0x80)
        mask = data[2:6] if from_client else b""
        payload = _masked(data[2 + len(mask) :], mask)
        code = payload[:2] if data[0] == 0x80 | Opcode.CLOSE else b""
        frame = ControlFrame(self.flow, from_client, payload[len(code) :])
        if frame.text:
            yield GuardControlFrameHook(frame)
        if frame.may_pass or not frame.text:
            return data
        payload = code + REMOVED.encode()
        return bytes([data[0], data[1] & 0x80 | len(payload)]) + mask + _masked(payload, mask)


def _masked(payload: bytes, mask: bytes) -> bytes:
    return bytes(byte ^ key for byte, key in zip(payload, cycle(mask or b"\0")))
