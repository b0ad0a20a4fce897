"""Tell what a client wants a response for. No origin can choose what is read here of a request."""

import re

from mitmproxy import http

from browsesafe_guard.engine.responses import Use

# From Sec-Fetch-Dest, which the browser sets and no page can, to what passes unscanned.
_BY_DESTINATION = {
    **dict.fromkeys(("script", "worker", "sharedworker", "serviceworker"), "script"),
    **dict.fromkeys(("audioworklet", "paintworklet"), "script"),
    **dict.fromkeys(("audio", "video"), "media"),
    **{name: name for name in ("style", "image", "font")},
}
_INSTALLER = re.compile(r"(?:pip|uv|poetry|pdm|npm|pnpm|yarn)/", re.IGNORECASE)


def unscanned_kind(request: http.Request) -> str | None:
    return _BY_DESTINATION.get(_destination(request))


def is_git(request: http.Request) -> bool:
    return bool(request.headers.get("user-agent", "").startswith("git/"))


def use_of(request: http.Request, response: http.Response) -> Use:
    if is_git(request) or request.headers.get("accept", "").startswith("text/css"):
        return "code"
    if _INSTALLER.match(request.headers.get("user-agent", "")):
        return "installing"
    if _is_from_script(request):
        return "script"
    is_saved = response.headers.get("content-disposition", "").lower().startswith("attachment")
    return "saving" if is_saved else "reading"


def _destination(request: http.Request) -> str:
    return str(request.headers.get("sec-fetch-dest", "")).strip().lower()


def _is_from_script(request: http.Request) -> bool:
    """On plain HTTP a browser names no destination, but it marks each navigation."""
    if destination := _destination(request):
        return destination == "empty"
    headers = request.headers
    is_browser = headers.get("user-agent", "").startswith("Mozilla/")
    is_navigation = "upgrade-insecure-requests" in headers or "html" in headers.get("accept", "")
    return bool(is_browser and "accept-language" in headers and not is_navigation)
