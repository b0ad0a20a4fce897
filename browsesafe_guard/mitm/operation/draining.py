"""On SIGTERM, take no new requests, and let those under way finish."""

import asyncio
import time
from collections.abc import Callable
from weakref import WeakSet

from mitmproxy import ctx, http

from browsesafe_guard.mitm.requests.exposure import proxy_server
from browsesafe_guard.support.content_types import STREAMS, label_of

_CLOSING_SECONDS = 3


class Drain:
    """The flows under way, and the task that waits for them once it has been started."""

    def __init__(self) -> None:
        self.under_way: WeakSet[http.HTTPFlow] = WeakSet()
        self.task: asyncio.Task[None] | None = None
        self._deadline = 0.0

    def start(self, *, waits: bool = True) -> None:
        """A second signal does not wait."""
        seconds = ctx.options.guard_drain_seconds if waits and not self.task else 0
        self._deadline = time.monotonic() + seconds
        self.task = self.task or asyncio.get_running_loop().create_task(self._stop())

    async def _stop(self) -> None:
        ctx.options.server = False
        await self._wait_while(self._is_busy)
        self._deadline = time.monotonic() + _CLOSING_SECONDS
        await self._wait_while(_hang_up)
        ctx.master.shutdown()

    async def _wait_while(self, condition: Callable[[], bool]) -> None:
        while condition() and time.monotonic() < self._deadline:
            await asyncio.sleep(0.05)

    def _is_busy(self) -> bool:
        """WebSockets and streams of messages never finish, so they are not waited for."""
        for flow in self.under_way:
            label = flow.response.headers.get("content-type", "") if flow.response else ""
            if flow.live and not flow.websocket and label_of(label) not in STREAMS:
                return True
        handlers = proxy_server().connections.values()
        writers = (io.writer for handler in handlers for io in handler.transports.values())
        return any(
            writer.transport.get_write_buffer_size()
            for writer in writers
            if isinstance(writer, asyncio.StreamWriter)
        )


def _hang_up() -> bool:
    """True while any connection is open: asyncio prints a traceback for each that it must end."""
    handlers = list(proxy_server().connections.values())
    for handler in handlers:
        io = handler.transports.get(handler.client)
        if io and io.handler and not io.handler.cancelling():
            io.handler.cancel("the proxy is stopping")
    return bool(handlers)
