"""browsesafe-guard serve"""

import os
from pathlib import Path
from typing import Annotated

import typer

from browsesafe_guard.cli import common
from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.remote import TOKEN_VARIABLE
from browsesafe_guard.detector.runtime import check_device
from browsesafe_guard.errors import InputError
from browsesafe_guard.support.addresses import http_url, listen_address


def serve(
    listen: common.ListenOption = "127.0.0.1:8000",
    replicas: Annotated[
        int | None, typer.Option(min=1, help="Default: one a GPU, or one for every two cores.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(help="The address of a Ray cluster. Default: start one here.")
    ] = None,
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
) -> None:
    """Run the detector on Ray Serve, for proxies and guards that give its URL as their model."""
    common.require_extra("fleet")
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise InputError(f"set {TOKEN_VARIABLE} to a secret, here and for every client")
    check_device(device)
    address = listen_address(listen)
    open_bundle(model)  # a clear error now, in place of a replica that fails to start
    if model and not model.startswith("hf:"):
        model = str(Path(model).expanduser().absolute())
    if cluster is None:  # Ray then binds its own ports to loopback
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from browsesafe_guard.service.cluster import run_service

    def on_ready(count: int) -> None:
        print(f"serving on {http_url(*address)}; replicas: {count}", flush=True)

    run_service(address, cluster, replicas, model, device, token, on_ready)
