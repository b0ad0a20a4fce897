"""The addon's options, as mitmproxy's `--set` takes them."""

from mitmproxy import ctx, exceptions
from mitmproxy.addonmanager import Loader
from mitmproxy.proxy.mode_specs import ProxyMode, ReverseMode

from browsesafe_guard.mitm.responses.held_stream import MARKER_OPTION

_HTTP_MODES = ("regular", "upstream", "transparent", "socks5")
_OPTIONS: tuple[tuple[str, str | int | bool, str], ...] = (
    (MARKER_OPTION, "balanced", "A preset, or a policy file, which is reloaded when it changes."),
    ("guard_model", "", "A bundle's folder, hf:org/name@revision or a service's URL."),
    ("guard_device", "auto", "auto, cpu or cuda."),
    ("guard_audit", "", "A file to append a record of each decision to."),
    ("guard_metrics", "", "HOST:PORT for /healthz, /readyz and /metrics."),
    ("guard_allow_unauthenticated", False, "Listen beyond loopback without proxyauth."),
    ("guard_allow_private", False, "Forward to private addresses even when beyond loopback."),
    ("guard_workers", 1, "Processes that scan bodies. With 1, the proxy's own does."),
    ("guard_threads", 4, "Scans that run at once in the first process."),
    ("guard_queue", 256, "Scans that may wait or run before a response gets 503."),
    ("guard_held_megabytes", 192, "Bodies that may be held before a response gets 503."),
    ("guard_drain_seconds", 25, "How long requests under way may take after SIGTERM."),
)


def add_options(loader: Loader) -> None:
    for name, default, description in _OPTIONS:
        loader.add_option(name, type(default), default, description)
    if not ctx.options.listen_host:  # mitmdump's own default is every interface
        ctx.options.listen_host = "127.0.0.1"


def check_options() -> None:
    for name in ("guard_workers", "guard_threads", "guard_queue", "guard_held_megabytes"):
        if getattr(ctx.options, name) < 1:
            raise exceptions.OptionsError(f"{name} must be at least 1")
    for name in ("tcp_hosts", "udp_hosts", "ignore_hosts", "allow_hosts"):
        if getattr(ctx.options, name):
            instead = "use proxy.exempt_hosts in the policy"
            raise exceptions.OptionsError(f"{name} would pass traffic unseen: {instead}")
    for mode in ctx.options.mode:
        if not carries_only_http(mode):
            instead = f"use {', '.join(_HTTP_MODES)}, or reverse with http, https or http3"
            raise exceptions.OptionsError(f"mode {mode} would pass traffic unseen: {instead}")
    # The second would copy the names in an origin's certificate, which clients print.
    for name in ("rawtcp", "upstream_cert"):
        if getattr(ctx.options, name):
            setattr(ctx.options, name, False)


def carries_only_http(written: str) -> bool:
    try:
        mode = ProxyMode.parse(written)
    except ValueError:
        return True  # mitmproxy refuses it, and says why
    if isinstance(mode, ReverseMode):
        return mode.scheme.startswith("http")
    return mode.type_name in _HTTP_MODES
