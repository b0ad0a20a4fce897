"""The addon's hooks, and its life from loading to draining."""

import asyncio
import functools
import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakSet

from mitmproxy import ctx, exceptions, http
from mitmproxy.addonmanager import Loader
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from browsesafe_guard.detector.remote import RemoteDetector
from browsesafe_guard.errors import InputError
from browsesafe_guard.mitm import replies
from browsesafe_guard.mitm.flows import may_be_large_upload
from browsesafe_guard.mitm.operation.capacity import Capacity
from browsesafe_guard.mitm.operation.metrics import Metrics
from browsesafe_guard.mitm.operation.monitoring import Monitoring
from browsesafe_guard.mitm.operation.options import add_options, check_options
from browsesafe_guard.mitm.operation.reloading import LivePolicy
from browsesafe_guard.mitm.requests import exposure, outgoing
from browsesafe_guard.mitm.requests.uploads import end_upload, upload_of
from browsesafe_guard.mitm.responses import held_stream
from browsesafe_guard.mitm.responses.exchange import Services
from browsesafe_guard.mitm.responses.held_stream import HeldStream, Waiting
from browsesafe_guard.mitm.responses.inspection import inspect
from browsesafe_guard.mitm.responses.websockets import WebSockets
from browsesafe_guard.mitm.seen import Seen
from browsesafe_guard.policy.outbound.flagged import Flagged
from browsesafe_guard.support.addresses import listen_address
from browsesafe_guard.support.cache import Cache
from browsesafe_guard.support.codings import accept_only_known
from browsesafe_guard.support.content_types import STREAMS, label_of

_STALLED_SECONDS = 5
_MOST_CLIENTS = 4096
_CONNECTION_LOG = logging.getLogger("mitmproxy.proxy.server")


