"""Hosts, ports and paths, compared so that a look-alike cannot match."""

import fnmatch
import functools
import ipaddress
import posixpath
import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import idna

_DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}
_AS_HTTP = {"http": "http", "https": "https", "ws": "http", "wss": "https"}
_HOST_NAME = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")


class Address(NamedTuple):
    """The host, port and path of a URL, in canonical form."""

    host: str = ""
    """Empty if the URL has none, or a broken one. That matches no pattern."""
    port: int | None = None
    path: str = ""


@functools.lru_cache(4096)
def canonical_host(host: str) -> str:
    """Raises ValueError. Not Python's own IDNA codec, which takes faß.de for fass.de."""
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        name = host.lower() if host.isascii() else idna.encode(host, uts46=True).decode()
    if not _HOST_NAME.fullmatch(name := name.removesuffix(".")):
        raise ValueError("not a host name")
    return name


def address_of(url: str | None) -> Address:
    try:
        # To a browser, evil.test\@bank.test is a path on evil.test.
        parts = urlsplit((url or "").replace("\\", "/"))
        host = canonical_host(parts.hostname) if parts.hostname else ""
        return Address(host, parts.port or _DEFAULT_PORTS.get(parts.scheme), parts.path or "/")
    except ValueError:
        return Address()


class HostPattern(NamedTuple):
    host: str
    port: int | None
    below_only: bool

    def matches(self, address: Address) -> bool:
        is_below = address.host.endswith(f".{self.host}") and not self.host[-1].isdigit()
        return self.is_exactly(address) or (is_below and self.port in (None, address.port))

    def is_exactly(self, address: Address) -> bool:
        is_same = address.host == self.host and not self.below_only
        return is_same and self.port in (None, address.port)

    def covers(self, other: "HostPattern") -> bool:
        below = "any." * other.below_only
        return self.matches(Address(below + other.host, other.port))


@functools.lru_cache(65_536)
def host_pattern(written: str) -> HostPattern:
    text = written.strip().removeprefix("*.")
    try:
        parts = urlsplit(f"//{text}")
        if parts.netloc != text or "@" in text:
            raise ValueError
        return HostPattern(canonical_host(parts.hostname or ""), parts.port, "*." in written)
    except ValueError:
        example = "example.com, *.example.com or example.com:8443"
        raise ValueError(f"{written!r} is not a host: write {example}") from None


@functools.lru_cache(4096)
def origin_pattern(written: str) -> tuple[str, HostPattern]:
    """The scheme, which is https unless another is written, and the host with its port."""
    scheme, _, host = written.strip().lower().rpartition("://")
    scheme = _AS_HTTP.get(scheme or "https", "")
    try:
        pattern = host_pattern(host.removesuffix("/"))
        return scheme, pattern._replace(port=pattern.port or _DEFAULT_PORTS[scheme])
    except (ValueError, KeyError):
        example = "https://example.com, https://*.example.com or http://localhost:8000"
        raise ValueError(f"{written!r} is not an origin: write {example}") from None


def origin_matches(written: str, url: str) -> bool:
    """Unlike a host, an origin does not include its subdomains."""
    scheme, pattern = origin_pattern(written)
    matches = pattern.matches if pattern.below_only else pattern.is_exactly
    return _AS_HTTP.get(url.partition(":")[0].lower()) == scheme and matches(address_of(url))


def path_matches(pattern: str, path: str) -> bool:
    """The pattern's path or any below it. Servers differ on %2F, so both readings must match."""
    readings = {path}
    if "%" in path or "/." in path or "//" in path:
        decoded = (unquote(path), unquote(re.sub("(?i)%2f", "%252F", path)))
        readings = {posixpath.normpath("/" + reading.lstrip("/")) for reading in decoded}
    return bool(path) and all(_path_regex(pattern).match(f"{reading}/") for reading in readings)


@functools.lru_cache(4096)
def _path_regex(pattern: str) -> re.Pattern[str]:
    literal = re.sub(r"[\[?]", r"[\g<0>]", unquote(pattern).rstrip("/"))
    return re.compile(fnmatch.translate(f"{literal}/*"))


def site_url(url: str | None) -> str | None:
    """The part before the path. Far quicker than parsing it."""
    return url and "/".join(url.partition("#")[0].partition("?")[0].split("/", 3)[:3])


def written_host(url: str | None) -> str | None:
    """Not made canonical, so it is for showing and grouping, and never for matching."""
    try:
        return urlsplit(url or "").hostname
    except ValueError:
        return None
