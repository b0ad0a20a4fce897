"""browsesafe-guard proxy"""

from typing import Annotated

import typer

from browsesafe_guard.cli import common
from browsesafe_guard.policy.schema import load_policy
from browsesafe_guard.support.addresses import listen_address


def proxy(
    policy: common.PolicyOption = "balanced",
    listen: common.ListenOption = "127.0.0.1:8080",
    metrics: Annotated[
        str | None, typer.Option(help="HOST:PORT for /healthz, /readyz and /metrics.")
    ] = None,
    auth: Annotated[
        str | None,
        typer.Option(
            help="NAME:PASSWORD, or @FILE for an htpasswd file.", envvar="BROWSESAFE_GUARD_AUTH"
        ),
    ] = None,
    allow_unauthenticated: Annotated[
        bool, typer.Option("--allow-unauthenticated", help="Listen beyond loopback without --auth.")
    ] = False,
    allow_private: Annotated[
        bool, typer.Option("--allow-private", help="Forward to private addresses from anywhere.")
    ] = False,
    workers: Annotated[
        int, typer.Option(min=1, help="Processes that scan. Give one for each core.")
    ] = 1,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", help="NAME=VALUE: any option of mitmproxy.")
    ] = None,
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
    audit: common.AuditOption = None,
) -> None:
    """Run an HTTP and HTTPS proxy that checks what comes back through it."""
    common.require_extra("proxy")
    from browsesafe_guard.mitm.operation.running import run_proxy

    load_policy(policy)
    host, port = listen_address(listen)
    settings = {
        "listen_host": host,
        "listen_port": port,
        "proxyauth": auth or None,
        "block_global": not auth,
        "guard_policy": policy,
        "guard_model": model or "",
        "guard_device": device,
        "guard_audit": str(audit or ""),
        "guard_workers": workers,
        "guard_metrics": metrics or "",
        "guard_allow_unauthenticated": allow_unauthenticated,
        "guard_allow_private": allow_private,
    }
    run_proxy(settings, overrides or [])
