"""The policy file, format version 1."""

import datetime
import hashlib
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictBool,
    StringConstraints,
    model_serializer,
    model_validator,
)

from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.fields import (
    GrowingSettings,
    Host,
    Name,
    OneOrMore,
    OrEmpty,
    Variable,
)
from browsesafe_guard.policy.outbound.schema import Outbound
from browsesafe_guard.support.packaged import packaged
from browsesafe_guard.support.places import host_pattern
from browsesafe_guard.support.settings import ANY_CASE, Settings, load_settings
from browsesafe_guard.verdict import Action

PRESETS = ("balanced", "strict", "tolerant", "monitor")

_OrUnset = BeforeValidator(lambda value: {} if value is None else value)
PERCENTAGE = re.compile(r"\s*(\d*[.,]?\d+)\s*%\s*")


def _checked_type(written: str) -> str:
    if not re.fullmatch(r"[^\s/;]+/[^\s/;]+", written):
        raise ValueError("write a type without parameters, such as text/html or image/*")
    return written.lower()


def parse_percentage(written: object) -> float | None:
    percentage = PERCENTAGE.fullmatch(str(written))
    return float(percentage[1].replace(",", ".")) if percentage else None


def _checked_day(written: Any) -> datetime.date:
    try:
        return datetime.date.fromisoformat(str(written))
    except ValueError:
        raise ValueError("write the day as year-month-day, such as 2027-06-30") from None


def _checked_path(written: str) -> str:
    if not written.startswith("/") or "?" in written:
        raise ValueError("write a path that starts with / and has no query, such as /forum")
    return written


def _checked_endpoint(written: str) -> str:
    parts = urlsplit(written)
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise ValueError("write a URL with no credentials, such as https://llm.internal/v1")
    return written


def _checked_share(written: Any) -> str:
    if (percent := parse_percentage(written)) is None or percent > 100:
        raise ValueError("write a share from 0% to 100%, with its sign")
    return f"{percent:f}".rstrip("0").rstrip(".") + "%"


def _checked_fingerprint(written: Any) -> str:
    if not isinstance(written, str) or not re.fullmatch("[0-9a-fA-F]{16}", written):
        raise ValueError("write the finding's 16 letters and digits, in quotes")
    return written.lower()


View = Literal["html", "markdown", "accessibility", "text", "json", "screenshot"]
Carrier = Literal[
    "text", "hidden", "comment", "attribute", "url", "script", "style", "key", "pixels"
]
UnscannedKind = Literal["script", "style", "image", "font", "media", "binary"]
OnUnscanned = Annotated[Literal["allow", "warn", "block"], ANY_CASE]
OnIllegible = Annotated[Literal["allow", "redact", "block"], ANY_CASE]
OnBlockedRecord = Annotated[Literal["redact", "block"], ANY_CASE]
OnMark = Annotated[Literal["allow", "block"], ANY_CASE]
AllowBinary = Annotated[Literal["never", "embedded", "always"], ANY_CASE]
Pattern = Annotated[str, StringConstraints(min_length=1)]

ABOUT_WHOLE = (
    *("on_unscanned", "on_illegible", "enforce"),
    *("on_blocked_record", "allow_binary", "on_mark"),
)
"""The keys of a policy that a rule can set too, beside its thresholds."""


class Threshold(Settings):
    """A false-alarm budget, written "0.5%", or a raw score with the model it was tuned for."""

    percent: Annotated[float, Field(gt=0, le=100)] | None = None
    score: Annotated[float, Field(gt=0, lt=1)] | None = None
    model: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _parse(cls, value: Any) -> Any:
        if isinstance(value, dict) and {"score", "model"} == {k for k in value if value[k]}:
            return value
        if isinstance(value, str) and (percent := parse_percentage(value)) is not None:
            return {"percent": percent}
        raise ValueError("write a budget with its sign, such as 0.5%, or {score: ..., model: ...}")

    @model_serializer
    def _as_written(self) -> str | dict[str, Any]:
        return f"{self.percent:g}%" if self.percent else {"score": self.score, "model": self.model}


