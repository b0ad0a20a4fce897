"""Apply the outbound policy to requests. A hook that raises would send one, so it refuses first."""

from typing import Any

from mitmproxy import ctx, http

from browsesafe_guard import Verdict
from browsesafe_guard.errors import too_large
from browsesafe_guard.mitm import replies
from browsesafe_guard.mitm.flows import may_be_large_upload, outgoing_of
from browsesafe_guard.mitm.requests.uploads import Upload, end_upload, upload_of
from browsesafe_guard.mitm.state import ProxyState

_SMALL_BODY = 1 << 20
_AWAITS_BODY = "browsesafe_guard_awaits_body"


def connect_only_when_checked() -> None:
    """mitmproxy would look up and reach a tunnel's host at once, and a name can carry data.

    The refusal waits for the request inside: a browser shows a refused tunnel as an outage.
    """
    if ctx.options.connection_strategy != "lazy":
        ctx.options.connection_strategy = "lazy"


def check_head(state: ProxyState, flow: http.HTTPFlow) -> None:
    flow.response = replies.unavailable("could not check this request")
    session, is_large = state.session_of(flow), may_be_large_upload(flow.request)
    policy, limit = session.policy, session.policy.limits.max_bytes
    head = outgoing_of(flow)._replace(has_more=is_large)  # a streamed body is never seen
    verdict = session.check_request(head)
    flow.response = _answer(flow, verdict)
    flow.metadata[_AWAITS_BODY] = verdict is None
    is_enforced = policy.enforces_outbound or not policy.outbound.is_on  # marks always are
    if flow.response is not None:
        Upload(flow, state.capacity, 0)
    elif is_enforced and session.needs_body(head):
        # A secret is searched for in a body of any size, and a mark only in one that fits.
        is_for_secret = session.needs_body(head._replace(headers=[("content-length", f"{limit}0")]))
        Upload(flow, state.capacity, limit, may_spill=not is_for_secret)
    elif is_enforced and not is_large:  # or `stream_large_bodies` could stream it
        Upload(flow, state.capacity, max(limit, _SMALL_BODY))


async def check_body(state: ProxyState, flow: http.HTTPFlow) -> None:
    request, upload = flow.request, upload_of(flow)
    try:
        if not flow.metadata.pop(_AWAITS_BODY, False) or flow.response or request.stream:
            return
        if upload and upload.found_no_room:
            state.metrics.overloads.inc()
            flow.response = replies.unavailable("is overloaded")
        elif request.raw_content or request.trailers or (upload and upload.is_too_large):
            flow.response = replies.unavailable("could not check this request")
            session = state.session_of(flow)
            outgoing = outgoing_of(flow)._replace(body=request.raw_content or b"")
            if upload and upload.is_too_large:
                outgoing = outgoing._replace(unread=str(too_large(session.policy.limits.max_bytes)))
            flow.response = _answer(
                flow, await state.capacity.run(session, session.check_request, outgoing)
            )
            if flow.response is None and upload and upload.is_too_large:
                flow.response = replies.unavailable("changed its policy during this upload")
    finally:
        end_upload(flow)


def hide_secrets(state: ProxyState, flow: http.HTTPFlow) -> None:
    """mitmdump prints these of each flow, after the hooks that call this."""
    request = flow.request
    request.path, request.method = state.mask(request.path, "/[secret]"), state.mask(request.method)
    # Setting the host also rewrites the Host header.
    if state.mask(request.host) != request.host and not flow.websocket:
        request.host = "secret.invalid"
    if flow.websocket and flow.websocket.close_reason:
        flow.websocket.close_reason = state.mask(flow.websocket.close_reason)
    if flow.error:
        flow.error.msg = state.mask(flow.error.msg)


def _answer(flow: http.HTTPFlow, verdict: Verdict[Any] | None) -> http.Response | None:
    if verdict is None or verdict.action != "block":
        return None
    return replies.refusal(verdict, flow.request, flow.request.headers.get("content-type"))
