"""What the client gets in place of the origin's response, and the headers that say so."""

from typing import Any

from mitmproxy import http

from browsesafe_guard import Verdict
from browsesafe_guard.engine.notices import notice_json, notice_page

PREFIX = "x-browsesafe-guard-"
_RETRY_SECONDS = 1
# All of these describe the origin's bytes.
_STALE = (
    *("content-encoding", "transfer-encoding", "content-range", "accept-ranges"),
    *("etag", "last-modified", "content-md5", "digest", "content-digest", "repr-digest"),
    *("expires", "age", "cdn-cache-control", "surrogate-control"),
)


def drop_forged_headers(headers: http.Headers) -> None:
    start = PREFIX.removesuffix("-").encode()
    headers.fields = tuple(f for f in headers.fields if not f[0].lower().startswith(start))


def mark(response: http.Response, verdict: Verdict[Any]) -> None:
    marks = {"action": verdict.action, "rule": verdict.rule, "reference": verdict.id}
    response.headers.fields += tuple(
        (f"{PREFIX}{k}".encode(), v.encode()) for k, v in marks.items()
    )


def rewrite(response: http.Response, body: bytes) -> None:
    """No cache may keep it: it would outlive the policy, or pass for the origin's bytes."""
    for name in _STALE:
        response.headers.pop(name, None)
    response.headers["content-length"] = str(len(body))
    response.headers["cache-control"] = "no-store"
    if response.status_code == 206:
        response.status_code, response.reason = 200, "OK"


def refusal(verdict: Verdict[Any], request: http.Request, label: str | None) -> http.Response:
    """A new response, since any header of the origin's could carry its text."""
    accepted = request.headers.get("accept", "")
    if "html" not in accepted and ("json" in accepted or "json" in (label or "")):
        body, media_type = notice_json(verdict), "application/json"
    else:
        body, media_type = f"{notice_page(verdict)}\n", "text/html; charset=utf-8"
    response = _own(403, body, media_type)
    mark(response, verdict)
    return response


def unavailable(why: str) -> http.Response:
    response = _own(503, f"browsesafe-guard {why}. Try again shortly.\n", "text/plain")
    response.headers["retry-after"] = str(_RETRY_SECONDS)
    return response


def _own(status: int, body: str, media_type: str) -> http.Response:
    headers = {"content-type": media_type, "cache-control": "no-store"}
    return http.Response.make(status, body.encode(), headers)  # type: ignore[arg-type,unused-ignore]
