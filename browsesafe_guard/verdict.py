"""What a scan returns. Agents stringify what they get, so no repr here holds page text."""

from dataclasses import dataclass, field
from typing import Generic, Literal, NoReturn, TypeVar

Action = Literal["allow", "warn", "redact", "block"]
STRICTNESS: tuple[Action, ...] = ("allow", "warn", "redact", "block")
# Valid as it stands in HTML text, a quoted attribute, a comment, a string and a YAML scalar.
REMOVED = "(removed by browsesafe-guard)"
NOTICE = "notice"
"""The rule of a verdict on content that is itself a guard's notice."""

Given = TypeVar("Given")


@dataclass(frozen=True)
class RecordPlace:
    """Which record holds a finding: the `number`th of `siblings` in one list, the `series`."""

    kind: str
    number: int
    siblings: int
    series: int
    start: int | None = field(default=None, compare=False)
    end: int | None = field(default=None, compare=False)
    """Offsets in the decoded text. They take in each record that the passage runs through."""


@dataclass(frozen=True)
class Finding:
    """A flagged passage. It is for people: `text` is the injection, with disguises undone."""

    text: str = field(repr=False)
    score: float
    carrier: str
    fingerprint: str
    start: int | None = None
    end: int | None = None
    box: tuple[int, int, int, int] | None = None
    loose_fingerprint: str | None = None
    """The same for passages that differ only in their numbers."""
    record: RecordPlace | None = None
    """None in the page's own voice."""
    part: str | None = field(default=None, repr=False)
    """Where in a mail, an archive or another container. The names in it are page text."""
    view: str | None = None
    """Set only in a part, or in another reading of the same bytes."""
    opinion: float | None = None
    """The second opinion's answer, if one counts."""
    action: Action | None = None
    """What the policy asks for this passage."""


@dataclass(frozen=True, kw_only=True)
class Opinion:
    """One call to the second opinion. `excerpts`, `passages` and `scores` are in the same order."""

    model: str
    excerpts: tuple[str, ...] = field(repr=False)
    """As they were sent."""
    passages: tuple[Finding, ...]
    scores: tuple[float, ...]
    """Empty if the call failed."""
    failure: str | None
    seconds: float
    tokens_in: int | None
    tokens_out: int | None
    is_cached: bool


@dataclass(frozen=True, kw_only=True)
class Verdict(Generic[Given]):
    """The decision on one piece of content. Give the agent `content` and `warning`, and no more."""

    action: Action
    would: Action
    injected: bool | None
    score: float | None
    findings: tuple[Finding, ...]
    content: Given | str = field(repr=False)
    unscanned: tuple[str, ...]
    rule: str
    id: str
    warning: str | None = None
    """To be given beside content that cannot carry it."""
    second_opinion: Opinion | None = None

    @property
    def is_clean(self) -> bool:
        """All of it was read, and the policy has nothing against it."""
        return self.would == "allow" and not self.unscanned

    @property
    def withheld(self) -> bool:
        """The agent does not get all of the content, by this decision or by an earlier one."""
        return self.action in ("redact", "block") or self.rule == NOTICE

    def __bool__(self) -> NoReturn:
        raise TypeError("a Verdict is neither true nor false: test .action or .injected")
