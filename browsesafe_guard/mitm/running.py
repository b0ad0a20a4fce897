"""Run mitmproxy with the addon, in this process."""

import asyncio
import signal
from contextlib import suppress
from typing import Any

from mitmproxy import ctx, exceptions
from mitmproxy.options import Options
from mitmproxy.tools.dump import DumpMaster

from browsesafe_guard.addresses import http_url
from browsesafe_guard.errors import InputError
from browsesafe_guard.mitm.addon import GuardAddon
from browsesafe_guard.mitm.exposure import proxy_server
from browsesafe_guard.mitm.trust import certificate_in, instructions


class _Greeting:
    def __init__(self, addon: GuardAddon) -> None:
        self._addon = addon

    def running(self) -> None:
        if self._addon.has_started:
            url = http_url(*proxy_server().listen_addrs()[0][:2])
            print(instructions(url, certificate_in(ctx.options.confdir)), flush=True)


async def run_proxy(settings: dict[str, Any], overrides: list[str]) -> None:
    """`overrides` are NAME=VALUE, as for mitmproxy's `--set`."""
    master = DumpMaster(Options(), with_dumper=False)
    options: Any = master.options
    addon = GuardAddon()
    try:
        options.update(termlog_verbosity="warn")
        # Before the addons are configured, or a CA is made in the default folder too.
        options.set(*(override for override in overrides if override.startswith("confdir=")))
        master.addons.add(addon, _Greeting(addon))
        options.update(**settings)
        options.set(*overrides)
    except exceptions.OptionsError as error:
        raise InputError(str(error)) from None
    with suppress(NotImplementedError):
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, master.shutdown)
    try:
        await master.run()
    except SystemExit:  # mitmproxy has printed why
        raise InputError("the proxy did not start") from None
