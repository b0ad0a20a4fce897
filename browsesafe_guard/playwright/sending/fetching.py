"""Check `goto`, `page.request` and `route.fetch` before they start."""

import functools
from typing import Any
from urllib.parse import urljoin, urlsplit

from playwright.sync_api import Error

from browsesafe_guard import Outgoing
from browsesafe_guard.playwright.either_api import resolved, ungated
from browsesafe_guard.playwright.loads.load_hook import REDIRECTS
from browsesafe_guard.playwright.loads.navigation import navigate
from browsesafe_guard.playwright.reading.calls import Gate, GatedCall, methods
from browsesafe_guard.playwright.scope import options_of, owner_of
from browsesafe_guard.playwright.sending.credentials import extra_headers
from browsesafe_guard.playwright.sending.payloads import as_data, as_query, with_body
from browsesafe_guard.playwright.sending.refusals import raise_if_refused
from browsesafe_guard.support.places import address_of

_MOST_REDIRECTS = 20  # Playwright's own default
_BODIES = ("data", "form", "multipart")


async def _goto(call: GatedCall) -> Any:
    """Chromium may look a host up and connect to it before the request hook is asked."""
    checker = call.checker
    if not checker.session.watches_requests:
        return await navigate(call)
    url = _absolute(options_of(call.source).get("baseURL"), call.arguments()["url"])
    verdict = await raise_if_refused(checker, Outgoing(url))
    cleared = {(address_of(url)[:2], verdict.rule)} if verdict is not None else set()
    checker.sending.cleared_loads |= cleared  # so that the hook does not ask again
    try:
        return await navigate(call)
    finally:
        checker.sending.cleared_loads -= cleared


async def _fetch(method: str | None, call: GatedCall) -> Any:
    url, options = _request(method, call)
    is_watched = call.checker.session.watches_requests
    response = await (_hop_by_hop(call, url, dict(options)) if is_watched else call.make())
    methods[response] = options["method"]
    return response


async def _hop_by_hop(call: GatedCall, url: str, options: dict[str, Any]) -> Any:
    """These never pass the browser, and the driver would follow redirects unseen."""
    checker, context = call.checker, owner_of(call.source, "BrowserContext")
    most = options.pop("max_redirects", _MOST_REDIRECTS)
    max_bytes = checker.session.policy.limits.max_bytes
    for _ in range(max(most, 0) + 1):
        added = await _added_headers(context, url)
        outgoing = await checker.work(_outgoing, url, options, added, max_bytes)
        await raise_if_refused(checker, outgoing)
        fetch = ungated(context.request, "fetch")
        hop = functools.partial(fetch, url, **options, max_redirects=min(most, 0))
        response = await call.checked(hop)
        location = ungated(response, "headers").get("location")
        if not most or response.status not in REDIRECTS or not location:
            return response
        await resolved(response.dispose())
        # Headers are given as Latin-1, and a browser reads this one as UTF-8.
        url, earlier = _absolute(url, location.encode("latin-1").decode(errors="replace")), url
        is_same_origin = urlsplit(url)[:2] == urlsplit(earlier)[:2]
        options = _redirected(options, response.status, is_same_origin=is_same_origin)
        if "authorization" in added and not is_same_origin:
            options["headers"]["authorization"] = ""  # or this new call would add it again
    raise Error("Max redirect count exceeded")


def _request(method: str | None, call: GatedCall) -> tuple[str, dict[str, Any]]:
    """Any of the calls, as one of `fetch` with a whole URL."""
    given = {name: value for name, value in call.arguments().items() if value is not None}
    if "post_data" in given:
        given["data"] = given.pop("post_data")
    target = given.pop("url_or_request", None) or getattr(call.source, "request", None)
    options: dict[str, Any] = {"method": method or "GET", "headers": {}}
    if target is not None and not isinstance(target, str):
        options = {name: ungated(target, name) for name in options}
        if not given.keys() & _BODIES:
            given["data"] = ungated(target, "post_data_buffer")
        target = ungated(target, "url")
    url = _absolute(options_of(call.source).get("baseURL"), given.pop("url", target))
    options |= given
    return url, options | {"method": options["method"].upper()}


def _outgoing(url: str, options: dict[str, Any], added: dict[str, str], max_bytes: int) -> Outgoing:
    given = {name.lower(): value for name, value in options["headers"].items()}
    headers = [*(added | given).items()]
    if params := options.get("params"):
        url += f"{'&' if '?' in url else '?'}{as_query(params)}"
    body = [as_data(options.get("data")), options.get("form"), options.get("multipart")]
    return with_body(Outgoing(url, options["method"], headers), body, max_bytes)


async def _added_headers(context: Any, url: str) -> dict[str, str]:
    cookies = await resolved(ungated(context, "cookies")(url)) if address_of(url).host else []
    pairs = (f"{cookie['name']}={cookie['value']}" for cookie in cookies)
    return {"cookie": "; ".join(pairs)} | extra_headers(context)


def _redirected(options: dict[str, Any], status: int, *, is_same_origin: bool) -> dict[str, Any]:
    """As the Fetch standard has it."""
    method = options["method"]
    dropped = {"params", "cookie", "host", *["authorization"] * (not is_same_origin)}
    if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
        method = "GET"
        about_body = ("encoding", "language", "length", "location", "type")
        dropped |= {*_BODIES, *(f"content-{name}" for name in about_body)}
    headers = {name: v for name, v in options["headers"].items() if name.lower() not in dropped}
    kept = {name: value for name, value in options.items() if name not in dropped}
    return kept | {"method": method, "headers": headers}


def _absolute(base: str | None, url: str) -> str:
    try:
        return urljoin(base or "", url.strip())
    except ValueError:
        return url  # it has no host that a list could match, and Playwright will refuse it


GATES: dict[str, Gate] = {
    **{
        f"APIRequestContext.{name}": functools.partial(_fetch, name)
        for name in ("get", "head", "post", "put", "patch", "delete")
    },
    **dict.fromkeys(("APIRequestContext.fetch", "Route.fetch"), functools.partial(_fetch, None)),
    **dict.fromkeys(("Page.goto", "Frame.goto"), _goto),
}
