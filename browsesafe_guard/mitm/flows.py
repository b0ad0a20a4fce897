"""What a policy needs to know of a flow."""

from mitmproxy import http

from browsesafe_guard.addresses import as_in_url
from browsesafe_guard.guard import Guard
from browsesafe_guard.policy.places import address_of
from browsesafe_guard.policy.rules import Origin


def origin_of(flow: http.HTTPFlow, content_type: str | None = None) -> Origin:
    client = flow.metadata.get("proxyauth", (None,))[0]
    return Origin(_url(flow.request), client, content_type)


def is_exempt(guard: Guard, flow: http.HTTPFlow) -> bool:
    return bool(guard._rules.policy.proxy.exempt_hosts) and guard._rules.exempts(_url(flow.request))


def may_be_large_upload(request: http.Request) -> bool:
    if length := request.headers.get("content-length"):
        return len(length) > 6  # a megabyte
    return "transfer-encoding" in request.headers or (request.is_http2 and request.method != "GET")


def _url(request: http.Request) -> str:
    """Without a host if the request names another than the one it is sent to.

    A shared front end answers for the Host header, so neither name can claim a rule then.
    """
    host = as_in_url(request.host)
    named = request.host_header or host
    if named not in (host, f"{host}:{request.port}"):
        hosts = {address_of(f"//{name}").host for name in (named, host)}
        host = host if len(hosts) == 1 else "ambiguous.invalid"
    is_default = request.port == (443 if request.scheme == "https" else 80)
    path = request.path if request.path.startswith("/") else "/"
    return f"{request.scheme}://{host}{'' if is_default else f':{request.port}'}{path}"
