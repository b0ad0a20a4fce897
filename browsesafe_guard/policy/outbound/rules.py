"""Decide whether something may leave."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from browsesafe_guard.policy.outbound.flagged import FlaggedDestinations
from browsesafe_guard.policy.outbound.secrets import RegisteredSecret, first_in, readings
from browsesafe_guard.policy.rules import is_among
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.support.places import Address, address_of, host_pattern, site_url

TYPING, MESSAGE, CALL = "typing", "message", "call"
"""What stands for the method of typed text, of a WebSocket's message, and of a tool's call."""
MASK = "[secret]"
VISIT, SEND, FLAGGED = "outbound.visit", "outbound.send", "outbound.refuse_flagged"
SECRETS, ON_MARK = "outbound.secrets", "on_mark"
REASONS = {
    VISIT: "the agent may not visit this site",
    SEND: "the agent may not send data to this site",
    FLAGGED: "its destination was named only in a flagged passage",
    SECRETS: "it holds a secret that belongs to another site",
    ON_MARK: "it holds a mark that the guard put there, so saving it would damage the original",
}
UNSEARCHED = "its body could not be checked for secrets"

ONLY_ASK = ("GET", "HEAD", "OPTIONS")
_STAY_IN_BROWSER = ("about:", "blob:", "data:")
_MOST_MASKS = 8


class Outgoing(NamedTuple):
    """A request, a message, typed text or a tool's arguments, on its way out from the agent."""

    url: str
    method: str = "GET"
    headers: Sequence[tuple[str, str]] = ()
    body: bytes = b""
    unread: str | None = None
    """Why there is a body that `body` does not hold."""
    has_more: bool = False
    """It has data that is checked at another time, such as a body that has not come yet."""
    other_urls: Sequence[str] = ()
    """What else the request calls its destination. Each must be allowed too."""
    tool: str | None = None
    """The session fills it in."""

    def __repr__(self) -> str:
        return f"<Outgoing {self.method!r}>"  # any other part can hold a secret

    @property
    def urls(self) -> tuple[str, ...]:
        """A tool's arguments need not name any."""
        urls = self.url, *self.other_urls
        return tuple(filter(None, urls)) if self.tool or self.method == CALL else urls

    @property
    def sends_data(self) -> bool:
        if self.method == CALL:  # its body is its arguments, which even a tool that reads has
            return False
        return self.method not in ONLY_ASK or bool(self.body or self.unread or self.has_more)

    def parts(self) -> list[bytes]:
        """Typing and messages leave the URL as it is, and it has been checked."""
        if self.method in (TYPING, MESSAGE):
            return [self.body]
        head = [self.method, *self.urls, *(f"{name}: {value}" for name, value in self.headers)]
        return ["\n".join(head).encode(errors="replace"), self.body]


class Objection(NamedTuple):
    """Why the policy would refuse something outgoing."""

    rule: str
    why: str
    """The agent reads it, so it names no destination: a page wrote that."""


class OutboundRules:
    """Raises InputError if a secret cannot be read."""

    def __init__(self, policy: Policy) -> None:
        self.settings = settings = policy.outbound
        self._secrets = [RegisteredSecret(secret) for secret in settings.secrets]
        self._send = [host_pattern(host) for host in settings.send or ()]
        self._listed = [host_pattern(host) for host in settings.visit or ()] + self._send
        self._exempt = [host_pattern(host) for host in policy.proxy.exempt_hosts]

    def objection(
        self, outgoing: Outgoing, flagged: FlaggedDestinations, inside: Sequence[bytes] = ()
    ) -> Objection | None:
        """The gravest one, since a person may be asked to approve it."""
        if secret := self.secret_in(outgoing, inside):
            return Objection(f"{SECRETS}.{secret.name}", REASONS[SECRETS])
        if outgoing.unread and self.needs_body(outgoing):
            return Objection(SECRETS, f"{UNSEARCHED}: {outgoing.unread}")
        return self._to_destination(outgoing, flagged)

    def secret_in(
        self, outgoing: Outgoing, inside: Sequence[bytes] = ()
    ) -> RegisteredSecret | None:
        """One that may not go there. `inside` is the text of the files in its body."""
        return first_in([*outgoing.parts(), *inside], self._confined(outgoing))

    def needs_body(self, outgoing: Outgoing) -> bool:
        return bool(self._confined(outgoing))

    def has_secret(self, text: str) -> bool:
        return any(secret.shows_in(text) for secret in self._secrets)

    def without_secrets(self, text: str) -> str:
        """With a mask in place of the words that show one, or else of the whole."""
        for _ in range(_MOST_MASKS):
            if not self.has_secret(text):
                return text
            text = self._without_first_secret(text.split(" "))
        return MASK

    def _without_first_secret(self, words: list[str]) -> str:
        def shows(start: int, end: int) -> bool:
            return self.has_secret(" ".join(words[start:end]))

        end = bisect_left(range(len(words)), True, key=lambda end: shows(0, end))
        start = max(0, bisect_left(range(end), True, key=lambda start: not shows(start, end)) - 1)
        return " ".join([*words[:start], MASK, *words[end:]])

    def masked(self, url: str) -> str:
        """With as much of its front as holds no secret."""
        if not self.has_secret(url):
            return url
        site = site_url(url) or ""
        is_named = address_of(site).host and not self.has_secret(site)
        return f"{site if is_named else 'https://secret.invalid'}/[secret]"

    def _confined(self, outgoing: Outgoing) -> list[RegisteredSecret]:
        urls = outgoing.urls
        return [
            secret
            for secret, written in zip(self._secrets, self.settings.secrets, strict=True)
            if not all(map(secret.may_go_to, urls))
            or not (urls or is_among(outgoing.tool, written.tools))
        ]

    def _to_destination(self, outgoing: Outgoing, flagged: FlaggedDestinations) -> Objection | None:
        settings = self.settings
        addresses = [
            address_of(url) for url in outgoing.urls if not url.startswith(_STAY_IN_BROWSER)
        ]
        if settings.refuse_flagged and self._is_flagged(outgoing, addresses, flagged):
            return Objection(FLAGGED, REASONS[FLAGGED])
        for address in addresses:
            if settings.visit is not None and not any(p.matches(address) for p in self._listed):
                return Objection(VISIT, REASONS[VISIT])
            is_limited = settings.send is not None and outgoing.sends_data
            if is_limited and not any(pattern.matches(address) for pattern in self._send):
                return Objection(SEND, REASONS[SEND])
        return None

    def _is_flagged(
        self, outgoing: Outgoing, addresses: list[Address], flagged: FlaggedDestinations
    ) -> bool:
        # Exempt hosts are mostly the agent's model, without which it could not even report.
        is_exempt = addresses and all(any(p.matches(a) for p in self._exempt) for a in addresses)
        if flagged.is_empty() or is_exempt:
            return False
        for address in filter(flagged.has_site, addresses):
            if not any(pattern.is_exactly(address) for pattern in self._listed):
                return True
        url = b"" if outgoing.method in (TYPING, MESSAGE) else outgoing.url.encode(errors="replace")
        return flagged.has_email_in(r for part in (url, outgoing.body) for r in readings(part))
