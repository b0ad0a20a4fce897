"""What Playwright adds to requests by itself: a context's extra headers and HTTP credentials."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from browsesafe_guard import Outgoing, Session
from browsesafe_guard.errors import InputError
from browsesafe_guard.playwright.reading.calls import Gate, GatedCall
from browsesafe_guard.playwright.reading.reads import any_value
from browsesafe_guard.playwright.scope import options_of

_headers_set: WeakKeyDictionary[object, dict[str, str]] = WeakKeyDictionary()


def remembering_headers(set_headers: Callable[..., Any]) -> Callable[..., Any]:
    """Playwright does not keep them where they can be read, and `protect` may come later."""

    def remembering(self: Any, headers: dict[str, str]) -> Any:
        _headers_set[self] = dict(headers)
        return set_headers(self, headers)

    async def async_remembering(self: Any, headers: dict[str, str]) -> Any:
        return await remembering(self, headers)

    return async_remembering if inspect.iscoroutinefunction(set_headers) else remembering


def extra_headers(context: Any) -> dict[str, str]:
    initial = {h["name"]: h["value"] for h in options_of(context).get("extraHTTPHeaders") or ()}
    return {name.lower(): value for name, value in _headers_set.get(context, initial).items()}


def check_credentials(session: Session, credentials: Any) -> None:
    """They go to whoever answers 401, in a second request that no hook sees."""
    for given in [credentials] if isinstance(credentials, Mapping) else credentials or ():
        login = f"{given.get('username')}:{given.get('password')}"
        outgoing = Outgoing(given.get("origin") or "", headers=[("authorization", login)])
        if session.policy.enforces_outbound and (secret := session.secret_in(outgoing)):
            raise InputError(
                f"http_credentials hold the secret {secret}:"
                " give them an `origin` that it may go to"
            )


async def _with_credentials(call: GatedCall) -> Any:
    check_credentials(call.checker.session, call.arguments().get("http_credentials"))
    return await any_value(call)


GATES: dict[str, Gate] = dict.fromkeys(
    ("Browser.new_context", "Browser.new_page", "BrowserContext.set_http_credentials"),
    _with_credentials,
)
