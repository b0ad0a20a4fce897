"""What a policy needs to know of a flow."""

from mitmproxy import http

from browsesafe_guard.policy.outbound.rules import ONLY_ASK, Outgoing
from browsesafe_guard.support.addresses import as_in_url
from browsesafe_guard.support.places import address_of


def outgoing_of(flow: http.HTTPFlow) -> Outgoing:
    """Without its body. A shared front end goes by the Host header or the name given in TLS."""
    request = flow.request
    names = [*request.headers.get_all("host"), request.authority, flow.client_conn.sni]
    others = {address_of(f"//{name}").host for name in names if name}
    others.discard(address_of(f"//{as_in_url(request.host)}").host)
    trailers = request.trailers.items(multi=True) if request.trailers else ()
    headers = [(":path", request.path), *request.headers.items(multi=True), *trailers]
    url, *other_urls = (_url_on(as_in_url(host), request) for host in (request.host, *others))
    return Outgoing(url, request.method, headers, other_urls=other_urls)


def may_be_large_upload(request: http.Request) -> bool:
    if length := request.headers.get("content-length"):
        return len(length) > 6  # a megabyte
    may_have_body = request.is_http2 and request.method not in ONLY_ASK
    return "transfer-encoding" in request.headers or may_have_body


def url_of(request: http.Request) -> str:
    """Without a host if the request names another than the one it is sent to.

    A shared front end answers for the Host header, so neither name can claim a rule then.
    """
    host = as_in_url(request.host)
    named = request.host_header or host
    if named not in (host, f"{host}:{request.port}"):
        hosts = {address_of(f"//{name}").host for name in (named, host)}
        host = host if len(hosts) == 1 else "ambiguous.invalid"
    return _url_on(host, request)


def _url_on(host: str, request: http.Request) -> str:
    is_default = request.port == (443 if request.scheme == "https" else 80)
    path = request.path if request.path.startswith("/") else "/"
    return f"{request.scheme}://{host}{'' if is_default else f':{request.port}'}{path}"
