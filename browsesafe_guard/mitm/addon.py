"""The addon: it starts the proxy's parts, and hands each of mitmproxy's hooks to one of them."""

import asyncio
import functools
import logging
import signal
from collections.abc import Callable
from contextlib import suppress

from mitmproxy import ctx, exceptions, http
from mitmproxy.addonmanager import Loader
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from browsesafe_guard.errors import InputError
from browsesafe_guard.mitm import replies
from browsesafe_guard.mitm.flows import may_be_large_upload
from browsesafe_guard.mitm.leaving import while_wanted
from browsesafe_guard.mitm.operation.draining import Drain
from browsesafe_guard.mitm.operation.monitoring import Monitoring
from browsesafe_guard.mitm.operation.options import add_options, check_options
from browsesafe_guard.mitm.operation.own_calls import forget_self_as_proxy
from browsesafe_guard.mitm.requests import exposure, outgoing
from browsesafe_guard.mitm.requests.uploads import end_upload, upload_of
from browsesafe_guard.mitm.responses import held_stream
from browsesafe_guard.mitm.responses.control_frames import ControlFrame
from browsesafe_guard.mitm.responses.held_stream import HeldStream, Waiting
from browsesafe_guard.mitm.responses.inspection import inspect
from browsesafe_guard.mitm.responses.websockets import WebSockets
from browsesafe_guard.mitm.state import ProxyState
from browsesafe_guard.serving.capacity import Capacity
from browsesafe_guard.serving.metrics import Metrics
from browsesafe_guard.serving.reloading import LivePolicy
from browsesafe_guard.serving.workers import Workers, WorkerSettings, prepare_to_scan_side_by_side
from browsesafe_guard.support.addresses import listen_address
from browsesafe_guard.support.codings import only_known

_CONNECTION_LOG = logging.getLogger("mitmproxy.proxy.server")
_DNS_PORTS = (53, 5353)  # mitmproxy relays a tunnel to these as DNS, past every check


class GuardAddon:
    """mitmproxy calls the methods that have the names of its hooks."""

    def __init__(self, on_ready: Callable[[], None] = lambda: None) -> None:
        self._on_ready = on_ready
        self._state: ProxyState | None = None
        self._websockets: WebSockets | None = None
        self._monitoring: Monitoring | None = None
        self._reloading: asyncio.Task[None] | None = None
        self._drain = Drain()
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
        forget_self_as_proxy([address[:2] for address in exposure.proxy_server().listen_addrs()])
        prepare_to_scan_side_by_side()
        model, audit = options.guard_model or None, options.guard_audit or None
        policy = LivePolicy(options.guard_policy, model, options.guard_device, audit)
        metrics = Metrics()
        metrics.lost_records.set_function(lambda: policy.guard.lost_records)
        loop = asyncio.get_running_loop()
        if options.guard_metrics:
            address = listen_address(options.guard_metrics)
            self._monitoring = Monitoring(address, metrics, self._is_ready)
        most_bytes = options.guard_held_megabytes << 20
        capacity = Capacity(options.guard_threads, options.guard_queue, most_bytes, metrics)
        if options.guard_workers > 1:
            settings = WorkerSettings(model, options.guard_device)
            capacity.workers = Workers(options.guard_workers, settings, policy.guard, metrics)
        self._state = ProxyState(policy.guard, capacity, metrics)
        _CONNECTION_LOG.addFilter(self._shows_no_secret)
        self._websockets = WebSockets(self._state)
        self._reloading = loop.create_task(policy.follow(metrics))
        with suppress(NotImplementedError, RuntimeError):  # on Windows, or not the main thread
            loop.add_signal_handler(signal.SIGTERM, self._drain.start)
        HeldStream.inspect = functools.partial(inspect, self._state)

    def stop_now(self) -> None:
        self._drain.start(waits=False)

    def done(self) -> None:
        HeldStream.inspect = None
        _CONNECTION_LOG.removeFilter(self._shows_no_secret)
        for task in filter(None, (self._reloading, self._drain.task)):
            task.cancel()
        if self._monitoring is not None:
            self._monitoring.close()
        if self._state is not None:
            self._state.capacity.close()

    async def http_connect(self, flow: http.HTTPFlow) -> None:
        if self._state is not None and self._state.guard.policy.outbound.is_on:
            outgoing.connect_only_when_checked()
        else:
            await self._check_destination(flow)

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if accepted := request.headers.get("accept-encoding"):
            request.headers["accept-encoding"] = only_known(accepted)
        # mitmproxy inflates WebSocket messages without limit.
        request.headers.pop("sec-websocket-extensions", None)
        self._drain.under_way.add(flow)
        request.stream = False  # `stream_large_bodies` would send it if a check raised
        if self._state and flow.response is None and self._state.session_of(flow).watches_requests:
            outgoing.check_head(self._state, flow)
        if not flow.server_conn.connected:
            await self._check_destination(flow)
        if self._drain.task and flow.response is None:
            flow.response = replies.unavailable("is shutting down")
        # mitmproxy would hold the whole of an upload, even one that it is about to refuse.
        is_large = may_be_large_upload(request) and not upload_of(flow)
        request.stream = is_large and flow.response is None
        if is_large and flow.response is not None:
            flow.kill()

    async def request(self, flow: http.HTTPFlow) -> None:
        if self._state is not None:
            await outgoing.check_body(self._state, flow)

    def response(self, flow: http.HTTPFlow) -> None:
        if self._state is not None:
            outgoing.hide_secrets(self._state, flow)

    def error(self, flow: http.HTTPFlow) -> None:
        end_upload(flow)
        self.response(flow)

    def _shows_no_secret(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        return self._state is not None and self._state.mask(message) == message

    async def _check_destination(self, flow: http.HTTPFlow) -> None:
        if self._state is None:
            flow.response = flow.response or replies.unavailable("is not ready")
        elif self._refuses_internal:
            await exposure.refuse_internal_request(self._state, flow)

    async def server_connect(self, data: ServerConnectionHookData) -> None:
        if data.server.address and data.server.address[1] in _DNS_PORTS:
            data.server.error = "browsesafe-guard does not forward DNS"
        elif self._refuses_internal:
            await exposure.refuse_internal_connection(data)

    def server_connected(self, data: ServerConnectionHookData) -> None:
        if self._refuses_internal:
            exposure.close_internal_connection(data)

    async def guard_wait(self, waiting: Waiting) -> None:
        try:
            waiting.result = await while_wanted(waiting.flow, waiting.step.start)
            waiting.error = None
        except Exception as error:
            waiting.error = error

    async def websocket_message(self, flow: http.HTTPFlow) -> None:
        if self._websockets is not None:
            await self._websockets.check(flow)

    def websocket_end(self, flow: http.HTTPFlow) -> None:
        self.response(flow)

    async def guard_control_frame(self, frame: ControlFrame) -> None:
        if self._websockets is not None:
            await self._websockets.check_control_frame(frame)

    def _is_ready(self) -> bool:
        is_serving = HeldStream.inspect is not None and not self._drain.task
        return is_serving and self._state is not None and self._state.guard.detector.is_up()
