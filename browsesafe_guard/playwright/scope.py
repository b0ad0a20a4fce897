"""Which checker, if any, covers a Playwright object."""

import sys
from typing import Any

from playwright.sync_api import Error

from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.support.places import address_of

UNSUPPORTED = "browsesafe-guard does not support this version of Playwright"

# The private attributes that lead from an object to its owner; the first one that is set counts.
_LINKS = {
    "APIResponse": ("_request",),
    "APIResponseAssertions": ("_actual",),
    "ConsoleMessage": ("_page", "_worker"),
    "Locator": ("_frame",),
    "Page": ("_opener", "_parent"),
    "WebError": ("_page",),
}
_USUAL_LINKS = ("_actual_locator", "_frame", "_page", "_route", "_browser_context", "_parent")
# These can serve any page of their context or browser, so any protected one speaks for them.
_SHARED = {"APIRequestContext", "CDPSession", "WebSocketRoute"}

_checkers: dict[object, list[Checker]] = {}


def register(checker: Checker) -> None:
    _checkers.setdefault(checker.target._impl_obj, []).append(checker)


def unregister(checker: Checker) -> None:
    key = checker.target._impl_obj
    if rest := [other for other in _checkers.get(key, ()) if other is not checker]:
        _checkers[key] = rest
    else:
        _checkers.pop(key, None)


def checker_for(playwright_object: Any) -> Checker | None:
    """The newest checker on the nearest protected owner: page, opener, context or browser."""
    if not _checkers:
        return None
    owners = _owners(playwright_object)
    for owner in owners:
        if checkers := _checkers.get(owner):
            context = _first(owners, "BrowserContext") if _first([owner], "Browser") else None
            return checkers[-1].within(context) if context else checkers[-1]
    return None


def owner_of(playwright_object: Any, kind: str) -> Any:
    """The Frame, Page or BrowserContext that it belongs to, in the same API, or None."""
    mapping = sys.modules[type(playwright_object).__module__].mapping
    return mapping.from_impl_nullable(_first(_owners(playwright_object), kind))


def options_of(playwright_object: Any) -> dict[str, Any]:
    """What its context was made with, under the names of Playwright's protocol."""
    return dict(_first(_owners(playwright_object), "BrowserContext")._options)


def _first(owners: list[Any], kind: str) -> Any:
    return next((owner for owner in owners if type(owner).__name__ == kind), None)


def url_of(playwright_object: Any) -> str | None:
    kinds = ("Frame", "Page", "Response", "APIResponse")
    return next((o.url for o in _owners(playwright_object) if type(o).__name__ in kinds), None)


def url_since(playwright_object: Any, earlier: str | None) -> str | None:
    """None if the host has changed: a page must not borrow the rules of the next one."""
    url = url_of(playwright_object)
    return url if url == earlier or address_of(url)[:2] == address_of(earlier)[:2] else None


def _owners(playwright_object: Any) -> list[Any]:
    owner = getattr(playwright_object, "_impl_obj", None)
    owners: list[Any] = []
    kinds: list[str] = []
    while owner is not None:
        owners.append(owner)
        kinds.append(type(owner).__name__)
        links = (getattr(owner, link, None) for link in _LINKS.get(kinds[-1], _USUAL_LINKS))
        owner = next((link for link in links if link is not None), None)
    if "Page" not in kinds and not _SHARED.isdisjoint(kinds):
        if context := _first(owners, "BrowserContext"):
            return [*owners, *context._pages]
        if browser := _first(owners, "Browser"):
            return [*owners, *(part for c in browser._contexts for part in (c, *c._pages))]
    if "BrowserContext" in kinds or "Browser" in kinds or "APIRequestContext" in kinds[-2:-1]:
        return owners
    if kinds in (["ConsoleMessage"], ["WebError"]) and hasattr(owners[0], "_page"):
        return list(_checkers)  # from no page that Playwright knows, so possibly from any
    # Not knowing whose object this is must not mean that it is nobody's.
    raise Error(UNSUPPORTED)
