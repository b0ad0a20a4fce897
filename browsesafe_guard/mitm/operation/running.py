"""Run mitmproxy with the addon, in this process."""

import asyncio
import signal
from contextlib import suppress
from typing import Any

from mitmproxy import ctx, exceptions
from mitmproxy.options import Options
from mitmproxy.tools.dump import DumpMaster

from browsesafe_guard.errors import InputError
from browsesafe_guard.mitm.addon import GuardAddon
from browsesafe_guard.mitm.operation.trust import certificate_in, instructions
from browsesafe_guard.mitm.requests.exposure import proxy_server
from browsesafe_guard.support.addresses import http_url


def _greet() -> None:
    url = http_url(*proxy_server().listen_addrs()[0][:2])
    print(instructions(url, certificate_in(ctx.options.confdir)), flush=True)


def run_proxy(settings: dict[str, Any], overrides: list[str]) -> None:
    """`overrides` are NAME=VALUE, as for mitmproxy's `--set`."""
    try:
        asyncio.run(_run(settings, overrides))
    except exceptions.OptionsError as error:
        raise InputError(str(error)) from None
    except SystemExit:  # the cause has been printed
        raise InputError("the proxy did not start") from None


async def _run(settings: dict[str, Any], overrides: list[str]) -> None:
    options: Any = Options()
    # Before any addon is configured, or a CA is made in the default folder too.
    options.set(*(override for override in overrides if override.startswith("confdir=")))
    master = DumpMaster(options, with_dumper=False)
    master.addons.add(addon := GuardAddon(_greet))
    options.update(termlog_verbosity="warn", **settings)
    options.set(*overrides)
    with suppress(NotImplementedError):
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, addon.stop_now)
    await master.run()