class Thresholds(Settings):
    block: Threshold | None = None
    redact: Threshold | None = None
    warn: Threshold | None = None

    @model_validator(mode="after")
    def _acts_on_something(self) -> Self:
        if not (self.block or self.redact or self.warn):
            raise ValueError("set block, redact or warn; to act on nothing, set enforce: false")
        return self


class Limits(Settings):
    max_bytes: Annotated[int, Field(gt=0)] = 32 * 1024 * 1024
    max_pixels: Annotated[int, Field(gt=0)] = 80_000_000
    max_seconds: Annotated[float, Field(gt=0)] = 120


class Rule(GrowingSettings):
    """It applies where all of its conditions hold. What it does not set is as in the policy."""

    newer_keys = ("tool", "on_blocked_record", "allow_binary", "on_mark")

    name: Name | None = None
    host: OneOrMore[Host] = ()
    path: OneOrMore[Annotated[str, AfterValidator(_checked_path)]] = ()
    view: OneOrMore[Annotated[View, ANY_CASE]] = ()
    content_type: OneOrMore[Annotated[str, AfterValidator(_checked_type)]] = ()
    carrier: OneOrMore[Annotated[Carrier, ANY_CASE]] = ()
    client: OneOrMore[str] = ()
    tool: OneOrMore[str] = ()

    thresholds: Thresholds | None = None
    on_finding: Annotated[Action, ANY_CASE] | None = None
    """The action for whatever reaches a threshold, in place of that threshold's own."""
    on_unscanned: OnUnscanned | None = None
    on_illegible: OnIllegible | None = None
    enforce: StrictBool | None = None
    on_blocked_record: OnBlockedRecord | None = None
    allow_binary: AllowBinary | None = None
    on_mark: OnMark | None = None

    @model_validator(mode="after")
    def _sets_something(self) -> Self:
        is_about_whole = any(getattr(self, key) is not None for key in ABOUT_WHOLE)
        if not (self.thresholds or self.on_finding or is_about_whole):
            raise ValueError(f"set thresholds, on_finding or one of {', '.join(ABOUT_WHOLE)}")
        if self.carrier and is_about_whole:
            raise ValueError("a rule with a carrier can only set thresholds and on_finding")
        return self


class PassageException(GrowingSettings):
    """One passage, where all of `site`, `client` and `tool` that are given match."""

    newer_keys = ("site", "client", "tool")

    fingerprint: Annotated[str, BeforeValidator(_checked_fingerprint)]
    site: Host | None = None
    """One host, which does not include its subdomains."""
    client: Pattern | None = None
    tool: Pattern | None = None
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    expires: Annotated[datetime.date, BeforeValidator(_checked_day)] | None = None
    """The last day on which it holds, in UTC."""

    @model_validator(mode="after")
    def _is_narrow(self) -> Self:
        if not (self.site or self.client or self.tool):
            raise ValueError("name the site, client or tool that it is for")
        if self.site and host_pattern(self.site).below_only:
            raise ValueError("site: name one host, without *")
        return self

    def has_expired(self, today: datetime.date) -> bool:
        return self.expires is not None and self.expires < today


class Audit(Settings):
    excerpts: StrictBool = True
    """Keep the text of flagged passages."""
    near_misses: Annotated[str, BeforeValidator(_checked_share)] = "0%"
    """The share of near misses to keep for review."""


class Proxy(Settings):
    exempt_hosts: Annotated[tuple[Host, ...], OrEmpty] = ()
    """Hosts whose responses pass unscanned."""
    refuse: Annotated[tuple[Annotated[UnscannedKind, ANY_CASE], ...], OrEmpty] = ()
    """Kinds of response to refuse, of those that otherwise pass unscanned."""


