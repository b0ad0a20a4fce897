"""Health, readiness and metrics, on a port of their own."""

import asyncio
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from browsesafe_guard.errors import InputError
from browsesafe_guard.serving.metrics import Metrics
from browsesafe_guard.support.handler import QuietHandler

_STALLED_SECONDS = 5


class Monitoring(ThreadingHTTPServer):
    """It runs in a thread of its own, and is made on the event loop that it watches."""

    def __init__(
        self, address: tuple[str, int], metrics: Metrics, is_ready: Callable[[], bool]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            raise InputError(f"cannot serve metrics on port {address[1]}: {error}") from None
        self.metrics = metrics
        self.checks = {"/healthz": self._is_alive, "/readyz": is_ready}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def _is_alive(self) -> bool:
        """This thread would go on answering for a stuck event loop."""
        with suppress(TimeoutError, RuntimeError):
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self._loop).result(_STALLED_SECONDS)
            return True
        return False

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(QuietHandler):
    server: Monitoring
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            text = generate_latest(self.server.metrics.registry).decode()
            self.answer(200, text, CONTENT_TYPE_LATEST.removesuffix("; charset=utf-8"))
        elif check := self.server.checks.get(path):
            self.answer(*((200, "ok\n") if check() else (503, "no\n")))
        else:
            self.answer(404, "/healthz, /readyz or /metrics\n")
