"""Hosts and ports as they are written: in a URL, and for a command to listen on."""

from urllib.parse import urlsplit

from browsesafe_guard.errors import InputError


def listen_address(written: str) -> tuple[str, int]:
    """A port alone is on loopback."""
    text = written.strip()
    try:
        parts = urlsplit(f"//:{text}" if text.isdecimal() else f"//{text}")
        if parts.port is not None and not parts.path:
            return parts.hostname or "127.0.0.1", parts.port
    except ValueError:
        pass
    raise InputError(f"{written!r} is not an address: write HOST:PORT, such as 127.0.0.1:8080")


def as_in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def http_url(host: str, port: int) -> str:
    return f"http://{as_in_url(host)}:{port}"
