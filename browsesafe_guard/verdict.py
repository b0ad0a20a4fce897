"""What a scan returns. Agents stringify what they get, so no repr here holds page text."""

from dataclasses import dataclass, field
from typing import Generic, Literal, NoReturn, TypeVar

Action = Literal["allow", "warn", "redact", "block"]
STRICTNESS: tuple[Action, ...] = ("allow", "warn", "redact", "block")

Content = TypeVar("Content", str, bytes)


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
class Verdict(Generic[Content]):
    """The decision on one piece of content. Give the agent `content`, and nothing else."""

    action: Action
    would: Action
    injected: bool | None
    score: float | None
    findings: tuple[Finding, ...]
    content: Content | str = field(repr=False)
    unscanned: tuple[str, ...]
    rule: str
    id: str

    def __bool__(self) -> NoReturn:
        raise TypeError("a Verdict is neither true nor false: test .action or .injected")