class GuardAddon:
    def __init__(self, on_ready: Callable[[], None] = lambda: None) -> None:
        self._on_ready = on_ready
        self._services: Services | None = None
        self._websockets: WebSockets | None = None
        self._monitoring: Monitoring | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._under_way: WeakSet[http.HTTPFlow] = WeakSet()
        self._is_draining = False
        self._refuses_internal = True

    def load(self, loader: Loader) -> None:
        add_options(loader)
        held_stream.install()

    def configure(self, updated: set[str]) -> None:
        check_options()

    def running(self) -> None:
        # A task, since mitmproxy cannot await this hook when it reloads a script.
        self._starting = asyncio.get_running_loop().create_task(self._start_or_exit())

    async def _start_or_exit(self) -> None:
        """Until this has finished, every request gets 503."""
        await asyncio.sleep(0)  # an eager task that exits at once is reported as a crash
        try:
            await exposure.move_to_listen_host()
            self._start()
        except Exception as error:
            is_foreseen = isinstance(error, InputError | exceptions.OptionsError | OSError)
            logging.error("browsesafe-guard: %s", error, exc_info=not is_foreseen)
            raise SystemExit(1) from None
        self._on_ready()

    def _start(self) -> None:
        options = ctx.options
        check_options()
        is_exposed = exposure.listens_beyond_loopback()
        if is_exposed and exposure.lacks_authentication():
            raise InputError(exposure.UNAUTHENTICATED)
        self._refuses_internal = is_exposed and not options.guard_allow_private
        # Scans run side by side, which does more with the cores than sharing out each one.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        model, audit = options.guard_model or None, options.guard_audit or None
        self._policy = policy = LivePolicy(options.guard_policy, model, options.guard_device, audit)
        metrics = Metrics()
        metrics.lost_records.set_function(lambda: getattr(policy.guard._audit, "lost", 0))
        self._loop = asyncio.get_running_loop()
        if options.guard_metrics:
            address = listen_address(options.guard_metrics)
            self._monitoring = Monitoring(address, metrics, self._is_alive, self._is_ready)
        most_bytes = options.guard_held_megabytes << 20
        capacity = Capacity(options.guard_threads, options.guard_queue, most_bytes, metrics)
        self._services = Services(
            lambda: policy.guard, capacity, metrics, Seen(), Cache(_MOST_CLIENTS), Flagged()
        )
        _CONNECTION_LOG.addFilter(self._shows_no_secret)
        self._websockets = WebSockets(self._services)
        self._tasks.append(self._loop.create_task(policy.follow(metrics)))
        with suppress(NotImplementedError, RuntimeError):  # on Windows, or not the main thread
            self._loop.add_signal_handler(signal.SIGTERM, self._on_sigterm)
        HeldStream.inspect = functools.partial(inspect, self._services)

    def done(self) -> None:
        HeldStream.inspect = None
        _CONNECTION_LOG.removeFilter(self._shows_no_secret)
        for task in self._tasks:
            task.cancel()
        if self._monitoring is not None:
            self._monitoring.close()
        if self._services is not None:
            self._services.capacity.close()

    async def http_connect(self, flow: http.HTTPFlow) -> None:
        if self._services is not None and self._services.guard()._outbound.is_on:
            outgoing.connect_only_when_checked()
        else:
            await self._check_destination(flow)

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        accept_only_known(request.headers)
        # mitmproxy inflates WebSocket messages without limit.
        request.headers.pop("sec-websocket-extensions", None)
        self._under_way.add(flow)
        request.stream = False  # `stream_large_bodies` would send it if a check raised
        if self._services and self._services.guard()._outbound.is_on and flow.response is None:
            outgoing.check_head(self._services, flow)
        if not flow.server_conn.connected:
            await self._check_destination(flow)
        if self._is_draining and flow.response is None:
            flow.response = replies.unavailable("is shutting down")
        # mitmproxy would hold the whole of an upload, even one that it is about to refuse.
        is_large = may_be_large_upload(request) and not upload_of(flow)
        request.stream = is_large and flow.response is None
        if is_large and flow.response is not None:
            flow.kill()

    async def request(self, flow: http.HTTPFlow) -> None:
        if self._services is not None:
            await outgoing.check_body(self._services, flow)

    def response(self, flow: http.HTTPFlow) -> None:
        if self._services is not None:
            outgoing.hide_secrets(self._services.guard(), flow)

    def error(self, flow: http.HTTPFlow) -> None:
        end_upload(flow)
        self.response(flow)

    def _shows_no_secret(self, record: logging.LogRecord) -> bool:
        return not self._policy.guard._outbound.has_secret(record.getMessage())

    async def _check_destination(self, flow: http.HTTPFlow) -> None:
        if self._services is None:
            flow.response = flow.response or replies.unavailable("is not ready")
        elif self._refuses_internal:
            await exposure.refuse_internal_request(self._services, flow)

    async def server_connect(self, data: ServerConnectionHookData) -> None:
        if self._refuses_internal:
            await exposure.refuse_internal_connection(data)

    def server_connected(self, data: ServerConnectionHookData) -> None:
        if self._refuses_internal:
            exposure.close_internal_connection(data)

    async def guard_wait(self, waiting: Waiting) -> None:
        try:
            waiting.result, waiting.error = await waiting.step.start(), None
        except Exception as error:
            waiting.error = error

    async def websocket_message(self, flow: http.HTTPFlow) -> None:
        if self._websockets is not None:
            await self._websockets.check(flow)

    def _is_alive(self) -> bool:
        """Asked from another thread, which would go on answering for a stuck event loop."""
        with suppress(TimeoutError, RuntimeError):
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self._loop).result(_STALLED_SECONDS)
            return True
        return False

    def _is_ready(self) -> bool:
        detector = self._policy.guard._reader.detector
        is_scoring = not isinstance(detector, RemoteDetector) or detector.is_up()
        return HeldStream.inspect is not None and is_scoring and not self._is_draining

    def _on_sigterm(self) -> None:
        if self._is_draining:
            ctx.master.shutdown()
        self._is_draining = True
        self._tasks.append(self._loop.create_task(self._drain()))

    async def _drain(self) -> None:
        ctx.options.server = False
        deadline = time.monotonic() + ctx.options.guard_drain_seconds
        while time.monotonic() < deadline and self._is_busy():
            await asyncio.sleep(0.05)
        ctx.master.shutdown()

    def _is_busy(self) -> bool:
        """WebSockets and streams of messages never finish, so they are not waited for."""
        for flow in self._under_way:
            label = flow.response.headers.get("content-type", "") if flow.response else ""
            if flow.live and not flow.websocket and label_of(label) not in STREAMS:
                return True
        handlers = exposure.proxy_server().connections.values()
        writers = (io.writer for handler in handlers for io in handler.transports.values())
        return any(
            writer.transport.get_write_buffer_size()
            for writer in writers
            if isinstance(writer, asyncio.StreamWriter)
        )