class SecondOpinionSettings(Settings):
    """Nobody is asked without an `endpoint`, or a function that the program gives."""

    endpoint: Annotated[str, AfterValidator(_checked_endpoint)] | None = None
    """The base URL of an OpenAI-compatible API."""
    model: Pattern | None = None
    key_env: Variable | None = None
    ask_about: Threshold = Threshold.model_validate("15%")
    """Where the doubtful band starts: the share of clean pages that cause a call."""
    confident: Threshold = Threshold.model_validate("0.1%")
    """Where it ends. No answer clears a finding that reaches this."""
    may_clear: StrictBool = True
    max_seconds: Annotated[float, Field(gt=0)] = 20

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if bool(self.endpoint) != bool(self.model) or (self.key_env and not self.endpoint):
            raise ValueError("set both endpoint and model, or neither and no key_env")
        return self


class Policy(GrowingSettings):
    """A validated policy. The fields are the keys of a policy file."""

    newer_keys = ("on_blocked_record", "allow_binary", "on_mark", "second_opinion")

    version: Literal[1]
    extends: Annotated[Literal["balanced", "strict", "tolerant", "monitor"], ANY_CASE] | None = None
    """A preset, whose keys hold wherever this file does not set them."""
    thresholds: Thresholds = Field(default_factory=lambda: load_policy("balanced").thresholds)
    enforce: StrictBool = True
    """If false, decisions are recorded and nothing is changed or refused."""
    on_unscanned: OnUnscanned = "block"
    on_illegible: OnIllegible = "redact"
    on_blocked_record: OnBlockedRecord = "redact"
    """Whether a record that would be blocked, such as a comment, costs itself or the whole."""
    allow_binary: AllowBinary = "embedded"
    """Which data that no reader knows passes without `on_unscanned`: none, that in a file, all."""
    on_mark: OnMark = "block"
    """For a request that takes a removal's or a warning's mark back to where it came from."""
    judge: Annotated[Literal["gated", "everything"], ANY_CASE] = "gated"
    limits: Limits = Limits()
    rules: Annotated[tuple[Rule, ...], OrEmpty] = ()
    """In order: the first that matches wins."""
    exceptions: Annotated[tuple[PassageException, ...], OrEmpty] = ()
    outbound: Annotated[Outbound, _OrUnset] = Outbound()
    second_opinion: Annotated[SecondOpinionSettings, _OrUnset] = SecondOpinionSettings()
    audit: Audit = Audit()
    proxy: Proxy = Proxy()

    def digest(self) -> str:
        """Its name in the audit log."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]

    @property
    def enforces_outbound(self) -> bool:
        return self.enforce if self.outbound.enforce is None else self.outbound.enforce

    @model_validator(mode="before")
    @classmethod
    def _extend(cls, written: Any) -> Any:
        if not isinstance(written, dict) or str(written.get("extends")).lower() not in PRESETS:
            return written
        preset = load_policy(written["extends"]).model_dump(exclude_unset=True, exclude={"version"})
        groups = ("outbound", "second_opinion")  # left blank, they take nothing from the preset
        written = {k: value for k, value in written.items() if value is not None or k not in groups}
        merged = preset | written
        for key in ("thresholds", *groups):
            if isinstance(written.get(key), dict):
                merged[key] = preset.get(key, {}) | written[key]
        return merged


def load_policy(policy: str | os.PathLike[str] | Policy) -> Policy:
    if isinstance(policy, Policy):
        return policy
    if isinstance(policy, str) and policy.lower() in PRESETS:
        return load_settings(Policy, packaged(f"policies/{policy.lower()}.yaml"))
    path = Path(policy).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such policy file, and no preset ({', '.join(PRESETS)})")
    loaded = load_settings(Policy, path)
    if not loaded.outbound.secrets:
        return loaded
    outbound = loaded.outbound.with_files_in(path.absolute().parent)
    return loaded.model_copy(update={"outbound": outbound})
