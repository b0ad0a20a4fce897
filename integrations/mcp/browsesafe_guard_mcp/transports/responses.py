"""Write messages to a client on HTTP: as JSON if the answer is all, or else as an event stream."""

from collections.abc import Mapping

import anyio
from starlette.types import Send

from browsesafe_guard_mcp import wire
from browsesafe_guard_mcp.transports.exchange import Event
from browsesafe_guard_mcp.wire import Json

_KEEP_ALIVE_SECONDS = 15


class Response:
    def __init__(self, send: Send) -> None:
        self._send, self._writing = send, anyio.Lock()
        self.status = 200
        self.headers: dict[str, str] = {}
        self._is_stream = self._is_over = False

    async def write(self, event: Event) -> None:
        message = event.message
        is_all = message is not None and wire.is_answer(message) and not event.id
        async with self._writing:
            if message is not None and not self._is_stream and (is_all or self.status != 200):
                await self._whole(wire.encode(message))
                return
            fields = [f"id: {event.id}"] if event.id else []
            fields += [f"retry: {event.retry}"] if event.retry is not None else []
            data = b"" if message is None else wire.encode(message)
            await self._stream("\n".join([*fields, "data: "]).encode() + data + b"\n\n")

    async def write_message(self, message: Json) -> None:
        await self.write(Event(message))

    async def open_stream(self) -> None:
        async with self._writing:
            await self._stream(b": waiting\n\n")

    async def keep_alive(self) -> None:
        """Clients and gateways give up on a silent connection."""
        while self.status == 200:
            await anyio.sleep(_KEEP_ALIVE_SECONDS)
            await self.open_stream()

    async def end(self) -> None:
        async with self._writing:
            if not self._is_stream:
                await self._whole(b"")
            elif not self._is_over:
                self._is_over = True
                await self._send({"type": "http.response.body", "body": b""})

    async def _whole(self, body: bytes) -> None:
        if not self._is_over:
            self._is_over = True
            await self._start({"content-type": "application/json"} if body else {})
            await self._send({"type": "http.response.body", "body": body})

    async def _stream(self, chunk: bytes) -> None:
        if self._is_over:
            return
        if not self._is_stream:
            self._is_stream = True
            await self._start({"content-type": "text/event-stream", "x-accel-buffering": "no"})
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def _start(self, own: Mapping[str, str]) -> None:
        headers = {**self.headers, **own, "cache-control": "no-store"}
        pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": self.status, "headers": pairs})
