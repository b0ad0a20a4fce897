"""What a scan returns. Agents stringify what they get, so no repr here holds page text."""

from dataclasses import dataclass, field
from typing import AnyStr, Generic, Literal, NoReturn

Action = Literal["allow", "warn", "redact", "block"]
STRICTNESS: tuple[Action, ...] = ("allow", "warn", "redact", "block")
# Valid as it stands in HTML text, a quoted attribute, a comment, a string and a YAML scalar.
REMOVED = "(removed by browsesafe-guard)"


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


@dataclass(frozen=True, kw_only=True)
class Verdict(Generic[AnyStr]):
    """The decision on one piece of content. Give the agent `content`, and nothing else."""

    action: Action
    would: Action
    injected: bool | None
    score: float | None
    findings: tuple[Finding, ...]
    content: AnyStr | str = field(repr=False)
    unscanned: tuple[str, ...]
    rule: str
    id: str

    @property
    def is_clean(self) -> bool:
        """All of it was read, and the policy has nothing against it."""
        return self.would == "allow" and not self.unscanned

    def __bool__(self) -> NoReturn:
        raise TypeError("a Verdict is neither true nor false: test .action or .injected")
