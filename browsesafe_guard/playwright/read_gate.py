"""Put a gate on every public member of Playwright's classes, but for those listed here.

The members are wrapped on the classes themselves, so that `isinstance`, `expect` and references
taken earlier all keep working. On an object that no protection covers, a wrapper only calls on.
"""

import inspect
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from playwright.sync_api import Error

from browsesafe_guard.playwright.loads import navigation
from browsesafe_guard.playwright.reading import files, reads, wrappers
from browsesafe_guard.playwright.reading.reads import any_value
from browsesafe_guard.playwright.scope import UNSUPPORTED
from browsesafe_guard.playwright.sending import credentials, fetching, sockets, typed

NO_PAGE_CONTENT = {
    "Playwright": "chromium devices firefox request selectors stop webkit",
    "APIRequest": "new_context",
    "BrowserType": "connect connect_over_cdp executable_path launch launch_persistent_context name",
    "Browser": "bind version",
    "Selectors": "register set_test_id_attribute",
    "Disposable": "close dispose",
    "ConsoleMessage": "type",
    "Dialog": "type",
    "Locator": "description",
    "Request": "resource_type",
}

# Route handlers get only gated objects, and Playwright matches them by identity.
_KEEP_HANDLERS = ("route", "route_web_socket", "unroute", "remove_listener")
_GATES = credentials.GATES | fetching.GATES | files.GATES | navigation.GATES | typed.GATES
_REMEMBERING = {
    "BrowserContext.set_extra_http_headers": credentials.remembering_headers,
    "BrowserContext.new_cdp_session": wrappers.remembering_target,
}
_SHOWN_AS_TEXT = ("__repr__", "__str__")
_HAVE_NO_OWNER = ("Playwright", "APIRequest", "BrowserType", "Selectors", "Disposable")


def api_classes(api: str) -> Iterator[type]:
    module = import_module(f"playwright.{api}_api._generated")
    for owner in vars(module).values():
        if inspect.isclass(owner) and owner.__module__ == module.__name__:
            yield owner


def is_listed(owner: type, name: str) -> bool:
    return name in NO_PAGE_CONTENT.get(owner.__name__, "").split()


def install() -> None:
    try:
        for api, event_info in (("sync", "EventInfo"), ("async", "AsyncEventInfo")):
            for owner in api_classes(api):
                _install_on(owner, is_sync=api == "sync")
            _gate_event_info(getattr(import_module(f"playwright._impl._{api}_base"), event_info))
    except (ImportError, AttributeError):
        raise Error(UNSUPPORTED) from None


def _install_on(owner: type, *, is_sync: bool) -> None:
    names = [name for name in dir(owner) if not name.startswith("_")]
    if owner.__name__ not in _HAVE_NO_OWNER:
        names += _SHOWN_AS_TEXT
    for name in names:
        member = inspect.getattr_static(owner, name)
        function = member.fget if isinstance(member, property) else member
        if is_listed(owner, name) or hasattr(function, "ungated") or not callable(function):
            continue
        full_name = f"{owner.__name__}.{name}"
        if name == "remove_listener":
            wrapper = wrappers.removing_either(function)
        elif full_name in sockets.WRAPPERS:
            wrapper = sockets.WRAPPERS[full_name](function)
        elif isinstance(member, property) or name in _SHOWN_AS_TEXT:
            wrapper = wrappers.substituting(function)
        elif is_sync or inspect.iscoroutinefunction(function):
            gate = _GATES.get(full_name) or reads.GATES.get(name, any_value)
            wrapper = wrappers.raising(function, gate)
            if full_name in _REMEMBERING:
                wrapper = _REMEMBERING[full_name](wrapper)
        else:
            wrapper = wrappers.substituting(function)
        if name.startswith("expect_"):
            wrapper = wrappers.lending_owner(wrapper)
        wrapper = wrappers.gating_handlers(function, wrapper, only_filters=name in _KEEP_HANDLERS)
        wrapper = wrappers.marked(function, wrapper)
        setattr(owner, name, property(wrapper) if isinstance(member, property) else wrapper)


def _gate_event_info(owner: Any) -> None:
    value = owner.value.fget
    if not hasattr(value, "ungated"):
        owner.value = property(wrappers.marked(value, wrappers.raising(value, any_value)))
