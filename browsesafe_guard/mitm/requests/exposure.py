"""What changes when the proxy listens beyond loopback."""

from typing import Any

from mitmproxy import ctx, http
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from browsesafe_guard.mitm import replies
from browsesafe_guard.mitm.flows import url_of
from browsesafe_guard.mitm.requests.destinations import (
    is_internal,
    is_loopback,
    resolves_to_internal,
)
from browsesafe_guard.mitm.state import ProxyState

UNAUTHENTICATED = (
    "refusing to listen beyond loopback without authentication: give --auth or"
    " --allow-unauthenticated (mitmdump: proxyauth or guard_allow_unauthenticated)"
)
_INTERNAL = "this proxy does not forward to loopback, link-local or private addresses"


def proxy_server() -> Any:
    return ctx.master.addons.get("proxyserver")


def listens_beyond_loopback() -> bool:
    return not all(is_loopback(address[0]) for address in proxy_server().listen_addrs())


async def move_to_listen_host() -> None:
    """mitmdump may bind every interface before the script that makes loopback the default loads."""
    if ctx.options.listen_host == "127.0.0.1" and listens_beyond_loopback():
        for server in proxy_server().servers:
            await server.stop()
            await server.start()


def lacks_authentication() -> bool:
    return (
        ctx.options.proxyauth in (None, "", "any") and not ctx.options.guard_allow_unauthenticated
    )


async def refuse_internal_request(state: ProxyState, flow: http.HTTPFlow) -> None:
    """For the sake of a clear answer. The two checks below are the ones that hold."""
    if flow.response is None and await resolves_to_internal(flow.request.host):
        check = state.session_of(flow).response(url_of(flow.request))
        verdict = check.refuse_private_address(_INTERNAL)
        flow.response = replies.refusal(verdict, flow.request, None)


async def refuse_internal_connection(data: ServerConnectionHookData) -> None:
    data.server.error = f"browsesafe-guard: {_INTERNAL}"  # first, in case the lookup raises
    if data.server.address and not await resolves_to_internal(data.server.address[0]):
        data.server.error = None


def close_internal_connection(data: ServerConnectionHookData) -> None:
    """A name can resolve differently the second time. Nothing has been sent yet."""
    if not data.server.peername or is_internal(data.server.peername[0]):
        proxy_server().connections[data.client.id].transports[data.server].writer.close()
