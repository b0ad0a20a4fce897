"""On SIGTERM, take no new requests, and let those under way finish."""

import asyncio
import time
from weakref import WeakSet

from mitmproxy import ctx, http

from browsesafe_guard.mitm.requests.exposure import proxy_server
from browsesafe_guard.support.content_types import STREAMS, label_of


class Drain:
    """The flows under way, and the task that waits for them once it has been started."""

    def __init__(self) -> None:
        self.under_way: WeakSet[http.HTTPFlow] = WeakSet()
        self.task: asyncio.Task[None] | None = None

    def start(self) -> None:
        """A second signal does not wait."""
        if self.task:
            ctx.master.shutdown()
        self.task = self.task or asyncio.get_running_loop().create_task(self._wait())

    async def _wait(self) -> None:
        ctx.options.server = False
        deadline = time.monotonic() + ctx.options.guard_drain_seconds
        while time.monotonic() < deadline and self._is_busy():
            await asyncio.sleep(0.05)
        ctx.master.shutdown()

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
