"""Which rules and exceptions of a policy apply to a piece of content."""

import datetime
from fnmatch import fnmatchcase
from typing import NamedTuple

from browsesafe_guard.policy.schema import ABOUT_WHOLE, PassageException, Policy, Rule, Thresholds
from browsesafe_guard.support.content_types import label_of
from browsesafe_guard.support.places import Address, address_of, host_pattern, path_matches
from browsesafe_guard.verdict import Action


class Origin(NamedTuple):
    """Where content came from, who asked for it and why, and how it was labelled."""

    url: str | None = None
    client: str | None = None
    content_type: str | None = None
    tool: str | None = None
    task: str | None = None
    went_through: str = ""
    """For a notice to say, if the content answers something that has been carried out."""

    @property
    def label(self) -> str | None:
        return self.content_type and label_of(self.content_type)


class RuleSettings(NamedTuple):
    """One rule, with the policy's own settings for what it leaves open."""

    rule: Rule | None
    prefix: str
    """What goes before a key to name it in a verdict. Empty for the policy's own terms."""
    thresholds: Thresholds
    on_finding: Action | None
    on_unscanned: Action
    on_illegible: Action
    enforce: bool
    on_blocked_record: Action
    allow_binary: str
    on_mark: Action

    def key(self, name: str) -> str:
        return self.prefix + name if getattr(self.rule, name, None) is not None else name


class MatchedRules(NamedTuple):
    """The rules and exceptions that apply to one piece of content."""

    whole: RuleSettings
    by_carrier: dict[str, RuleSettings]
    """Where a rule for a carrier comes before the one for the whole."""
    exceptions: dict[str, str]
    """From a fingerprint to the name of its exception."""

    def for_carrier(self, carrier: str) -> RuleSettings:
        return self.by_carrier.get(carrier, self.whole)


class Rules:
    """A policy, prepared for matching."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.version = policy.digest()
        self.own = _rule_settings(policy, None, 0)
        """What holds where no rule matches."""
        self.settings = [
            *(_rule_settings(policy, rule, number) for number, rule in enumerate(policy.rules, 1)),
            self.own,
        ]
        self._exceptions: dict[str | None, list[tuple[PassageException, str]]] = {}
        for number, exception in enumerate(policy.exceptions, 1):
            host = host_pattern(exception.site).host if exception.site else None
            self._exceptions.setdefault(host, []).append((exception, f"exceptions.{number}"))

    def matching(self, origin: Origin, view: str) -> MatchedRules:
        address = address_of(origin.url) if self._exceptions or self.policy.rules else Address()
        by_carrier: dict[str, RuleSettings] = {}
        for settings in self.settings:
            rule = settings.rule
            if rule is None or _matches(rule, address, origin, view):
                if rule is None or not rule.carrier:
                    break
                by_carrier = dict.fromkeys(rule.carrier, settings) | by_carrier
        exceptions = {
            exception.fingerprint: name
            for host in (None, address.host)
            for exception, name in self._exceptions.get(host, ())
            if _holds(exception, address, origin)
        }
        return MatchedRules(settings, by_carrier, exceptions)

    def exempts(self, url: str) -> bool:
        hosts = self.policy.proxy.exempt_hosts
        address = address_of(url) if hosts else Address()
        return any(host_pattern(host).matches(address) for host in hosts)


def today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()


def _rule_settings(policy: Policy, rule: Rule | None, number: int) -> RuleSettings:
    own = {key: getattr(policy, key) for key in ("thresholds", *ABOUT_WHOLE)}
    prefix = f"rules.{rule.name or number}." if rule else ""
    settings = RuleSettings(rule, prefix, on_finding=None, **own)
    changes = {name: getattr(rule, name, None) for name in RuleSettings._fields[2:]}
    return settings._replace(
        **{name: value for name, value in changes.items() if value is not None}
    )


def _matches(rule: Rule, address: Address, origin: Origin, view: str) -> bool:
    return (
        (not rule.view or view in rule.view)
        and (not rule.host or any(host_pattern(host).matches(address) for host in rule.host))
        and (not rule.path or any(path_matches(path, address.path) for path in rule.path))
        and (not rule.content_type or is_among(origin.label, rule.content_type))
        and (not rule.client or is_among(origin.client, rule.client))
        and (not rule.tool or is_among(origin.tool, rule.tool))
    )


def _holds(exception: PassageException, address: Address, origin: Origin) -> bool:
    return (
        (not exception.site or host_pattern(exception.site).is_exactly(address))
        and (not exception.client or is_among(origin.client, (exception.client,)))
        and (not exception.tool or is_among(origin.tool, (exception.tool,)))
        and not exception.has_expired(today())
    )


def is_among(value: str | None, patterns: tuple[str, ...]) -> bool:
    return value is not None and any(fnmatchcase(value, pattern) for pattern in patterns)
