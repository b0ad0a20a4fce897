"""What the client gets in place of the origin's response, and the headers that say so."""

from typing import Any

from mitmproxy import http

from browsesafe_guard import Verdict
from browsesafe_guard.engine.notices import (
    notice_json,
    notice_page,
    warning_beside,
    without_own_words,
)
from browsesafe_guard.mitm.uses import is_git
from browsesafe_guard.verdict import STRICTNESS

PREFIX = "x-browsesafe-guard-"
_ACTION, _WARNING = f"{PREFIX}action", f"{PREFIX}warning"
_RETRY_SECONDS = 1
# Without the last two, a script of another origin would see a network error and no notice.
_CARRIED_OVER = (
    *("set-cookie", "location"),
    *("access-control-allow-origin", "access-control-allow-credentials"),
)
# All of these describe the origin's bytes.
_STALE = (
    *("content-encoding", "transfer-encoding", "content-range", "accept-ranges"),
    *("etag", "last-modified", "content-md5", "digest", "content-digest", "repr-digest"),
    *("expires", "age", "cdn-cache-control", "surrogate-control"),
)


def drop_forged_headers(headers: http.Headers) -> None:
    """The warning of a guard further out stays. An origin gains nothing by forging that."""
    start = PREFIX.removesuffix("-").encode()
    warnings = [text for text in headers.get_all(_WARNING) if not without_own_words(text)]
    headers.fields = tuple(f for f in headers.fields if not f[0].lower().startswith(start))
    if any(warnings):
        headers[_WARNING] = max(warnings)


def mark(response: http.Response, verdict: Verdict[Any]) -> None:
    """Of the verdicts on its head and its body, the stricter one shows."""
    headers = response.headers
    if STRICTNESS.index(verdict.action) >= STRICTNESS.index(headers.get(_ACTION, "allow")):
        headers[_ACTION], headers[f"{PREFIX}rule"] = verdict.action, verdict.rule
        headers[f"{PREFIX}reference"] = verdict.id
    if verdict.warning or verdict.action == "warn":
        headers[_WARNING] = verdict.warning or warning_beside(verdict.rule, verdict.id)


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
    if is_git(request):  # it prints no other type
        body, media_type = f"{verdict.content}\n", "text/plain; charset=utf-8"
    elif "html" not in accepted and ("json" in accepted or "json" in (label or "")):
        body, media_type = notice_json(verdict), "application/json"
    else:
        body, media_type = f"{notice_page(verdict)}\n", "text/html; charset=utf-8"
    response = _own(403, body, media_type)
    # pip, npm and most HTTP libraries report the reason of a failure, and not its body.
    response.reason = " ".join(str(verdict.content).encode("ascii", "replace").decode().split())
    mark(response, verdict)
    return response


def carry_over(original: http.Response, refused: http.Response, *, is_head_clean: bool) -> None:
    """What the site has done stands: a login keeps its cookie, and a new item its address."""
    refused.headers[f"{PREFIX}status"] = str(original.status_code)
    for name in _CARRIED_OVER if is_head_clean else ():
        refused.headers.set_all(name, original.headers.get_all(name))


def unavailable(why: str) -> http.Response:
    response = _own(503, f"browsesafe-guard {why}. Try again shortly.\n", "text/plain")
    response.headers["retry-after"] = str(_RETRY_SECONDS)
    return response


def _own(status: int, body: str, media_type: str) -> http.Response:
    headers = {"content-type": media_type, "cache-control": "no-store"}
    return http.Response.make(status, body.encode(), headers)  # type: ignore[arg-type,unused-ignore]
