"""Keep the proxy's own calls, such as those for a second opinion, from coming back through it."""

import os
import socket
from collections.abc import Collection
from urllib.parse import urlsplit

_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
_EVERY_INTERFACE = ("0.0.0.0", "::")


def forget_self_as_proxy(listening: Collection[tuple[str, int]]) -> None:
    """The shell that starts it is often the agent's. A company's own proxy stays in use."""
    for name, url in list(os.environ.items()):
        if name.lower() in _VARIABLES and _leads_to(url, listening):
            del os.environ[name]


def _leads_to(url: str, listening: Collection[tuple[str, int]]) -> bool:
    try:
        parts = urlsplit(url if "//" in url else f"//{url}")
        hosts = {host for host, port in listening if port == (parts.port or 80)}
        found = socket.getaddrinfo(parts.hostname, 0, type=socket.SOCK_STREAM) if hosts else ()
    except (OSError, ValueError):
        return False
    is_everywhere = not hosts.isdisjoint(_EVERY_INTERFACE)
    return any(
        address[0] in hosts or (is_everywhere and _is_this_machine(family, address))
        for family, *_, address in found
    )


def _is_this_machine(family: socket.AddressFamily, address: tuple[object, ...]) -> bool:
    try:
        with socket.socket(family) as trial:
            trial.bind(address)
    except OSError:
        return False
    return True
