"""browsesafe-guard serve"""

import os
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from browsesafe_guard.cli import common
from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.remote import TOKEN_VARIABLE, is_service
from browsesafe_guard.detector.runtime import check_device
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import PRESETS, load_policy
from browsesafe_guard.support.addresses import http_url, listen_address


def serve(
    listen: common.ListenOption = "127.0.0.1:8000",
    policy: common.PolicyOption = "balanced",
    audit: common.AuditOption = None,
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
    threads: Annotated[int, typer.Option(min=1, help="How many scans run at once.")] = 4,
    queue: Annotated[int, typer.Option(min=1, help="How many may be waiting or running.")] = 256,
    replicas: Annotated[
        str | None,
        typer.Option(help="Run this many on Ray Serve. auto: one a GPU, or one for two cores."),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(help="The address of a Ray cluster to run the replicas on.")
    ] = None,
    until_stdin_closes: Annotated[
        bool,
        typer.Option("--until-stdin-closes", help="Stop with the program that started it."),
    ] = False,
) -> None:
    """Answer scans over HTTP, for programs in any language, and scores, for other guards."""
    is_on_ray = replicas is not None or cluster is not None
    count = _replica_count(replicas)
    common.require_extra("fleet" if is_on_ray else "serve")
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise InputError(f"set {TOKEN_VARIABLE} to a secret, here and for every client")
    check_device(device)
    address = listen_address(listen)
    from browsesafe_guard.service.api import Settings, token_digest

    log = None if audit is None else _absolute(str(audit))
    settings = Settings(policy, model, device, log, token_digest(token), threads, queue)
    if until_stdin_closes:
        threading.Thread(target=_stop_when_stdin_closes, daemon=True).start()
    if not is_on_ray:
        from browsesafe_guard.service.process import run_process

        run_process(address, settings, _announce)
        return

    # Clear errors now, in place of a replica that fails to start.
    if not address[1]:
        raise InputError("Ray Serve cannot choose a port: give one in --listen")
    load_policy(policy)
    if policy.lower() not in PRESETS:
        settings = settings._replace(policy=_absolute(policy))
    if not is_service(model):
        open_bundle(model)
        if model and not model.startswith("hf:"):
            settings = settings._replace(model=_absolute(model))
    if cluster is None:  # Ray then binds its own ports to loopback
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from browsesafe_guard.service.cluster import run_replicas

    run_replicas(address, cluster, count, settings, _announce)


def _replica_count(written: str | None) -> int | None:
    if written is None or written.lower() == "auto":
        return None
    if not written.isdecimal() or int(written) < 1:
        raise InputError("--replicas takes a number from 1 up, or auto")
    return int(written)


def _absolute(path: str) -> str:
    """A replica has another working directory."""
    return str(Path(path).expanduser().absolute())


def _announce(host: str, port: int, replicas: int | None = None) -> None:
    more = f"; replicas: {replicas}" if replicas else ""
    print(f"serving on {http_url(host, port)}{more}", flush=True)


def _stop_when_stdin_closes() -> None:
    while os.read(0, 4096):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
