"""Apply the outbound policy to requests. A hook that raises would send one, so it refuses first."""

from mitmproxy import ctx, http

from browsesafe_guard.documents.opening import too_large
from browsesafe_guard.engine.outcome import Decided
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.guard import Guard
from browsesafe_guard.mitm import replies
from browsesafe_guard.mitm.flows import client_of, may_be_large_upload, outgoing_of
from browsesafe_guard.mitm.requests.uploads import Upload, end_upload, upload_of
from browsesafe_guard.mitm.responses.exchange import Services
from browsesafe_guard.support.codings import Decoder, coding_of

_SMALL_BODY = 1 << 20
_AWAITS_BODY = "browsesafe_guard_awaits_body"


def connect_only_when_checked() -> None:
    """mitmproxy would look up and reach a tunnel's host at once, and a name can carry data.

    The refusal waits for the request inside: a browser shows a refused tunnel as an outage.
    """
    if ctx.options.connection_strategy != "lazy":
        ctx.options.connection_strategy = "lazy"


def check_head(services: Services, flow: http.HTTPFlow) -> None:
    guard, services = services.guard(), services.of(flow)
    rules, limit = guard._outbound, guard._rules.policy.limits.max_bytes
    flow.response = replies.unavailable("could not check this request")
    is_large, outgoing = may_be_large_upload(flow.request), outgoing_of(flow)
    # A stand-in: a body that is streamed is never seen, but counts as data all the same.
    head = outgoing._replace(body=b" " * is_large)
    decided = guard._decide_outgoing(head, services.flagged, client_of(flow))
    flow.response = _answer(services, guard, flow, decided)
    flow.metadata[_AWAITS_BODY] = decided is None
    if flow.response is not None:
        Upload(flow, services.capacity, 0)
    elif rules.is_enforced and rules.needs_body(outgoing):
        Upload(flow, services.capacity, limit)
    elif rules.is_enforced and not is_large:  # or `stream_large_bodies` could still stream it
        Upload(flow, services.capacity, max(limit, _SMALL_BODY))


async def check_body(services: Services, flow: http.HTTPFlow) -> None:
    request, upload = flow.request, upload_of(flow)
    try:
        if not flow.metadata.pop(_AWAITS_BODY, False) or flow.response or request.stream:
            return
        if upload and upload.found_no_room:
            services.metrics.overloads.inc()
            flow.response = replies.unavailable("is overloaded")
        elif request.raw_content or request.trailers or (upload and upload.is_too_large):
            guard, services = services.guard(), services.of(flow)
            flow.response = replies.unavailable("could not check this request")
            decided = await services.capacity.run(_decide, services, guard, flow)
            flow.response = _answer(services, guard, flow, decided)
            if flow.response is None and upload and upload.is_too_large:
                flow.response = replies.unavailable("changed its policy during this upload")
    finally:
        end_upload(flow)


def hide_secrets(guard: Guard, flow: http.HTTPFlow) -> None:
    """mitmdump prints these of each flow, after the hooks that call this."""
    rules, request = guard._outbound, flow.request
    if rules.has_secret(request.path):
        request.path = "/[secret]"
    if rules.has_secret(request.method):
        request.method = "[secret]"
    if flow.error and rules.has_secret(flow.error.msg):
        flow.error.msg = "[secret]"
    if rules.has_secret(request.host) and not flow.websocket:
        request.host = "secret.invalid"


def _decide(services: Services, guard: Guard, flow: http.HTTPFlow) -> Decided | None:
    """In a scanning thread."""
    limits, outgoing, upload = guard._rules.policy.limits, outgoing_of(flow), upload_of(flow)
    raw = flow.request.raw_content or b""
    try:
        if upload and upload.is_too_large:
            raise too_large(limits)
        decoder = Decoder(coding_of(flow.request.headers))
        outgoing = outgoing._replace(body=decoder.feed(raw, limits.max_bytes))
        decoder.finish()
    except Unreadable as error:
        outgoing = outgoing._replace(body=raw, unread=str(error))
    return guard._decide_outgoing(outgoing, services.flagged, client_of(flow))


def _answer(
    services: Services, guard: Guard, flow: http.HTTPFlow, decided: Decided | None
) -> http.Response | None:
    if decided is None or services.record(guard, decided).action != "block":
        return None
    label = flow.request.headers.get("content-type")
    return replies.refusal(decided.verdict, flow.request, label)
