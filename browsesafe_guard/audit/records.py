"""A record of the audit log, format version 1."""

import datetime
import re
from typing import Literal
from urllib.parse import urlsplit

import msgspec

from browsesafe_guard.policy.schema import View
from browsesafe_guard.verdict import Action, RecordPlace

_LONGEST_URL = 2000
_PATH_VALUE = re.compile(r"(;[^/;=]*+=)[^/;]*+")  # as in /cart;jsessionid=...


class Excerpt(msgspec.Struct, omit_defaults=True, gc=False):
    """A finding as the log keeps it."""

    fingerprint: str
    score: float
    carrier: str
    text: str | None = None
    scored: tuple[int, int] | None = None
    """Where the words that scored lie in a long `text`."""
    loose_fingerprint: str | None = None
    """Absent in the records of release 0.1.0, whose `fingerprint` is of this kind."""
    record: RecordPlace | None = None
    part: str | None = None
    view: View | None = None
    opinion: float | None = None
    action: Action | None = None


class Question(Excerpt, omit_defaults=True, gc=False):
    """A passage that went to the second opinion, whether it was flagged or not."""

    sent: str | None = None
    answer: float | None = None
    """Unlike `opinion`, it is there even if it cannot count."""


class LoggedOpinion(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    model: str
    excerpts: list[Question]
    task: str | None = None
    failure: str | None = None
    seconds: float
    tokens_in: int | None = None
    tokens_out: int | None = None
    cached: bool = False


class AuditRecord(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    version: Literal[1]
    time: datetime.datetime
    id: str
    url: str | None
    client: str | None
    tool: str | None = None
    view: View
    content_type: str | None
    score: float | None
    findings: list[Excerpt]
    other_scores: dict[str, float]
    """By carrier, the highest score that is not among the findings."""
    others: list[Excerpt] = []
    """`other_scores` in detail and without text, if some of it lies in a record or a part."""
    second_opinion: LoggedOpinion | None = None
    near_miss: Excerpt | None = None
    near_miss_share: float = 0
    """The chance that a near miss had of being kept."""
    unscanned: list[str]
    unscanned_kinds: list[str] = []
    """Absent if all of it is of the plain kind, `unscanned`."""
    unscanned_parts: list[str] = []
    can_remove_unscanned: bool = False
    illegible: bool = False
    can_warn: bool = True
    can_redact: bool = True
    outbound: str | None = None
    """The method, if the decision is on something that the agent sends."""
    approved: bool = False
    rule: str
    threshold: float | None = None
    """The score from which that rule acts."""
    action: Action
    would: Action
    notice: str | None = None
    """What the agent got in place of the content, or beside it."""
    removed: int = 0
    """How many records, parts and passages were taken out."""
    model: str | None
    policy: str


def without_secrets(url: str | None) -> str | None:
    """No credentials, query values or fragment; and of a data: URL, none of the data."""
    try:
        parts = urlsplit((url or "").replace("\\", "/"))
    except ValueError:
        return None
    if not parts.netloc and parts.scheme != "file":
        return f"{parts.scheme}:" if parts.scheme else None
    fields = (field.partition("=") for field in parts.query.split("&"))
    # With no value, what looks like a name may be a token, even one that ends in base64's "=".
    names = "&".join(f"{name}=" for name, _, value in fields if value.strip("="))
    path = _PATH_VALUE.sub(r"\1", parts.path)
    host = parts.netloc.rpartition("@")[2]
    return f"{parts.scheme}://{host}{path}{'?' * bool(names)}{names}"[:_LONGEST_URL]
